#' Linear functional principal components
#'
#' A replacement for [fda::pca.fd()], with the same first four arguments, conventions and result.
#' Its integrals are exact, it scores new curves, and it takes raw measurements too, with gaps
#' or at each subject's own times.
#'
#' @param fdobj The curves: an `fd`; a matrix with one column a curve (or an array of times x
#'   curves x variables), where `NA` is missing; a long data frame with one row a measurement; or
#'   fdapace's list `Ly`, with `argvals = Lt`. fds's `fts` and `fds` objects and fda's smooths,
#'   monotone ones too, are taken as well.
#' @param nharm The number of components, or the share of variance to reach, such as 0.95.
#' @param harmfdPar An [fda::fdPar()] with the basis and roughness penalty of the harmonics. By
#'   default they share the curves' basis and are not penalised.
#' @param centerfns Whether to subtract the mean curve first.
#' @param argvals The times of a matrix's rows. By default its row names if they are times, else
#'   equal spacing on `rangeval` or from 0 to 1. As in fda, a `Date` counts in days and a `POSIXct`
#'   in seconds.
#' @param basis For raw measurements, the `basisfd` to smooth them in, or an `fdPar` that sets the
#'   penalty too, by its `Lfd` or `penmat`. By default, splines that resolve the data.
#' @param lambda The weight of the smoothing penalty: a number, `"gcv"`, or `"auto"` for only as
#'   much smoothing as the components need. By default the `fdPar`'s, else `"auto"`.
#' @param harmlambda Overrides the lambda of `harmfdPar`. `"cv"` chooses it by cross-validation.
#' @param weights With several variables, each one's weight in the inner product, or `"variance"`
#'   to scale each by its integrated variance. Names are matched to the variables'.
#' @param rotation `"varimax"`, or `NULL` for none.
#' @param columns For a data frame, the names of its subject, time and value columns, in that
#'   order: `c("id", "t", "y")` by default. Name further value columns for several variables.
#'   With the names `id` and `t`, they may come in any order.
#' @param rangeval For raw measurements, the interval on which the model is defined. By default
#'   that of a basis given, else the range of the times.
#' @param deriv Analyse this derivative of the curves, under smoothing that suits it.
#' @param screen Whether to set aside gross values, which nothing else in the data supports.
#' @param subjects Whose each curve is, if subjects have several. Folds and resamples then keep a
#'   subject together. Give one entry a curve, matched by name if both have names, or the name of a
#'   column of a long data frame.
#' @param visits Which of its subject's curves each is, in the same forms. If it names a column and
#'   `subjects` is not given, the ids are subjects, and this column tells their curves apart.
#'   Several columns may do so together. `FALSE` takes rows with the same id and time for
#'   replicates of one measurement.
#' @param family The law of the values, in any form that [glm()] takes: `gaussian`, `binomial` for
#'   yes or no, `poisson` for counts or `Gamma` for positive values. The links are the logit and the
#'   logarithm. By default curves of only 0 and 1 are binomial, and others Gaussian. The mean, the
#'   harmonics and the scores are on the link's scale, and fitted curves on the data's.
#' @param serial Whether the curves are consecutive, within each subject, as days are. Folds,
#'   resamples and tests then allow for their dependence. By default they are if their names are
#'   dates in order.
#'
#' @return An object of class `fnpca` that inherits from `pca.fd`, with its `harmonics`, `values`,
#'   `scores`, `varprop` and `meanfd`. `variance_explained` is 1 - SSE/SST of the reconstructed
#'   curves. After default smoothing these are of the curves without their noise, whose share of
#'   the measurements' variance is `noise_share` and whose variance is `noise_variance`. `support`
#'   is the interval on which the data support the components, `set_aside` lists the gross values,
#'   and `notes` are sentences on the data. A curve with no value has `NA` scores.
#'
#'   It holds no Python object, so [saveRDS()] keeps it whole.
#' @seealso [predict.fnpca()], [plot.fnpca()], [summary.fnpca()], [covariance_surface()],
#'   [check_parity()]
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
                 columns = NULL, rangeval = NULL, deriv = 0, screen = TRUE, subjects = NULL,
                 visits = NULL, family = NULL, serial = NULL) {
  if (is.list(nharm)) fnpca_error("nharm must be a number. Give fdapace's Lt as argvals = Lt.")
  require_flag(centerfns, "centerfns")
  refuse_smoothing(fdobj, basis = basis, lambda = lambda)
  smoothing <- par_settings(basis, lambda, "basis")
  harmonic <- par_settings(harmfdPar, harmlambda, "harmfdPar")
  if (inherits(harmonic$penalty, "penmat")) {
    fnpca_warning("As in pca.fd(), the harmonics' penalty is harmfdPar's Lfd, and not its penmat.")
    harmonic$penalty <- harmfdPar$Lfd
  }
  rangeval <- basis_range(smoothing$basis %||% harmonic$basis, rangeval)
  input <- training_input(fdobj, argvals, columns, rangeval, subjects, visits, serial = serial)
  settings <- list(
    n_components = nharm, center = centerfns, variable_weights = weights, rotation = rotation,
    basis = smoothing$basis, lam = smoothing$lambda, penalty = smoothing$penalty,
    harmonic_basis = harmonic$basis, harmonic_lam = harmonic$lambda,
    harmonic_penalty = harmonic$penalty, deriv = deriv, screen = screen,
    family = family_name(family)
  )
  with_core(fit_model("FPCA", settings, input))
}

