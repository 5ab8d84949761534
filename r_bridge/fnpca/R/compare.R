#' Choose between linear and nonlinear FPCA
#'
#' Cross-validates both methods for several numbers of components. The error is on points of
#' held-out curves that their scores did not see, so fitting noise earns nothing. It recommends
#' the simplest model within one standard error, or 5%, of the best.
#'
#' @inheritParams nfpca
#' @param nharm The numbers of components to try.
#' @param folds The number of folds.
#' @param elastic Whether to try [efpca()] as well.
#' @return A data frame of `method`, `nharm`, `rmse`, `se` and `recommended`, with `print`, `plot`
#'   and `autoplot` methods. Its attribute `recommendation` is a sentence, and `note` says where the
#'   nonlinear model stayed linear.
#' @examples
#' \donttest{
#' comparison <- compare_fpca(growth$hgtf, nharm = 1:2, argvals = growth$age, folds = 3)
#' comparison
#' plot(comparison)
#' }
#' @export
compare_fpca <- function(x, nharm = 1:3, argvals = NULL, folds = 5, seed = 0, basis = NULL,
                         weights = NULL, columns = NULL, rangeval = NULL, elastic = FALSE,
                         subjects = NULL, visits = NULL, family = NULL, serial = NULL) {
  refuse_smoothing(x, basis = basis)
  rangeval <- basis_range(basis, rangeval)
  input <- training_input(x, argvals, columns, rangeval, subjects, visits, serial = serial)
  require_torch()
  with_core({
    table <- call_core(
      "compare", core_data(input), as.list(as_setting(nharm)), as_setting(folds), as_seed(seed),
      settings = list(
        basis = basis, variable_weights = variable_weights(weights, input), elastic = elastic,
        family = family_name(family)
      )
    )
    structure(
      renamed(as_frame(table), n_components = "nharm"),
      recommendation = as_r(table$attrs$get("recommendation")),
      note = as_r(table$attrs$get("note")), class = c("fnpca_comparison", "data.frame")
    )
  })
}

table_arguments <- c("digits", "quote", "right", "row.names", "max", "na.print", "print.gap")

print_with_sentence <- function(x, sentence, ...) {
  draw(print.data.frame, list(...), x = x, row.names = FALSE)
  if (length(sentence)) say("", sentence[nzchar(sentence)])
  invisible(x)
}

#' @export
print.fnpca_comparison <- function(x, digits = 3, ...) {
  refuse_dots(..., .allowed = table_arguments)
  print_with_sentence(x, c(attr(x, "recommendation"), attr(x, "note")), digits = digits, ...)
}

comparison_figure <- function(x) {
  methods <- unique(x$method)
  at <- x$nharm + 0.02 * (match(x$method, methods) - 1)
  means <- layer(at, x$rmse, x$method)
  errors <- layer(rep(at, 2), x$rmse + outer(x$se, c(-1, 1)), x$method, group = seq_along(at))
  chosen <- means[x$recommended, ]
  chosen$key <- "recommended"
  ring <- style("recommended", "black", pch = 1, size = 2.2)
  new_figure(
    rbind(style(methods, hues(length(methods))), ring),
    lines = rbind(means, errors), points = rbind(means, chosen),
    xlab = "Components", ylab = "Cross-validated RMSE", breaks = unique(x$nharm), y_from = 0
  )
}

#' @export
plot.fnpca_comparison <- function(x, ...) draw_figure(comparison_figure(x), x, ...)

#' @exportS3Method ggplot2::autoplot
autoplot.fnpca_comparison <- function(object, ...) {
  refuse_dots(...)
  as_ggplot(comparison_figure(object))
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
  if (inherits(fdobj, "fdPar")) fdobj <- fdobj$fd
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
  refuse_dots(..., .allowed = table_arguments)
  print_with_sentence(x, attr(x, "verdict"), digits = digits, ...)
}
