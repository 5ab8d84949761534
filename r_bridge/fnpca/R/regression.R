#' Predict a number, or yes or no, from a curve
#'
#' The outcome, or its log odds, is an intercept, plus the covariates' terms, plus the integral of
#' the curve times a coefficient function.
#'
#' @inheritParams nfpca
#' @inheritParams fpca
#' @param y Each curve's outcome: one entry a curve, a vector named by curves or subjects, or the
#'   name of a column of a long data frame. For yes or no, the odds are those of the second level.
#' @param covariates A data frame of numbers, dates and factors with one row a curve or subject, or
#'   names of columns of a long data frame. Rows are matched by their names or a column of ids. A
#'   `Date` counts in days and a `POSIXct` in seconds.
#' @param nharm `"auto"`, or its synonym `"cv"`, shrinks the coefficient function as far as the
#'   data ask. A number gives least squares on so many principal components.
#' @param family `"auto"` takes an outcome with two values for yes or no.
#' @param object A result of `fpca_regression()`.
#' @param parm The coefficient `"function"`, or the `"covariates"`.
#' @param level The confidence level.
#' @param at The times of the band; by default the training times.
#' @param simultaneous Whether the band is to hold the whole function, or each time's value.
#' @param newdata New curves; the training curves by default.
#' @param type For yes or no: the chance of the second level, its log odds, or the likelier level.
#' @param ... Must be empty.
#' @return A list with `print`, `summary`, `plot`, `autoplot`, `fitted`, `residuals`, `nobs` and
#'   broom methods. `p.value` tests whether the curve adds anything to the covariates, and
#'   `cv_r2` is the cross-validated R squared. `cv_errors` holds the held-out mean squared error, or
#'   deviance, when the fit is cut to 1, 2, ... components.
#'
#'   `coef()` gives the coefficient function as an `fd`, or the intercept and the coefficients of
#'   the covariates. `confint()` gives a data frame of `estimate`, `lower` and `upper`.
#'   `predict()` gives one value a curve. `tidy()` takes broom's `conf.int` and `conf.level`.
#' @examples
#' childhood <- growth$age <= 10
#' r <- fpca_regression(growth$hgtf[childhood, ], growth$hgtf["18", ], growth$age[childhood])
#' r
#' plot(r)
#' predict(r, growth$hgtf[childhood, 1:3])
#' @export
fpca_regression <- function(x, y, argvals = NULL, covariates = NULL, nharm = "auto",
                            family = c("auto", "gaussian", "binomial"), subjects = NULL,
                            visits = NULL, basis = NULL, lambda = NULL, weights = NULL,
                            columns = NULL, rangeval = NULL, deriv = 0, screen = TRUE) {
  refuse_smoothing(x, basis = basis, lambda = lambda)
  input <- training_input(x, argvals, columns, basis_range(basis, rangeval), subjects, visits)
  settings <- list(
    n_components = nharm, family = match.arg(family), basis = basis, lam = lambda,
    variable_weights = variable_weights(weights, input), deriv = deriv, screen = screen
  )
  with_core({
    data <- core_data(input)
    y <- per_curve_vector(y, input, data, "y")
    if (is_time(y)) y <- as_count(y, clock_of(y))
    if (!is.numeric(y) && !is.logical(y)) y <- factor(y)
    # The core sorts two classes, so it gets a factor's as 0 and 1.
    is_coded <- is.factor(y) && nlevels(y) == 2
    outcome <- core_column(if (is_coded) as.integer(y) - 1 else y)
    table <- if (!is.null(covariates)) per_curve(covariates, input, data, "covariates")
    known <- core_covariates(table)
    model <- call_core("FunctionalRegression", settings = settings)$fit(data, outcome, known)
    result <- regression_result(model, input, data)
    if (length(result$classes)) result$classes <- sort(unique(y))
    result$y <- stats::setNames(y, id_names(data$ids))
    result$fitted <- predictions(result, model, data, known, "response")
    result$covariates <- covariates
    result$covariate_clocks <- lapply(Filter(is_time, table), clock_of)
    result
  })
}

