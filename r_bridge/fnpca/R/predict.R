#' Scores, reconstructions and residuals
#'
#' New curves may have gaps, and any times within the fitted range. Their reconstructions are
#' complete.
#'
#' @param object A result of [fpca()], [nfpca()], [mfpca()] or [efpca()].
#' @param newdata Curves in any form that [fpca()] takes; the training curves by default. A data
#'   frame has the training data's column names, or else `id`, `t` and `y`.
#' @param argvals The times of a matrix's rows. By default those that its row names had in
#'   training, or that they spell. Failing that, the training times: 101 equally spaced ones after
#'   a fit to an `fd` or to irregular times.
#' @param type `"scores"`, or `"fd"` for the reconstructed curves.
#' @param ... Must be empty.
#' @param subjects,visits Those of `newdata`, as in [fpca()]. Names of columns carry over from the
#'   fit.
#' @return `predict()` gives a matrix of scores with one row a curve, summed over variables, or an
#'   `fd`. `fitted()` gives the training curves' reconstructions as an `fd`. `residuals()` gives
#'   the data minus their reconstructions in the form of the data: an `fd`, a matrix, or one value
#'   for each row of a data frame. With `deriv`, both are `fd` objects of the derivative. A curve
#'   with no value gets `NA`.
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
predict.fnpca <- function(object, newdata = NULL, argvals = NULL, type = c("scores", "fd"), ...,
                          subjects = NULL, visits = NULL) {
  type <- match.arg(type)
  refuse_dots(...)
  require_newdata(newdata, argvals = argvals, subjects = subjects, visits = visits)
  if (is.null(newdata) && type == "scores") {
    return(training_scores(object))
  }
  if (is.null(newdata) && (is.null(object[["visit_means"]]) || is.null(object[["input"]]))) {
    return(as_curves(object, training_scores(object)))
  }
  with_fit(object, chosen_input(object, newdata, argvals, subjects, visits), function(model, data) {
    scores <- if (is.null(newdata)) training_scores(object) else data_scores(model, data)
    if (type == "fd") scores_fd(model, scores, data) else scores
  })
}

data_scores <- function(model, data) named_scores(model, model$transform(data), data$ids)

is_unscored <- function(scores) rowSums(is.na(scores)) > 0

# The core's curves, with the centre in place of any whose scores are NA.
reconstructions <- function(model, scores, data = NULL) {
  scores <- unname(replace(scores, is.na(scores), 0))
  model$fitted$curves(scores, if (!is.null(data)) model$fitted$effects(data))
}

scores_fd <- function(model, scores, data = NULL) {
  as_fd(reconstructions(model, scores, data), rownames(scores), is_unscored(scores))
}

# The data as a model's reconstructions describe them: screened, and differentiated if it does so.
as_modelled <- function(model, data) {
  schema <- model$fitted$schema
  steps <- reticulate::iterate(schema$steps, simplify = FALSE)
  steps <- Filter(function(step) as_r(step$kind) != "effects", steps)
  Reduce(function(data, step) step(data), steps, schema$checked(data))
}

#' @rdname predict.fnpca
#' @export
fitted.fnpca <- function(object, ...) {
  refuse_dots(...)
  predict.fnpca(object, type = "fd")
}

#' @rdname predict.fnpca
#' @export
residuals.fnpca <- function(object, newdata = NULL, argvals = NULL, ..., subjects = NULL,
                            visits = NULL) {
  refuse_dots(...)
  input <- chosen_input(object, newdata, argvals, subjects, visits)
  with_fit(object, input, function(model, data) {
    scores <- data_scores(model, data)
    fit <- reconstructions(model, scores, data)
    # Variables that were matched by name go back to the data's order.
    order <- match(input_variables(input), attribute(data, "variables"))
    if (!length(order)) order <- TRUE
    if (inherits(input$x, "fd") || isTRUE(object[["deriv"]] > 0)) {
      result <- fd_residuals(as_modelled(model, data), fit, is_unscored(scores))
      if (inherits(input$x, "fd") && !is.unsorted(order)) result$fdnames <- input$x$fdnames
      result
    } else if (is.data.frame(input$x)) {
      long_residuals(input, fit, order)
    } else {
      t <- as.array(as_count(matrix_times(input, model), input$clock))
      input$x - c(as_cube(swap_curve_axis(as_r(fit(t))))[, , order])
    }
  })
}

