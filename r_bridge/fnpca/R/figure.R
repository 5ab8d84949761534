# A figure is plain data, so that plot() and autoplot() show the same thing.

ink <- c(
  main = "#1f5fa8", other = "#c8502b", band = "#b0c9ea", wide_band = "#d6e3f5", faint = "#7f7f7f"
)

hues <- function(count) {
  known <- c(ink[c("main", "other")], "#2a8a57", "#8a5fb0", "#b08a1f")
  if (count > length(known)) grDevices::hcl.colors(count, "Dark 3") else unname(known[1:count])
}

# How the things with one key look. Only keys that are `listed` go into the legend.
style <- function(key, colour, lty = "solid", pch = 16, size = 1, listed = TRUE) {
  data.frame(key, colour = unname(colour), lty, pch, size, listed)
}

unlisted <- function(key, colour, ...) style(key, colour, ..., listed = FALSE)

# Rows of one group and key make one line or band. A band has `lower` and `upper` too.
layer <- function(x, y, key, panel = "", group = "", ...) {
  data.frame(panel, x, y = c(y), key, group = as.character(group), ..., row.names = NULL)
}

# From a `long_frame`, with a panel for each title and variable.
curve_layer <- function(table, key, title = "", y = table$value, ...) {
  several <- length(unique(table$variable)) > 1
  panel <- if (several) sub("^: ", "", paste0(title, ": ", table$variable)) else title
  layer(table$t, y, key, panel, table$curve, ...)
}

band_layer <- function(table, key, title, lower = table$lower, upper = table$upper) {
  curve_layer(table, key, title, table$estimate, lower = lower, upper = upper)
}

value_label <- function(table) {
  if (length(unique(table$variable)) > 1) "Value" else table$variable[1]
}

# `ylab` may name panels that have another label than its first entry. Points may have a `label`.
# A user's `col` and the like go to the `main` layer.
new_figure <- function(styles, lines = NULL, points = NULL, bands = NULL, bars = NULL,
                       xlab = "Time", ylab = "Value", breaks = NULL, y_from = NULL, log = "",
                       main = "lines") {
  layers <- list(bands = bands, bars = bars, lines = lines, points = points)
  layers <- Filter(NROW, layers)
  keys <- flat(lapply(layers, `[[`, "key"))
  list(
    layers = layers, styles = styles[styles$key %in% keys, ], xlab = xlab, ylab = ylab,
    panels = unique(c(lines$panel, points$panel, bars$panel)), breaks = breaks, y_from = y_from,
    log = log, main = main
  )
}

# Calls `f` with our defaults, over which the user's arguments win.
draw <- function(f, user, ...) do.call(f, c(list(...)[setdiff(...names(), names(user))], user))

# What base graphics takes, and the function `f` that passes the rest on to it.
graphical_arguments <- function(f = graphics::plot.default) {
  own <- c(names(formals(f)), names(formals(graphics::plot.default)))
  setdiff(c(own, "col", "lty", "lwd", "pch", "cex", names(graphics::par())), c("x", "y"))
}

# A layout that the user has set is respected. Returns `result`, as plot methods do.
draw_figure <- function(figure, result, ...) {
  own <- names(formals(sys.function(sys.parent())))
  refuse_dots(..., .allowed = setdiff(graphical_arguments(), "type"), .own = own)
  count <- length(figure$panels)
  if ("col" %in% ...names()) figure$styles$listed <- FALSE
  owns_page <- count > 1 && prod(graphics::par("mfrow")) == 1
  if (owns_page) {
    across <- if (count <= 3) count else ceiling(sqrt(count))
    old <- graphics::par(
      mfrow = pmin(c(ceiling(count / across), across), 4), mar = c(4, 4, 2, 1),
      oma = c(2.2 * any(figure$styles$listed), 0, 0, 0)
    )
    on.exit(graphics::par(old))
  }
  for (panel in figure$panels) {
    draw_panel(figure, panel, list(...))
    if (panel == figure$panels[1]) draw_legend(figure, owns_page)
  }
  invisible(result)
}