# New dates count as the training ones did, in days or in seconds.
core_covariates <- function(table, clocks = NULL) {
  if (!is.null(table)) {
    column <- function(x, name) core_column(x, clocks[[name]] %||% clock_of(x))
    core_frame(Map(column, table, names(table)))
  }
}

regression_result <- function(model, input, data) {
  facts <- data_facts(model$fpca_, input, data)
  result <- c(facts, list(
    coefficient = as_fd(model$coef_), intercept = as_r(model$intercept_),
    nharm = as_r(model$n_components_), cv_errors = attribute(model, "cv_errors_"),
    p.value = attribute(model, "p_value_"), cv_r2 = attribute(model, "cv_r2_"),
    classes = attribute(model, "classes_"), terms = covariate_intervals(model, 0.95),
    band = coefficient_bands(model, facts$clock, 0.95)
  ))
  with_model_file(structure(result, class = "fnpca_regression"), model)
}

covariate_intervals <- function(model, level) {
  table <- model$covariate_table(level)
  cbind(term = as.character(flat(as_r(table$index$tolist()))), as_frame(table))
}

coefficient_band <- function(model, clock, at, level, simultaneous) {
  t <- model$fpca_$fitted$schema$times(core_times(at, clock))
  band <- as_band(model$coef_band(t, level, simultaneous), "coefficient", is_one = TRUE)
  long_frame(band, on_clock(as_r(t), clock), NULL, attribute(model$fpca_, "variables_"))[-1]
}

coefficient_bands <- function(model, clock, level) {
  band <- coefficient_band(model, clock, NULL, level, FALSE)
  whole <- coefficient_band(model, clock, NULL, level, TRUE)
  cbind(band, lower_simultaneous = whole$lower, upper_simultaneous = whole$upper)
}

predictions <- function(object, model, data, covariates, type) {
  values <- if (!length(object$classes)) {
    as_r(model$predict(data, covariates))
  } else if (type == "response") {
    as_r(model$predict_proba(data, covariates))[, 2]
  } else {
    odds <- as.vector(as_r(model$decision_function(data, covariates)))
    if (type == "link") odds else object$classes[1 + (odds > 0)]
  }
  stats::setNames(c(values), curve_names(data$ids))
}

#' @rdname fpca_regression
#' @export
coef.fnpca_regression <- function(object, parm = c("function", "covariates"), ...) {
  refuse_dots(...)
  if (match.arg(parm) == "function") {
    return(object$coefficient)
  }
  c("(Intercept)" = object$intercept, stats::setNames(object$terms$estimate, object$terms$term))
}

#' @rdname fpca_regression
#' @export
confint.fnpca_regression <- function(object, parm = c("function", "covariates"), level = 0.95,
                                     at = NULL, simultaneous = FALSE, ...) {
  refuse_dots(...)
  parm <- match.arg(parm)
  if (parm == "covariates") {
    refuse_unused(
      "for the covariates",
      at = at, simultaneous = if (!isFALSE(simultaneous)) simultaneous
    )
  }
  with_core(switch(parm,
    covariates = covariate_intervals(stored_model(object), level),
    coefficient_band(stored_model(object), object$clock, at, level, simultaneous)
  ))
}

#' @rdname fpca_regression
#' @export
predict.fnpca_regression <- function(object, newdata = NULL, argvals = NULL, covariates = NULL,
                                     type = c("response", "link", "class"), ...) {
  type <- match.arg(type)
  refuse_dots(...)
  if (type == "class" && !length(object$classes)) {
    refuse_unused("for an outcome that is a number", "type = \"class\"" = type)
  }
  input <- chosen_input(object, newdata, argvals)
  trained <- object[["covariates"]]
  if (is.null(covariates) && (is.null(newdata) || names_columns(trained, newdata))) {
    covariates <- trained
  }
  with_core(is_new = !is.null(newdata), {
    model <- stored_model(object)
    data <- core_data(input, model$fpca_)
    table <- if (!is.null(covariates)) per_curve(covariates, input, data, "covariates")
    predictions(object, model, data, core_covariates(table, object[["covariate_clocks"]]), type)
  })
}

