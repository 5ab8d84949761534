#' Print and summarise a fit
#'
#' @param x,object A result of [fpca()] or [nfpca()].
#' @param digits The number of significant digits.
#' @param ... Not used.
#' @return `summary()` gives a list of `overview` and `components`, as from [glance.fnpca()] and
#'   [tidy.fnpca()], and `residuals`: each training curve's root mean squared residual.
#' @examples
#' summary(fpca(growth$hgtf, nharm = 3, argvals = growth$age))
#' @export
summary.fnpca <- function(object, ...) {
  curves <- if (!is.null(object$input)) augment.fnpca(object)
  structure(
    list(
      overview = glance.fnpca(object), components = tidy.fnpca(object), verdict = object$verdict,
      residuals = if (!is.null(curves)) stats::setNames(curves$.resid, curves$.id)
    ),
    class = "summary.fnpca"
  )
}

#' @rdname summary.fnpca
#' @export
print.fnpca <- function(x, digits = 3, ...) {
  print_overview(glance.fnpca(x), tidy.fnpca(x), x$verdict, digits)
  invisible(x)
}

#' @rdname summary.fnpca
#' @export
print.summary.fnpca <- function(x, digits = 3, ...) {
  print_overview(x$overview, x$components, x$verdict, digits)
  if (length(x$residuals)) {
    cat("\nRoot mean squared residual of a curve:\n")
    print(stats::quantile(x$residuals, na.rm = TRUE), digits = digits)
    worst <- utils::head(sort(x$residuals, decreasing = TRUE), 3)
    cat("Largest: ", toString(names(worst)), "\n", sep = "")
  }
  invisible(x)
}

print_overview <- function(overview, components, verdict, digits) {
  title <- c(
    linear = "Linear FPCA", nonlinear = "Nonlinear FPCA", published = "nFunNN as published"
  )[[overview$method]]
  percent <- function(share) sprintf("%.2f%%", 100 * share)
  cat(title, " of ", overview$nobs, " curves, nharm = ", overview$nharm, "\n", sep = "")
  cat("Variance explained:", percent(overview$variance.explained))
  if (!is.na(overview$linear.variance.explained)) {
    cat(" (linear FPCA: ", percent(overview$linear.variance.explained), ")", sep = "")
  }
  cat("\n")
  writeLines(strwrap(verdict))
  cat("\n")
  names(components)[names(components) == "percent"] <- "varprop"
  print(components, digits = digits, row.names = FALSE)
}
