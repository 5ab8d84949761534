#' Linear functional principal components
#'
#' A replacement for [fda::pca.fd()], with the same first four arguments, conventions and result.
#' Its integrals are exact, it scores new curves, and it takes raw measurements too, with gaps
#' or at each subject's own times.
#'
#' @param fdobj The curves: an `fd`; a matrix with one column a curve (or an array of times x
#'   curves x variables), where `NA` is missing; or a long data frame with one row a measurement.
#' @param nharm The number of components, or the share of variance to reach, such as 0.95.
#' @param harmfdPar An [fda::fdPar()] with the basis and roughness penalty of the harmonics. By
#'   default they share the curves' basis and are not penalised.
#' @param centerfns Whether to subtract the mean curve first.
#' @param argvals The times of a matrix's rows: numbers or dates. By default its row names if they
#'   are times, else equal spacing on `rangeval` or from 0 to 1.
#' @param basis For raw measurements, the `basisfd` to smooth them in, or an `fdPar` that sets the
#'   penalty too. By default, splines that resolve the data.
#' @param lambda The weight of the smoothing penalty: a number, `"gcv"`, or `"auto"` for only as
#'   much smoothing as the components need. By default the `fdPar`'s, else `"auto"`.
#' @param harmlambda Overrides the lambda of `harmfdPar`. `"cv"` chooses it by cross-validation.
#' @param weights With several variables, each one's weight in the inner product, or `"variance"`
#'   to scale each by its integrated variance.
#' @param rotation `"varimax"`, or `NULL` for none.
#' @param columns For a data frame, the names of its subject, time and value columns, in that
#'   order. Name further value columns for several variables.
#' @param rangeval For raw measurements, the interval on which the model is defined. By default
#'   that of a basis given, else the range of the times.
#'
#' @return An object of class `fnpca` that inherits from `pca.fd`, with its `harmonics`, `values`,
#'   `scores`, `varprop` and `meanfd`. `variance_explained` is 1 - SSE/SST of the reconstructed
#'   curves. It holds no Python object, so [saveRDS()] keeps it whole.
#' @seealso [predict.fnpca()], [plot.fnpca()], [summary.fnpca()], [check_parity()]
#' @examples
#' year <- create.fourier.basis(c(0, 365), 65)
#' temperature <- smooth.basis(day.5, CanadianWeather$dailyAv[, , "Temperature.C"], year)$fd
#' p <- fpca(temperature, nharm = 3, fdPar(year, lambda = 1e5))
#' p
#' plot(p, harm = 1)
#'
#' # Raw measurements, with gaps
#' heights <- growth$hgtf
#' heights[20:31, 1:10] <- NA
#' fpca(heights, nharm = 2, argvals = growth$age)
#' @export
fpca <- function(fdobj, nharm = 2, harmfdPar = NULL, centerfns = TRUE, argvals = NULL,
                 basis = NULL, lambda = NULL, harmlambda = NULL, weights = NULL, rotation = NULL,
                 columns = c("id", "t", "y"), rangeval = NULL) {
  if (!isTRUE(centerfns) && !isFALSE(centerfns)) {
    fnpca_error("centerfns must be TRUE or FALSE.")
  }
  smoothing <- par_settings(basis, lambda, "basis")
  harmonic <- par_settings(harmfdPar, harmlambda, "harmfdPar")
  if (is.null(rangeval)) rangeval <- c(smoothing$basis$rangeval, harmonic$basis$rangeval)[1:2]
  input <- new_input(fdobj, argvals, columns, rangeval)
  settings <- list(
    n_components = nharm, center = centerfns, variable_weights = weights, rotation = rotation,
    basis = smoothing$basis, lam = smoothing$lambda, penalty = smoothing$penalty,
    harmonic_basis = harmonic$basis, harmonic_lam = harmonic$lambda,
    harmonic_penalty = harmonic$penalty
  )
  with_core(fit_model("FPCA", settings, input))
}

#' Nonlinear functional principal components
#'
#' Describes each curve by a few scores on a curved surface, which a functional neural network
#' learns. The default method chooses its own settings, and stays linear unless bending predicts
#' better. Fits with different `nharm` are not nested.
#'
#' @inheritParams fpca
#' @param x The curves, in any form that [fpca()] takes.
#' @param nharm The number of scores a curve.
#' @param seed The same seed gives the same fit. `NULL` draws one from R's generator.
#' @param ... Settings of the network. For the default method: `hidden_units`, `n_splines` and
#'   `weight_decay`. For the published one: `n_splines` (L), `encoder_units` (J), `decoder_units`
#'   (R), `n_loss_points` (M), `learning_rate`, `batch_size` and `epochs`. For both: `activation`
#'   and `device`.
#' @param method `"published"` fits the nFunNN method as its paper describes it, as a baseline.
#' @param basis For raw measurements, the `basisfd` to smooth them in.
#'
#' @return An object of class `fnpca`, with `scores` (a matrix, one row a curve), `center` (the
#'   `fd` at the mean scores), `variance_explained` (1 - SSE/SST of the reconstructed curves) and
#'   `loss` (the course of training). The default method adds `is_linear`, a `verdict` that says
#'   why, and `linear_variance_explained` for the same number of linear components. It holds no
#'   Python object, so [saveRDS()] keeps it whole.
#' @seealso [predict.fnpca()], [plot.fnpca()], [modes()], [compare_fpca()]
#' @examples
#' \donttest{
#' m <- nfpca(CanadianWeather$dailyAv[, , "Temperature.C"], nharm = 2, argvals = day.5)
#' summary(m)
#' plot(m)
#' }
#' @export
nfpca <- function(x, nharm = 2, argvals = NULL, seed = 0, ..., method = c("default", "published"),
                  basis = NULL, weights = NULL, columns = c("id", "t", "y"), rangeval = NULL) {
  estimator <- c(default = "NonlinearFPCA", published = "NFunNN")[[match.arg(method)]]
  input <- new_input(x, argvals, columns, basis_range(basis, rangeval))
  settings <- list(
    n_components = nharm, random_state = as_seed(seed), basis = basis, variable_weights = weights,
    ...
  )
  require_torch()
  with_core(fit_model(estimator, settings, input))
}

basis_range <- function(basis, rangeval) {
  if (!is.null(basis) && !inherits(basis, "basisfd")) {
    fnpca_error("basis must be a basisfd, not ", class(basis)[1], ".")
  }
  if (is.null(rangeval)) basis$rangeval else rangeval
}

par_settings <- function(par, lambda, name) {
  if (is.null(par) || inherits(par, "basisfd")) {
    return(list(basis = par, lambda = lambda))
  }
  if (!inherits(par, "fdPar")) {
    fnpca_error(name, " must be an fdPar or a basisfd, not ", class(par)[1], ".")
  }
  if (is.null(lambda)) lambda <- as.numeric(par$lambda)
  list(basis = par$fd$basis, lambda = lambda, penalty = if (!identical(lambda, 0)) par$Lfd)
}

fit_model <- function(estimator, settings, input) {
  settings <- Filter(Negate(is.null), settings)
  known <- names(as_r(core()[[estimator]]()$get_params()))
  for (name in setdiff(names(settings), setdiff(known, "t"))) {
    fnpca_error(
      "This method has no setting `", in_r_terms(name), "`. It has ",
      toString(in_r_terms(setdiff(known, "t"))), "."
    )
  }
  model <- do.call(core()[[estimator]], lapply(settings, as_setting))
  as_result(model$fit(core_data(input)), input)
}
