#' The covariance of the curves, and of each curve's scores
#'
#' `covariance_surface()` is that of the curves without their noise, from all components and not
#' only the `nharm` that were kept. `score_covariance()` says how uncertain each curve's scores are
#' given its own points, like fdapace's `xiVar`. The noise's variance is the fit's `noise_variance`.
#'
#' @inheritParams predict.fnpca
#' @param object A result of [fpca()].
#' @param at The times; by default the training times, or 101 equally spaced ones.
#' @return `covariance_surface()` gives a matrix of times x times, or an array with two more axes
#'   for several variables. Its attribute `t` holds the times. `score_covariance()` gives a list
#'   with one matrix a curve.
#' @seealso [prediction_bands()], with `type = "curve"`
#' @examples
#' heights <- growth$hgtf
#' heights[-seq(1, length(heights), by = 5)] <- NA
#' p <- fpca(heights, argvals = growth$age)
#' contour(1:18, 1:18, covariance_surface(p, 1:18))
#' score_covariance(p)$girl01
#' @export
covariance_surface <- function(object, at = NULL) {
  require_linear(object, "A covariance surface")
  clock <- fit_clock(object)
  with_core({
    model <- as_model(object)
    t <- model$fitted$schema$times(core_times(at, clock))
    structure(as_r(model$covariance(t)), t = on_clock(as_r(t), clock))
  })
}

#' @rdname covariance_surface
#' @export
score_covariance <- function(object, newdata = NULL, argvals = NULL) {
  require_linear(object, "A score covariance")
  with_fit(object, chosen_input(object, newdata, argvals), function(model, data) {
    covariances <- as_r(model$score_covariance(data))
    names <- colnames(object$scores)
    dimnames(covariances) <- list(curve_names(data$ids), names, names)
    apply(covariances, 1, identity, simplify = FALSE)
  })
}

require_linear <- function(object, what) {
  if (!is_pca_fd(object)) fnpca_error(what, " can be had only from a result of fpca().")
}