#' @export
fitted.fnpca_regression <- function(object, ...) {
  refuse_dots(...)
  object[["fitted"]] %||% chosen_input(object)
}

#' @export
residuals.fnpca_regression <- function(object, ...) {
  refuse_dots(...)
  y <- if (length(object$classes)) object[["y"]] == object$classes[2] else object[["y"]]
  -(fitted.fnpca_regression(object) - unname(y))
}

#' @export
nobs.fnpca_regression <- function(object, ...) {
  refuse_dots(...)
  sum(!is.na(fitted.fnpca_regression(object)))
}

regression_heading <- function(x) {
  is_binary <- length(x$classes) > 0
  c(
    paste0(
      if (is_binary) paste0("Logistic regression of '", x$classes[2], "'") else "Linear regression",
      " on ", x$extent %||% "curves", ", nharm = ", x$nharm,
      if (x$deriv > 0) paste(", deriv =", x$deriv)
    ),
    if (length(x[["cv_r2"]])) {
      sprintf("No effect of the curve: p = %.3g. Held-out R squared: %.3f", x$p.value, x$cv_r2)
    },
    x$notes
  )
}

#' @export
print.fnpca_regression <- function(x, digits = 3, ...) {
  refuse_dots(...)
  say(regression_heading(x))
  print_table(x$terms, digits, "Covariates, with 95% intervals:")
  invisible(x)
}

#' @export
summary.fnpca_regression <- function(object, ...) {
  refuse_dots(...)
  residuals <- if (length(object[["y"]])) stats::quantile(stats::residuals(object), na.rm = TRUE)
  new_summary(
    regression_heading(object),
    covariates = object$terms, residuals = as.data.frame(as.list(residuals), check.names = FALSE),
    set_aside = object$set_aside
  )
}

#' @export
tidy.fnpca_regression <- function(x, matrix = c("function", "covariates"), ...,
                                  conf.int = TRUE, conf.level = NULL) { # nolint: object_name.
  refuse_dots(...)
  is_function <- match.arg(matrix) == "function"
  table <- if (is.null(conf.level)) {
    if (is_function) x$band else x$terms
  } else if (is_function) {
    with_core(coefficient_bands(stored_model(x), x$clock, conf.level))
  } else {
    stats::confint(x, "covariates", conf.level)
  }
  tidy_intervals(table, conf.int, conf.level)
}

#' @export
glance.fnpca_regression <- function(x, ...) {
  refuse_dots(...)
  data.frame(
    family = if (length(x$classes)) "binomial" else "gaussian",
    nobs = if (length(x[["y"]])) nobs.fnpca_regression(x) else NA, nharm = x$nharm,
    cv.error = x$cv_errors[x$nharm] %||% NA_real_, cv.r.squared = x[["cv_r2"]] %||% NA_real_,
    p.value = x[["p.value"]] %||% NA_real_
  )
}

#' @export
augment.fnpca_regression <- function(x, newdata = NULL, argvals = NULL, covariates = NULL, ...,
                                     data = NULL) {
  refuse_dots(...)
  require_newdata(newdata, argvals = argvals, covariates = covariates)
  fitted <- if (is.null(newdata)) {
    stats::fitted(x)
  } else {
    stats::predict(x, newdata, argvals, covariates)
  }
  table <- data.frame(.id = row_labels(cbind(fitted)), .fitted = unname(fitted))
  if (is.null(newdata)) table[c(".y", ".resid")] <- list(x$y, stats::residuals(x))
  with_data(table, data, chosen_input(x, newdata, argvals))
}

regression_figure <- function(x) {
  do.call(new_figure, c(band_layers(cbind(x$band, curve = ""), ""), ylab = "Coefficient"))
}

#' @export
plot.fnpca_regression <- function(x, ...) draw_figure(regression_figure(x), x, ...)

#' @exportS3Method ggplot2::autoplot
autoplot.fnpca_regression <- function(object, ...) {
  refuse_dots(...)
  as_ggplot(regression_figure(object))
}
