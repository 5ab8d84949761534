#' Scores, reconstructions and residuals
#'
#' New curves may have gaps, and any times within the fitted range. Their reconstructions are
#' complete.
#'
#' @param object A result of [fpca()] or [nfpca()].
#' @param newdata Curves in any form that [fpca()] takes; the training curves by default. A data
#'   frame has the training data's column names, or else `id`, `t` and `y`.
#' @param argvals The times of a matrix's rows. By default those that its row names had in
#'   training, or that they spell. Failing that, the training times: 101 equally spaced ones after
#'   a fit to an `fd` or to irregular times.
#' @param type `"scores"`, or `"fd"` for the reconstructed curves.
#' @param ... Not used.
#' @return `predict()` gives a matrix of scores with one row a curve, summed over variables, or an
#'   `fd`. `fitted()` gives the training curves' reconstructions as an `fd`. `residuals()` gives
#'   the data minus their reconstructions in the form of the data: an `fd`, a matrix, or one value
#'   for each row of a data frame.
#' @examples
#' p <- fpca(growth$hgtf, nharm = 3, argvals = growth$age)
#' predict(p, growth$hgtm[, 1:3])
#'
#' visits <- data.frame(id = "Ada", t = c(2, 5, 9), y = c(88, 111, 136))
#' eval.fd(18, predict(p, visits, type = "fd"))
#'
#' plot(fitted(p))
#' sd(residuals(p))
#' @export
predict.fnpca <- function(object, newdata = NULL, argvals = NULL, type = c("scores", "fd"), ...) {
  type <- match.arg(type)
  chkDots(...)
  if (is.null(newdata) && type == "scores") {
    return(training_scores(object))
  }
  with_core({
    model <- as_model(object)
    scores <- if (is.null(newdata)) {
      training_scores(object)
    } else {
      input_scores(model, chosen_input(object, newdata, argvals))
    }
    if (type == "fd") scores_fd(model, scores) else scores
  })
}

input_scores <- function(model, input) {
  data <- core_data(input, model)
  named_scores(model$transform(data), data$ids)
}

#' @rdname predict.fnpca
#' @export
fitted.fnpca <- function(object, ...) {
  chkDots(...)
  predict.fnpca(object, type = "fd")
}

#' @rdname predict.fnpca
#' @export
residuals.fnpca <- function(object, newdata = NULL, argvals = NULL, ...) {
  chkDots(...)
  input <- chosen_input(object, newdata, argvals)
  with_core({
    model <- as_model(object)
    scores <- input_scores(model, input)
    if (inherits(input$x, "fd")) {
      fd_residuals(model, scores, input$x)
    } else if (is.data.frame(input$x)) {
      long_residuals(model, scores, long_table(input))
    } else {
      input$x - c(decode(model, scores, matrix_times(input, model)))
    }
  })
}

# Times x curves (x variables).
decode <- function(model, scores, t) {
  swap_curve_axis(as_r(model$inverse_transform(unname(scores), core_times(t))))
}

long_residuals <- function(model, scores, table) {
  residuals <- table$values
  timed <- which(!is.na(table$t))
  rows_of <- split(timed, factor(table$id[timed], rownames(scores)))
  for (curve in which(lengths(rows_of) > 0)) {
    rows <- rows_of[[curve]]
    fit <- decode(model, scores[curve, , drop = FALSE], table$t[rows])
    residuals[rows, ] <- residuals[rows, ] - c(fit)
  }
  if (ncol(residuals) == 1) c(residuals) else residuals
}

# fda only approximates the difference of curves in two bases, so the core finds one for both.
fd_residuals <- function(model, scores, x) {
  observed <- to_core(x)
  fit <- model$to_curves(unname(scores))
  difference <- if (as_r(observed$basis == fit$basis)) {
    core()$Curves(fit$basis, observed$coefs - fit$coefs)
  } else {
    tolerance <- 1e-6 * stats::sd(as_r(fit(model$t_)))
    bases <- list(observed$basis, fit$basis)
    core("smoothing.resampling")$resample(function(t) observed(t) - fit(t), bases, tolerance)
  }
  result <- from_core(core()$Curves(difference$basis, difference$coefs, observed$ids))
  result$fdnames <- x$fdnames
  result
}

#' Modes of variation and weight functions
#'
#' `modes()` moves one score and holds the others at their means. `weight_functions()` gives the
#' functional weights of a network.
#'
#' @param object A result of [fpca()] or [nfpca()].
#' @param component Which score to move, from 1.
#' @param steps Its distances from the mean, in standard deviations.
#' @param percentiles In place of `steps`, its percentiles among the training curves.
#' @return An `fd` with one curve a step, or a named list of `fd` objects.
#' @examples
#' plot(modes(fpca(growth$hgtf, argvals = growth$age), 2))
#' \donttest{
#' m <- nfpca(growth$hgtf, argvals = growth$age, method = "published", epochs = 50)
#' plot(weight_functions(m)[[1]])
#' }
#' @export
modes <- function(object, component = 1, steps = -2:2, percentiles = NULL) {
  with_core({
    model <- as_model(object)
    count <- ncol(object$scores)
    if (length(component) != 1 || !component %in% seq_len(count)) {
      fnpca_error("component must be one of 1 to ", count, ".")
    }
    steps <- as.array(as.double(steps))
    from_core(model$modes(as.integer(component) - 1L, steps, percentiles = percentiles))
  })
}

#' @rdname modes
#' @export
weight_functions <- function(object) {
  if (is_pca_fd(object)) {
    fnpca_error("A linear fit has no network. Its weight functions are its $harmonics.")
  }
  with_core(lapply(as_r(as_model(object)$weight_functions()), from_core))
}
