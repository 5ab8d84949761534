#' Outlying curves
#'
#' Flags curves whose scores are far from the others', and curves that the model reconstructs
#' badly.
#'
#' @inheritParams prediction_bands
#' @param false_alarm_rate The share of ordinary curves that may be flagged.
#' @return A data frame with `plot` and `autoplot` methods and one row a curve: its
#'   `id`, `score_distance` and
#'   `residual`, their p-values, and the flags `by_score`, `by_residual` and `outlier`.
#'   `set_aside` counts a curve's gross values, which also make it an outlier.
#' @examples
#' heights <- growth$hgtf
#' heights[15:20, "girl05"] <- heights[15:20, "girl05"] + 20
#' found <- outliers(fpca(heights, nharm = 3, argvals = growth$age))
#' subset(found, outlier)
#' plot(found)
#' @export
outliers <- function(object, newdata = NULL, argvals = NULL, false_alarm_rate = 0.01,
                     calibration = NULL, subjects = NULL, visits = NULL) {
  with_fit(object, chosen_input(object, newdata, argvals, subjects, visits), function(model, data) {
    table <- model$outliers(data, false_alarm_rate, calibration_data(object, model, calibration))
    structure(
      cbind(id = id_names(data$ids), as_frame(table)),
      cutoffs = flat(as_r(table$attrs)[c("score_cutoff", "residual_cutoff")]),
      class = c("fnpca_outliers", "data.frame")
    )
  })
}

outliers_figure <- function(x) {
  cutoffs <- attr(x, "cutoffs")
  points <- layer(
    x$score_distance, x$residual, ifelse(x$outlier, "outlier", "ordinary"),
    label = ifelse(x$outlier, x$id, NA_character_), item = seq_len(nrow(x)), id = x$id
  )
  points <- points[is.finite(points$x + points$y), ]
  reach <- function(...) range(0, ..., finite = TRUE)
  lines <- rbind(
    layer(cutoffs[1], reach(points$y, cutoffs[2]), "cutoff", group = "score"),
    layer(reach(points$x, cutoffs[1]), cutoffs[2], "cutoff", group = "residual")
  )
  new_figure(
    rbind(unlisted(c("ordinary", "outlier"), hues(2)), unlisted("cutoff", ink["faint"], "dashed")),
    lines[is.finite(lines$x + lines$y), ], points,
    xlab = "Score distance", ylab = "Residual", y_from = 0, main = "points"
  )
}

#' @export
plot.fnpca_outliers <- function(x, ...) draw_figure(outliers_figure(x), x, ...)

#' @exportS3Method ggplot2::autoplot
autoplot.fnpca_outliers <- function(object, ...) {
  refuse_dots(...)
  as_ggplot(outliers_figure(object))
}