draw_panel <- function(figure, panel, user) {
  layers <- lapply(figure$layers, function(rows) rows[rows$panel == panel, ])
  x <- do.call(c, unname(lapply(layers, `[[`, "x")))
  y <- c(figure$y_from, flat(lapply(layers, function(rows) c(rows$y, rows$lower, rows$upper))))
  room <- c(x = 0.5 * !is.null(layers$bars), y = 0)
  if (!is.null(layers$points$label)) room <- 0.05 * c(x = diff(range(x)), y = diff(range(y)))
  draw(
    plot, user,
    x = range(x, finite = TRUE) + c(-1, 1) * room[["x"]], type = "n", log = figure$log,
    y = range(if (all(is.na(y))) 0 else y, finite = TRUE) + c(0, room[["y"]]),
    xlab = figure$xlab, ylab = c(figure$ylab[names(figure$ylab) == panel], figure$ylab)[[1]],
    main = panel, xaxt = if (is.null(figure$breaks)) "s" else "n"
  )
  if (!is.null(figure$breaks)) graphics::axis(1, figure$breaks, names(figure$breaks) %||% TRUE)
  for (kind in names(layers)) {
    rows <- with_looks(layers[[kind]], figure$styles, if (kind == figure$main) user)
    for (part in split(rows, list(rows$group, factor(rows$key, unique(rows$key))), drop = TRUE)) {
      draw_part(kind, part[order(part$x), ])
    }
  }
  if (!is.null(layers$points$label)) draw_labels(layers$points)
}

# Base graphics' parameters for each row. A user's go by the names of curves or keys, if they have
# any of those, and else are recycled over the points or the lines.
with_looks <- function(rows, styles, user) {
  styles <- styles[match(rows$key, styles$key), ]
  looks <- list(
    col = styles$colour, lty = styles$lty, lwd = 1.5 * styles$size, pch = styles$pch,
    cex = styles$size
  )
  item <- rows[["item"]] %||% match(rows$group, unique(rows$group))
  for (name in intersect(names(looks), names(user))) {
    given <- user[[name]]
    labels <- list(rows[["id"]], trimws(rows$group), trimws(rows$key))
    # Names that repeat were left by a look-up, as in colours[group].
    names <- if (!anyDuplicated(names(given))) names(given)
    labels <- Find(function(labels) count_shared(labels, names) > 0, labels)
    at <- (item - 1) %% length(given) + 1
    if (!is.null(labels)) at <- match_names(labels, names)
    looks[[name]] <- if (anyNA(at)) ifelse(is.na(at), looks[[name]], given[at]) else given[at]
  }
  rows[names(looks)] <- looks
  rows
}

draw_part <- function(kind, part) {
  x <- part$x
  col <- part$col
  switch(kind,
    bands = graphics::polygon(c(x, rev(x)), c(part$lower, rev(part$upper)), col = col, lty = 0),
    bars = graphics::rect(x - 0.4, 0, x + 0.4, part$y, col = col, border = NA),
    lines = graphics::lines(x, part$y, col = col, lty = part$lty[1], lwd = part$lwd),
    points = graphics::points(x, part$y, col = col, pch = part$pch, cex = part$cex)
  )
}

# In the order of the rows, leaving out any label that would cover another.
draw_labels <- function(points, size = 0.65) {
  points <- points[!is.na(points$label), ]
  widths <- graphics::strwidth(points$label, cex = size)
  height <- 1.2 * graphics::strheight("X", cex = size)
  shown <- integer()
  for (i in seq_len(nrow(points))) {
    clashes <- abs(points$x[shown] - points$x[i]) < (widths[shown] + widths[i]) / 2 &
      abs(points$y[shown] - points$y[i]) < height
    if (!any(clashes)) shown <- c(shown, i)
  }
  points <- points[shown, ]
  if (length(shown)) graphics::text(points$x, points$y, points$label, cex = size, adj = c(0.5, -1))
}

# In a margin, where it covers no curve: below the page's panels, or else above this one.
draw_legend <- function(figure, owns_page) {
  styles <- figure$styles[figure$styles$listed, ]
  if (!nrow(styles)) {
    return()
  }
  is_in <- function(...) styles$key %in% flat(lapply(figure$layers[c(...)], `[[`, "key"))
  is_area <- is_in("bands", "bars")
  space <- if (owns_page) "ndc" else "npc"
  graphics::legend(
    graphics::grconvertX(0.5, space), graphics::grconvertY(if (owns_page) 0 else 0.99, space),
    paste0(styles$key, "  "),
    col = styles$colour, lty = ifelse(is_in("lines"), styles$lty, "blank"), lwd = 1.5,
    pch = ifelse(is_area, 15, ifelse(is_in("points"), styles$pch, NA)), pt.cex = 1 + is_area,
    horiz = TRUE, xjust = 0.5, yjust = 0, bty = "n", xpd = NA,
    cex = if (owns_page) 0.75 / graphics::par("cex") else 0.75
  )
}