#' Nonlinear functional principal components
#'
#' Describes each curve by a few scores on a curved surface, which a functional neural network
#' learns. The default method chooses its own settings, and bends as far as that predicts better.
#' Its scores come in order, and a larger `nharm` gives nearly the same leading ones.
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
#'   `loss` (the course of training). The default method adds `varprop` (what each score adds
#'   to those before it), `is_linear`, `gain` (the error on curves left out as a share of linear
#'   FPCA's, with a 95% interval), a `verdict` that says so, and `linear_variance_explained`
#'   for the same number of linear components. `set_aside` and `notes` are as in [fpca()]. It holds
#'   no Python object, so [saveRDS()] keeps it whole.
#' @seealso [predict.fnpca()], [plot.fnpca()], [modes()], [compare_fpca()]
#' @examples
#' \donttest{
#' m <- nfpca(CanadianWeather$dailyAv[, , "Temperature.C"], nharm = 2, argvals = day.5)
#' summary(m)
#' plot(m)
#' }
#' @export
nfpca <- function(x, nharm = 2, argvals = NULL, seed = 0, ..., method = c("default", "published"),
                  basis = NULL, weights = NULL, columns = NULL, rangeval = NULL, deriv = 0,
                  screen = TRUE, subjects = NULL, visits = NULL, family = NULL, serial = NULL) {
  estimator <- c(default = "NonlinearFPCA", published = "NFunNN")[[match.arg(method)]]
  refuse_smoothing(x, basis = basis)
  rangeval <- basis_range(basis, rangeval)
  input <- training_input(x, argvals, columns, rangeval, subjects, visits, serial = serial)
  settings <- list(
    n_components = nharm, random_state = as_seed(seed), basis = basis, variable_weights = weights,
    deriv = if (!isTRUE(deriv == 0)) deriv, screen = screen, family = family_name(family)
  )
  require_torch()
  network <- setdiff(core_arguments(core()[[estimator]]), c(names(settings), "t"))
  refuse_dots(..., .allowed = network)
  with_core(fit_model(estimator, c(settings, list(...)), input))
}

# The core's name for a family as glm() takes it. Gamma's default link in R stands for the log.
family_name <- function(family) {
  if (is.function(family)) family <- family()
  if (!inherits(family, "family")) {
    return(if (!is.null(family)) tolower(family))
  }
  name <- sub("^quasi", "", tolower(family$family))
  links <- list(
    gaussian = "identity", binomial = "logit", poisson = "log", gamma = c("log", "inverse")
  )
  if (name %in% names(links) && !family$link %in% links[[name]]) {
    fnpca_error("The ", name, " family has the link ", links[[name]][1], ", not ", family$link, ".")
  }
  name
}

refuse_smoothing <- function(x, ...) {
  if (inherits(x, c("fd", "fdSmooth", "fdPar"))) {
    refuse_unused("for an fd, which is not smoothed again", ...)
  }
}

basis_range <- function(basis, rangeval) {
  if (!is.null(basis) && !inherits(basis, "basisfd")) {
    fnpca_error("basis must be a basisfd, not ", class(basis)[1], ".")
  }
  if (!is.null(basis) && !is.null(rangeval)) {
    ends <- as.numeric(basis$rangeval)
    if (any(c(-1, 1) * (as_count(rangeval, clock_of(rangeval)) - ends) > 0)) {
      fnpca_error(
        "rangeval reaches beyond the basis, which runs from ", ends[1], " to ", ends[2], ". Widen ",
        "the basis, and leave rangeval out."
      )
    }
  }
  rangeval %||% basis$rangeval
}

par_settings <- function(par, lambda, name) {
  if (is.null(par) || inherits(par, "basisfd")) {
    return(list(basis = par, lambda = lambda))
  }
  if (!inherits(par, "fdPar")) {
    fnpca_error(name, " must be an fdPar or a basisfd, not ", class(par)[1], ".")
  }
  if (is.null(lambda)) lambda <- as.numeric(par$lambda)
  penalty <- par$Lfd
  if (!is.null(par$penmat)) penalty <- structure(list(matrix = par$penmat + 0), class = "penmat")
  list(basis = par$fd$basis, lambda = lambda, penalty = if (!identical(lambda, 0)) penalty)
}

fit_model <- function(estimator, settings, input) {
  settings$variable_weights <- variable_weights(settings$variable_weights, input)
  settings <- Filter(Negate(is.null), settings)
  for (name in setdiff(names(settings), core_arguments(core()[[estimator]]))) {
    fnpca_error("This method has no setting `", in_r_terms(name), "`. Leave it out.")
  }
  data <- core_data(input)
  as_result(call_core(estimator, settings = settings)$fit(data), input, data)
}

# The numbers of components of a model with two parts.
two_counts <- function(nharm, names) {
  nharm <- in_order_of(nharm, sub("^n_", "", names), "nharm")
  if (!length(nharm) %in% 1:2) fnpca_error("nharm must be one number, or one for each part.")
  stats::setNames(as.list(rep_len(nharm, 2)), names)
}
