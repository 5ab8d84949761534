# A figure as a ggplot, whose layers hold its data frames.

columns_as_aes <- function(...) do.call(ggplot2::aes, lapply(list(...), as.name))

ggplot_layer <- function(rows, kind, figure) {
  rows$panel <- factor(rows$panel, figure$panels)
  rows$group <- interaction(rows$group, factor(rows$key, unique(rows$key)), drop = TRUE)
  mapped <- function(...) columns_as_aes(x = "x", group = "group", ...)
  switch(kind,
    bands = ggplot2::geom_ribbon(mapped(ymin = "lower", ymax = "upper", fill = "key"), rows),
    bars = ggplot2::geom_col(mapped(y = "y", fill = "key"), rows),
    lines = ggplot2::geom_line(
      mapped(y = "y", colour = "key", linetype = "key", linewidth = "key"), rows,
      na.rm = TRUE
    ),
    points = list(
      ggplot2::geom_point(
        mapped(y = "y", colour = "key", shape = "key", size = "key"), rows,
        na.rm = TRUE
      ),
      if (!is.null(rows$label)) {
        ggplot2::geom_text(
          mapped(y = "y", label = "label"), rows,
          size = 2.5, vjust = -0.7, check_overlap = TRUE, na.rm = TRUE
        )
      }
    )
  )
}

as_ggplot <- function(figure) {
  styles <- figure$styles
  has <- function(...) any(c(...) %in% names(figure$layers))
  scale <- function(aesthetic, values) {
    ggplot2::scale_discrete_manual(
      aesthetic,
      name = NULL, values = stats::setNames(values, styles$key), limits = styles$key,
      breaks = styles$key[styles$listed], guide = if (any(styles$listed)) "legend" else "none"
    )
  }
  ggplot2::ggplot() + list(
    unname(Map(ggplot_layer, figure$layers, names(figure$layers), list(figure))),
    if (has("lines", "points")) scale("colour", styles$colour),
    if (has("bands", "bars")) scale("fill", styles$colour),
    if (has("lines")) list(scale("linetype", styles$lty), scale("linewidth", 0.6 * styles$size)),
    if (has("points")) list(scale("shape", styles$pch), scale("size", 1.5 * styles$size)),
    if (any(nzchar(figure$panels))) ggplot2::facet_wrap("panel", scales = "free_y"),
    if (!is.null(figure$breaks)) ggplot2::scale_x_continuous(breaks = figure$breaks),
    if (!is.null(figure$y_from)) ggplot2::expand_limits(y = figure$y_from),
    if (figure$log == "y") ggplot2::scale_y_log10(),
    ggplot2::labs(x = figure$xlab, y = if (length(figure$ylab) == 1) figure$ylab),
    ggplot2::theme(legend.position = "bottom")
  )
}
