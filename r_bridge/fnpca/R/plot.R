#' Plot a fit
#'
#' @param x A result of [fpca()] or [nfpca()].
#' @param which What to draw:
#'   * `NULL`: [fda::plot.pca.fd()] for a linear fit, and the modes for a nonlinear one.
#'   * `"modes"`: curves along each score, from its 5th percentile to its 95th.
#'   * `"scores"`: two scores against each other, with the outer curves' names.
#'   * `"variance"`: the variance of each score.
#'   * `"fit"`: reconstructions over the data.
#'   * `"loss"`: the course of a network's training.
#' @param components The scores to show; by default all modes, or the first two scores.
#' @param curves For `"fit"`, the positions or names of the curves.
#' @param ... Passed on to the plotting function, such as `xlab` and `ylab`.
#' @return `x`, invisibly.
#' @examples
#' p <- fpca(growth$hgtf, argvals = growth$age)
#' plot(p, "modes", xlab = "Age", ylab = "Height (cm)")
#' plot(p, "scores")
#' plot(p, "fit", curves = c("girl03", "girl08"))
#' @export
plot.fnpca <- function(x, which = NULL, ..., components = NULL, curves = NULL) {
  scores <- training_scores(x)
  if (is.null(which) && is_pca_fd(x)) {
    fda::plot.pca.fd(x, ...)
    return(invisible(x))
  }
  switch(match.arg(which, c("modes", "scores", "variance", "fit", "loss")),
    modes = plot_modes(x, if (is.null(components)) seq_len(ncol(scores)) else components, ...),
    scores = plot_scores(scores, if (is.null(components)) 1:2 else components, ...),
    variance = draw(
      graphics::barplot, list(...),
      height = tidy.fnpca(x)$std.dev^2, names.arg = colnames(scores), ylab = "Variance of the score"
    ),
    fit = plot_fit(x, chosen_curves(row_labels(scores), curves), ...),
    loss = {
      if (!length(x[["loss"]])) fnpca_error("This fit trained no network, so it has no loss.")
      draw(plot, list(...), x = x$loss, type = "l", log = "y", xlab = "Step", ylab = "Loss")
    }
  )
  invisible(x)
}

ink <- c(main = "#1f5fa8", other = "#c8502b", band = "#c6d9f0", wide_band = "#e8eff9")

# Calls `f` with our defaults, over which the user's arguments win.
draw <- function(f, user, ...) do.call(f, c(list(...)[setdiff(...names(), names(user))], user))

grid_over <- function(curves) {
  seq(curves$basis$rangeval[1], curves$basis$rangeval[2], length.out = 201)
}

as_cube <- function(x) array(x, c(NROW(x), NCOL(x), length(x) / NROW(x) / NCOL(x)))

# Draws a panel for each item and variable. A layout that the user has set is respected.
each_panel <- function(items, n_variables, panel) {
  count <- length(items) * n_variables
  if (count > 1 && prod(graphics::par("mfrow")) == 1) {
    across <- if (n_variables > 1) n_variables else ceiling(sqrt(count))
    old <- graphics::par(mfrow = pmin(c(ceiling(count / across), across), 4), mar = c(4, 4, 2.5, 1))
    on.exit(graphics::par(old))
  }
  for (item in items) for (variable in seq_len(n_variables)) panel(item, variable)
}

chosen_curves <- function(labels, curves) {
  if (is.null(curves)) curves <- seq_len(min(4, length(labels)))
  positions <- match(curves, if (is.character(curves)) labels else seq_along(labels))
  if (anyNA(positions)) fnpca_error("There is no curve ", curves[is.na(positions)][1], ".")
  positions
}

# Two standard deviations can lie past the last curve, where a network only extrapolates.
percentiles <- c(5, 25, 50, 75, 95)

