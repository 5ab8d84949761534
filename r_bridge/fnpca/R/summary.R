#' Print and summarise a fit
#'
#' @param x,object A result of [fpca()], [nfpca()], [mfpca()] or [efpca()].
#' @param digits The number of significant digits.
#' @param ... Must be empty.
#' @return `summary()` gives a list of `overview` and `components`, as from [glance.fnpca()] and
#'   [tidy.fnpca()]; the fit's `set_aside` and `notes`; and `residuals`, each training curve's root
#'   mean squared residual.
#' @examples
#' summary(fpca(growth$hgtf, nharm = 3, argvals = growth$age))
#' @export
summary.fnpca <- function(object, ...) {
  refuse_dots(...)
  curves <- if (!is.null(object[["input"]])) augment.fnpca(object)
  structure(
    list(
      heading = fit_heading(object), overview = glance.fnpca(object),
      components = tidy.fnpca(object), verdict = object[["verdict"]], notes = object[["notes"]],
      set_aside = object[["set_aside"]],
      residuals = if (!is.null(curves)) stats::setNames(curves$.resid, curves$.id)
    ),
    class = "summary.fnpca"
  )
}

#' @rdname summary.fnpca
#' @export
print.fnpca <- function(x, digits = 3, ...) {
  refuse_dots(...)
  print_fit(fit_heading(x), tidy.fnpca(x), x[["notes"]], digits)
  invisible(x)
}

#' @rdname summary.fnpca
#' @export
print.summary.fnpca <- function(x, digits = 3, ...) {
  refuse_dots(...)
  print_fit(x$heading, x$components, x$notes, digits)
  print_table(utils::head(x$set_aside, 10), digits, "Values set aside, in $set_aside:")
  if (length(x$residuals)) {
    cat("\nRoot mean squared residual of a curve:\n")
    print(stats::quantile(x$residuals, na.rm = TRUE), digits = digits)
    worst <- utils::head(sort(x$residuals, decreasing = TRUE), 3)
    cat("Largest: ", toString(names(worst)), "\n", sep = "")
  }
  invisible(x)
}

print_fit <- function(heading, components, notes, digits) {
  say(heading)
  print_table(renamed(components, percent = "varprop"), digits)
  if (length(notes)) say("", notes)
}

say <- function(...) writeLines(strwrap(c(...), max(getOption("width"), 40), exdent = 2))

print_table <- function(table, digits, title = NULL) {
  if (NROW(table)) {
    say("", title)
    print.data.frame(table, digits = digits, row.names = FALSE)
  }
}

percent <- function(share, digits = 1) sprintf("%.*f%%", digits, 100 * share)

fit_heading <- function(x) {
  title <- c(
    linear = "Linear FPCA", nonlinear = "Nonlinear FPCA", published = "nFunNN as published",
    multilevel = "Multilevel FPCA", elastic = "Elastic FPCA"
  )[[x$method]]
  linear <- x[["linear_variance_explained"]]
  is_linked <- isTRUE(x[["family"]] != "gaussian")
  c(
    paste0(
      title, " of ", x[["extent"]] %||% paste(nrow(x$scores), "curves"),
      ", nharm = ", ncol(x$scores), if (isTRUE(x[["deriv"]] > 0)) paste(", deriv =", x$deriv)
    ),
    paste0(
      if (is_linked) "Deviance" else "Variance", " explained: ", percent(x$variance_explained, 2),
      if (length(linear)) paste0(" (linear FPCA: ", percent(linear, 2), ")")
    ),
    if (!is_linked && isTRUE(x[["noise_share"]] > 0)) {
      paste("Noise, which that leaves out:", percent(x$noise_share, 2), "of the measured variance")
    },
    x[["on_family"]], support_line(x), if (x$method == "multilevel") between_line(x),
    if (x$method == "elastic") timing_line(x), x[["verdict"]]
  )
}

support_line <- function(x) {
  domain <- (x[["meanfd"]] %||% x[["center"]])$basis$rangeval
  if (length(x[["support"]]) && length(domain) && any(as.numeric(x$support) != domain)) {
    ends <- format(x$support, digits = 4, trim = TRUE)
    paste("The data support the components from", ends[1], "to", ends[2])
  }
}

# The summary of a result that prints a short form: more of its tables, under their titles.
new_summary <- function(heading, ...) {
  structure(list(heading = heading, ...), class = "fnpca_summary")
}

#' @export
print.fnpca_summary <- function(x, digits = 3, ...) {
  refuse_dots(...)
  say(x$heading)
  for (name in names(x)[-1]) print_table(x[[name]], digits, paste0("$", name))
  invisible(x)
}