long_residuals <- function(input, fit, order) {
  table <- long_table(input)
  residuals <- table$values
  rows <- which(!is.na(table$t))
  curves <- as.array(as.integer(row_curves(input)[rows] - 1))
  values <- as_r(fit$at(curves, as.array(as_count(table$t[rows], input$clock))))
  residuals[rows, ] <- residuals[rows, ] - c(values[, order])
  if (!is.null(input$lists)) {
    # relist() fills in the values, and a curve with none has one row of the table.
    sizes <- lengths(input$lists)
    return(utils::relist(residuals[rep(sizes > 0, pmax(sizes, 1))], input$lists))
  }
  if (ncol(residuals) == 1) c(residuals) else residuals
}

# fda only approximates the difference of curves in two bases, so the core finds one for both.
fd_residuals <- function(observed, fit, missing) {
  difference <- if (as_r(observed$basis == fit$basis)) {
    observed - fit$with_labels(observed$labels)
  } else {
    tolerance <- 1e-6 * stats::sd(as_r(core("data.schema")$observed(fit)$values))
    bases <- list(observed$basis, fit$basis)
    core("smoothing.resampling")$resample(function(t) observed(t) - fit(t), bases, tolerance)
  }
  as_fd(difference$with_labels(observed$labels), missing = missing)
}

#' Curves from scores
#'
#' `as_curves()` gives the curves that have these scores. `simulate()` draws curves like the
#' reconstructions of the training curves: each has a training curve's scores, moved part of the way
#' to a neighbour's. They hold no noise, and are not anonymous.
#'
#' @param fit,object A result of [fpca()], [nfpca()], [mfpca()] or [efpca()].
#' @param scores A matrix with one row a curve, or one curve's scores. Names must be those of the
#'   columns of `fit$scores`, in any order.
#' @param nsim The number of curves.
#' @param seed The same seed gives the same curves. `NULL` draws one from R's generator.
#' @param ... Must be empty.
#' @return An `fd`.
#' @examples
#' p <- fpca(growth$hgtf, argvals = growth$age)
#' plot(as_curves(p, rbind(short = c(-40, 0), tall = c(40, 0))))
#' plot(simulate(p, 10, seed = 1))
#' @export
as_curves <- function(fit, scores) {
  with_core({
    model <- as_model(fit)
    count <- ncol(fit$scores)
    scores <- if (is.null(dim(scores)) && count > 1) t(scores) else as.matrix(scores)
    if (!is_numbers(scores) || ncol(scores) != count) {
      fnpca_error("scores must be numbers, with one row a curve and ", count, " columns.")
    }
    names <- colnames(fit$scores) %||% paste0("PC", seq_len(count))
    order <- in_order_of(stats::setNames(seq_len(count), colnames(scores)), names, "scores")
    scores_fd(model, scores[, order, drop = FALSE] + 0)
  })
}

#' @rdname as_curves
#' @importFrom stats simulate
#' @export
simulate.fnpca <- function(object, nsim = 1, seed = NULL, ...) {
  refuse_dots(...)
  with_core(as_fd(as_model(object)$sample(as_setting(nsim), as_seed(seed))))
}

#' Modes of variation and weight functions
#'
#' `modes()` moves one score and holds the others at their means. `weight_functions()` gives the
#' functional weights of a network.
#'
#' @param object A result of [fpca()], [nfpca()], [mfpca()] or [efpca()].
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
  if (!missing(steps) && !is.null(percentiles)) refuse_unused("with percentiles", steps = steps)
  with_core({
    model <- as_model(object)
    count <- ncol(object$scores)
    if (length(component) != 1 || !component %in% seq_len(count)) {
      fnpca_error("component must be one of 1 to ", count, ".")
    }
    steps <- as.array(as.double(steps))
    as_fd(model$modes(as.integer(component) - 1L, steps, percentiles = percentiles))
  })
}

#' @rdname modes
#' @export
weight_functions <- function(object) {
  if (!isTRUE(object[["method"]] %in% neural_methods)) {
    fnpca_error("A linear fit has no network. Its weight functions are its $harmonics.")
  }
  with_core({
    functions <- as_model(object)$weight_functions()
    lapply(stats::setNames(nm = names(functions)), function(name) as_fd(functions$get(name)))
  })
}
