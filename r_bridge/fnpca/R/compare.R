#' Choose between linear and nonlinear FPCA
#'
#' Cross-validates both methods for several numbers of components. The error is on points of
#' held-out curves that their scores did not see, so fitting noise earns nothing. It recommends
#' the simplest model within one standard error, or 5%, of the best.
#'
#' @inheritParams nfpca
#' @param nharm The numbers of components to try.
#' @param folds The number of folds.
#' @return A data frame of `method`, `nharm`, `rmse`, `se` and `recommended`, with `print` and
#'   `plot` methods. Its attribute `recommendation` is a sentence.
#' @examples
#' \donttest{
#' comparison <- compare_fpca(growth$hgtf, nharm = 1:2, argvals = growth$age, folds = 3)
#' comparison
#' plot(comparison)
#' }
#' @export
compare_fpca <- function(x, nharm = 1:3, argvals = NULL, folds = 5, seed = 0, basis = NULL,
                         weights = NULL, columns = c("id", "t", "y"), rangeval = NULL) {
  input <- new_input(x, argvals, columns, basis_range(basis, rangeval))
  require_torch()
  with_core({
    table <- core()$compare(
      core_data(input), as.list(as_setting(nharm)), as_setting(folds), as_seed(seed),
      basis = as_setting(basis), variable_weights = weights
    )
    result <- as_frame(table)
    names(result)[names(result) == "n_components"] <- "nharm"
    structure(
      result,
      recommendation = as_r(table$attrs$get("recommendation")),
      class = c("fnpca_comparison", "data.frame")
    )
  })
}

as_frame <- function(table) as.data.frame(lapply(as_r(table$to_dict("list")), flat))

print_with_sentence <- function(x, sentence, digits) {
  print.data.frame(x, digits = digits, row.names = FALSE)
  if (length(sentence)) cat("", strwrap(sentence), sep = "\n")
  invisible(x)
}

#' @export
print.fnpca_comparison <- function(x, digits = 3, ...) {
  print_with_sentence(x, attr(x, "recommendation"), digits)
}

#' @export
plot.fnpca_comparison <- function(x, ...) {
  draw(
    plot, list(...),
    x = x$nharm, y = x$rmse, type = "n", ylim = c(0, max(x$rmse + x$se)), xaxt = "n",
    xlab = "Components", ylab = "Cross-validated RMSE"
  )
  graphics::axis(1, unique(x$nharm))
  colours <- c(linear = ink[["main"]], nonlinear = ink[["other"]])
  at <- x$nharm + ifelse(x$method == "linear", -0.01, 0.01)
  for (method in names(colours)) {
    rows <- x$method == method
    graphics::lines(at[rows], x$rmse[rows], type = "o", pch = 16, col = colours[[method]])
  }
  graphics::segments(at, x$rmse - x$se, at, x$rmse + x$se, col = colours[x$method])
  graphics::points(at[x$recommended], x$rmse[x$recommended], cex = 2.2)
  graphics::legend(
    "bottomleft", c(names(colours), "recommended"),
    col = c(colours, "black"), pch = c(16, 16, 1), bty = "n"
  )
  invisible(x)
}

#' Check fpca() against pca.fd() on your own curves
#'
#' Runs both with the same arguments. `pca.fd` integrates with a rule that stops early, which
#' moves its scores by up to several percent. So it runs twice: as it is (`stock`), and as a
#' private copy with exact integrals (`exact`). fda itself is not changed.
#'
#' @inheritParams fpca
#' @param fdobj An `fd`.
#' @return A data frame of the largest relative differences in the values, varprop, harmonics,
#'   scores and mean. `agrees` holds `exact` against `tolerance`. Its attribute `verdict` is a
#'   sentence.
#' @examples
#' year <- create.fourier.basis(c(0, 365), 65)
#' temperature <- smooth.basis(day.5, CanadianWeather$dailyAv[, , "Temperature.C"], year)$fd
#' check_parity(temperature, nharm = 4, fdPar(year, lambda = 1e5))
#' @export
check_parity <- function(fdobj, nharm = 2, harmfdPar = fdPar(fdobj), centerfns = TRUE) {
  if (!inherits(fdobj, "fd")) {
    fnpca_error("pca.fd needs an fd, not ", class(fdobj)[1], ". Use smooth.basis(...)$fd.")
  }
  if (is.null(harmfdPar)) harmfdPar <- fdobj$basis
  if (inherits(harmfdPar, "basisfd")) harmfdPar <- fdPar(harmfdPar)
  table <- parity_table(fpca(fdobj, nharm, harmfdPar, centerfns), fdobj, harmfdPar)
  structure(table, class = c("fnpca_parity", "data.frame"))
}

#' @export
print.fnpca_parity <- function(x, digits = 2, ...) {
  print_with_sentence(x, attr(x, "verdict"), digits)
}
