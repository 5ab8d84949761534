#' Bootstrap intervals and bands for a linear fit
#'
#' Resamples whole curves, and aligns each resample's components with the fit's in order and sign.
#'
#' @param object A result of [fpca()].
#' @param n_resamples By default 1000, or 200 for sparse data, where each one is a new fit.
#' @param level The confidence level.
#' @param at The times of the bands; by default the training times.
#' @param seed The same seed gives the same result. `NULL` draws one from R's generator.
#' @param data,argvals The training curves, needed only for a model from [read_model()].
#' @return A list with `print` and `plot` methods. `table` has intervals for the eigenvalues and
#'   shares of variance. `mean` and `harmonics` are pointwise bands, and `mean_simultaneous` and
#'   `harmonics_simultaneous` cover the whole curve. Each band is a list of `estimate`, `lower` and
#'   `upper`, with one row for each time in `t` and one column a function.
#' @examples
#' b <- bootstrap_fpca(fpca(growth$hgtf, argvals = growth$age), n_resamples = 200)
#' b
#' plot(b)
#' @export
bootstrap_fpca <- function(object, n_resamples = NULL, level = 0.95, at = NULL, seed = 0,
                           data = NULL, argvals = NULL) {
  if (!is_pca_fd(object) || !inherits(object, "fnpca")) {
    fnpca_error(
      "The bootstrap is for eigenvalues and harmonics, so it needs a result of fpca(). ",
      "For a nonlinear fit, see prediction_bands()."
    )
  }
  input <- chosen_input(object, data, argvals)
  with_core({
    model <- as_model(object)
    result <- core()$bootstrap(
      model, core_data(input, model), as_setting(n_resamples), level, core_times(at), as_seed(seed)
    )
    functions <- colnames(object$harmonics$coefs)
    structure(
      list(
        table = as_frame(result$table()), t = model_times(model, result$t), level = level,
        mean = as_band(result$mean, "mean"),
        mean_simultaneous = as_band(result$mean_simultaneous, "mean"),
        harmonics = as_band(result$harmonics, functions),
        harmonics_simultaneous = as_band(result$harmonics_simultaneous, functions),
        n_resamples = as_r(result$n_resamples), variables = object$meanfd$fdnames[[3]]
      ),
      class = "fnpca_bootstrap"
    )
  })
}

# Times x functions (x variables). A mean has no axis of functions in Python.
as_band <- function(interval, names) {
  parts <- c(estimate = "estimate", lower = "lower", upper = "upper")
  lapply(parts, function(part) {
    values <- as_r(reticulate::py_get_attr(interval, part))
    if (identical(names, "mean")) dim(values) <- c(1, dim(values))
    values <- swap_curve_axis(values)
    colnames(values) <- names
    values
  })
}

#' @export
print.fnpca_bootstrap <- function(x, digits = 3, ...) {
  cat(sprintf("%g%% intervals from %d resamples\n\n", 100 * x$level, x$n_resamples))
  table <- x$table
  numbers <- c("estimate", "lower", "upper")
  table[numbers] <- lapply(table[numbers], formatC, digits = digits, format = "fg")
  print(table, row.names = FALSE)
  invisible(x)
}

# `bands` go from the widest to the narrowest.
draw_bands <- function(t, bands, k, variable, user, ...) {
  part <- function(band, name) as_cube(band[[name]])[, k, variable]
  in_order <- order(t)
  outline <- function(band) c(part(band, "lower")[in_order], rev(part(band, "upper")[in_order]))
  estimate <- part(bands[[1]], "estimate")
  limits <- range(outline(bands[[1]]), list(...)$ylim, na.rm = TRUE)
  arguments <- utils::modifyList(list(...), list(ylim = limits))
  do.call(draw, c(list(plot, user, x = t, y = estimate, type = "n", xlab = "Time"), arguments))
  fills <- utils::tail(ink[c("wide_band", "band")], length(bands))
  there_and_back <- c(t[in_order], rev(t[in_order]))
  for (i in seq_along(bands)) {
    graphics::polygon(there_and_back, outline(bands[[i]]), col = fills[i], border = NA)
  }
  graphics::lines(t[in_order], estimate[in_order], col = ink[["main"]], lwd = 2)
}

#' @export
plot.fnpca_bootstrap <- function(x, ...) {
  titles <- c("Mean", colnames(x$harmonics$estimate))
  each_panel(seq_along(titles), length(x$variables), function(k, variable) {
    bands <- x[paste0(if (k == 1) "mean" else "harmonics", c("_simultaneous", ""))]
    label <- if (k == 1 || length(x$variables) > 1) x$variables[variable] else "Harmonic"
    draw_bands(x$t, bands, max(k - 1, 1), variable, list(...), main = titles[k], ylab = label)
    if (k > 1) {
      graphics::abline(h = 0, lty = 3)
    } else if (variable == 1) {
      labels <- c("pointwise", "whole curve")
      graphics::legend("topleft", labels, fill = ink[c("band", "wide_band")], bty = "n", cex = 0.7)
    }
  })
  invisible(x)
}