plot_modes <- function(object, components, ...) {
  all_modes <- lapply(components, modes, object = object, percentiles = percentiles)
  variables <- all_modes[[1]]$fdnames[[3]]
  t <- grid_over(all_modes[[1]])
  colours <- c(ink[["main"]], ink[["main"]], "black", ink[["other"]], ink[["other"]])
  dashes <- c(1, 2, 1, 2, 1)
  each_panel(seq_along(components), length(variables), function(k, variable) {
    values <- as_cube(fda::eval.fd(t, all_modes[[k]]))[, , variable]
    draw(
      graphics::matplot, list(...),
      x = if (object$dated) .Date(t) else t, y = values, type = "l", lty = dashes, lwd = 1.5,
      col = colours, xlab = "Time", ylab = variables[variable], main = paste("Score", components[k])
    )
    if (k == 1 && variable == 1) {
      labels <- paste0(rev(percentiles), "%")
      graphics::legend("topleft", labels, col = rev(colours), lty = dashes, bty = "n", cex = 0.7)
    }
  })
}

plot_scores <- function(scores, components, ...) {
  labels <- rownames(scores)
  if (ncol(scores) == 1) {
    scores <- cbind(Curve = seq_len(nrow(scores)), scores)
  }
  if (length(components) != 2 || !all(components %in% seq_len(ncol(scores)))) {
    fnpca_error("components must be two of 1 to ", ncol(scores), ".")
  }
  pair <- scores[, components]
  draw(
    plot, list(...),
    x = pair, pch = 16, col = ink[["main"]], xlim = grDevices::extendrange(pair[, 1], f = 0.06),
    ylim = grDevices::extendrange(pair[, 2], f = 0.04)
  )
  if (length(labels)) label_points(pair, labels)
}

# From the outermost point inwards, leaving out any label that would cover another.
label_points <- function(xy, labels, size = 0.65) {
  widths <- graphics::strwidth(labels, cex = size)
  height <- 1.2 * graphics::strheight("X", cex = size)
  shown <- integer()
  for (i in utils::head(order(-rowSums(scale(xy)^2)), 60)) {
    clashes <- abs(xy[shown, 1] - xy[i, 1]) < (widths[shown] + widths[i]) / 2 &
      abs(xy[shown, 2] - xy[i, 2]) < height
    if (!any(clashes)) shown <- c(shown, i)
  }
  graphics::text(xy[shown, 1], xy[shown, 2], labels[shown], pos = 3, offset = 0.3, cex = size)
}

# One curve's measurements: its times, and a matrix of times x variables.
measurements <- function(input, model, curve) {
  x <- input$x
  if (is.data.frame(x)) {
    table <- long_table(input)
    rows <- table$id == unique(table$id)[curve]
    return(list(t = as_days(table$t[rows]), values = table$values[rows, , drop = FALSE]))
  }
  t <- if (inherits(x, "fd")) grid_over(x) else as_days(matrix_times(input, model))
  values <- if (inherits(x, "fd")) fda::eval.fd(t, x[curve]) else as_cube(x)[, curve, ]
  list(t = t, values = matrix(values, length(t)))
}

draw_measurements <- function(seen, variable) {
  size <- min(1, 6 / sqrt(length(seen$t)))
  graphics::points(seen$t, seen$values[, variable], pch = 16, cex = size)
}

plot_fit <- function(object, curves, ...) {
  input <- chosen_input(object, NULL, NULL)
  model <- with_core(as_model(object))
  scores <- training_scores(object)
  fit <- with_core(scores_fd(model, scores[curves, , drop = FALSE]))
  t <- grid_over(fit)
  values <- as_cube(fda::eval.fd(t, fit))
  each_panel(seq_along(curves), dim(values)[3], function(k, variable) {
    seen <- measurements(input, model, curves[k])
    draw(
      plot, list(...),
      x = if (object$dated) .Date(t) else t, y = values[, k, variable], type = "n", xlab = "Time",
      ylim = range(values[, k, variable], seen$values[, variable], na.rm = TRUE),
      ylab = fit$fdnames[[3]][variable], main = row_labels(scores)[curves[k]]
    )
    draw_measurements(seen, variable)
    graphics::lines(t, values[, k, variable], col = ink[["main"]], lwd = 2)
  })
}