#' Prediction bands for reconstructed and completed curves
#'
#' Pointwise bands for a new measurement of each curve, calibrated on curves that the fit did not
#' see.
#'
#' @inheritParams predict.fnpca
#' @inheritParams bootstrap_fpca
#' @param object A result of [fpca()] or [nfpca()].
#' @param level The share of new measurements that the bands should cover.
#' @param calibration Curves that the fit never saw, in the form of the training data. By default
#'   the model is refitted on five folds of its training curves.
#' @return A list of `t`, `level`, and `estimate`, `lower` and `upper`, each with one row a time
#'   and one column a curve. Its `plot` method takes `curves`: positions or names.
#' @examples
#' p <- fpca(growth$hgtf, nharm = 3, argvals = growth$age)
#' visits <- data.frame(id = "Ada", t = c(2, 5, 9), y = c(88, 111, 136))
#' bands <- prediction_bands(p, visits)
#' plot(bands, xlab = "Age", ylab = "Height (cm)")
#' @export
prediction_bands <- function(object, newdata = NULL, argvals = NULL, at = NULL, level = 0.9,
                             calibration = NULL) {
  input <- chosen_input(object, newdata, argvals)
  with_core({
    model <- as_model(object)
    data <- core_data(input, model)
    bands <- model$prediction_bands(
      data, core_times(at), level, calibration_data(object, model, calibration)
    )
    if (!is.data.frame(input$x) && !inherits(input$x, "fd")) {
      input$argvals <- matrix_times(input, model)
    }
    structure(
      c(
        list(t = model_times(model, bands$t), level = level),
        as_band(bands, curve_names(data$ids)),
        list(input = input, variables = flat(as_r(model$variables_)))
      ),
      class = "fnpca_bands"
    )
  })
}

calibration_data <- function(object, model, calibration) {
  if (!is.null(calibration)) core_data(chosen_input(object, calibration, NULL), model)
}

#' @export
print.fnpca_bands <- function(x, ...) {
  cat(sprintf(
    "%g%% prediction bands for %d curve(s) at %d times: see $estimate, $lower and $upper\n",
    100 * x$level, ncol(x$estimate), length(x$t)
  ))
  invisible(x)
}

#' @export
plot.fnpca_bands <- function(x, curves = NULL, ...) {
  labels <- colnames(x$estimate)
  if (is.null(labels)) labels <- as.character(seq_len(ncol(x$estimate)))
  each_panel(chosen_curves(labels, curves), dim(as_cube(x$estimate))[3], function(curve, variable) {
    seen <- measurements(x$input, NULL, curve)
    draw_bands(
      x$t, list(x), curve, variable, list(...),
      main = labels[curve], ylim = seen$values[, variable],
      ylab = if (is.null(x$variables)) "values" else x$variables[variable]
    )
    draw_measurements(seen, variable)
  })
  invisible(x)
}

#' Outlying curves
#'
#' Flags curves whose scores are far from the others', and curves that the model reconstructs
#' badly.
#'
#' @inheritParams prediction_bands
#' @param false_alarm_rate The share of ordinary curves that may be flagged.
#' @return A data frame with a `plot` method and one row a curve: its `id`, `score_distance` and
#'   `residual`, their p-values, and the flags `by_score`, `by_residual` and `outlier`.
#' @examples
#' heights <- growth$hgtf
#' heights[15:20, "girl05"] <- heights[15:20, "girl05"] + 20
#' found <- outliers(fpca(heights, nharm = 3, argvals = growth$age))
#' subset(found, outlier)
#' plot(found)
#' @export
outliers <- function(object, newdata = NULL, argvals = NULL, false_alarm_rate = 0.01,
                     calibration = NULL) {
  input <- chosen_input(object, newdata, argvals)
  with_core({
    model <- as_model(object)
    data <- core_data(input, model)
    table <- model$outliers(data, false_alarm_rate, calibration_data(object, model, calibration))
    result <- as_frame(table)
    ids <- curve_names(data$ids)
    structure(
      cbind(id = if (is.null(ids)) row.names(result) else ids, result),
      cutoffs = flat(as_r(table$attrs)[c("score_cutoff", "residual_cutoff")]),
      class = c("fnpca_outliers", "data.frame")
    )
  })
}

#' @export
plot.fnpca_outliers <- function(x, ...) {
  cutoffs <- attr(x, "cutoffs")
  reach <- function(values) c(0, 1.1 * max(values[is.finite(values)]))
  draw(
    plot, list(...),
    x = x$score_distance, y = x$residual, pch = 16, col = ink[ifelse(x$outlier, "other", "main")],
    xlim = reach(c(x$score_distance, cutoffs[1])), ylim = reach(c(x$residual, cutoffs[2])),
    xlab = "Score distance", ylab = "Residual"
  )
  graphics::abline(v = cutoffs[1], h = cutoffs[2], lty = 2)
  if (any(x$outlier)) {
    flagged <- x[x$outlier, ]
    graphics::text(flagged$score_distance, flagged$residual, flagged$id, pos = 3, cex = 0.7)
  }
  invisible(x)
}
