#' Read curves from a file, and prepare them
#'
#' `read_curves()` reads a text table, an xlsx workbook or a Parquet file, wide or long. Most files
#' need no option. Where one can be read in several ways, the error gives the options for each.
#' `cut_series()` cuts a timestamped series into one curve a period, by the local clock.
#' `normalize_time()` maps each curve's own span to the interval from 0 to 1.
#'
#' @inheritParams fpca
#' @param path The file. Or a long data frame, which takes the options `id`, `t`, `value`,
#'   `variable` and `match_case`.
#' @param ... Options, in which a column is a name or a position:
#'   * `layout`: `"wide"`, `"long"`, or `"columns"` for one column a curve;
#'   * `id`, `t`, `value`: those columns; `variable`: the one that names what a row measures;
#'   * `ignore`: columns to leave out; `times`: those of a wide table's columns;
#'   * `header_row`, `rows` (the first and the last) and `sheet`: where the table is;
#'   * `na_values`: more codes for missing values;
#'   * `separator`, `decimal`, `encoding`, `day_first` and `match_case`: how it is spelt;
#'   * `period` and `start`: as for `cut_series()`.
#' @param visits The column or columns that tell apart a subject's curves. `FALSE` takes rows with
#'   the same id and time for replicates. The rows of a wide file that share an id are one subject's
#'   curves, with ids such as `"Ann/2"` or `"Ann#2"`.
#' @param rangeval The interval of a model of these curves; by default the range of the times.
#' @param times A `POSIXct` or `Date` for each value.
#' @param values A vector, or a data frame with a column for each variable.
#' @param period Such as `"12h"` or `"1D"`, in which times count in hours; or `"1W"`, `"1M"` or
#'   `"1Y"`, in which they count in days from 0.
#' @param start The hour at which a day starts, such as `"04:00"`. That day runs from 4 to 28.
#' @param x Measurements, in any form that [fpca()] takes.
#' @return A long data frame that every function here takes as it is. Its columns are `id`,
#'   `subject` and `visit` if there are any, `t`, and `y` or one for each variable. Then come the
#'   table's other columns that have one value a curve, so `groups`, `y` and `covariates` can name
#'   them. It has `print`, `summary`, `plot`, `autoplot`, `tidy` and `glance` methods. After
#'   `normalize_time()`, the column `duration` holds the spans.
#' @examples
#' path <- tempfile(fileext = ".csv")
#' write.csv(t(growth$hgtf), path)
#' heights <- read_curves(path)
#' heights
#' fpca(heights)
#'
#' hours <- as.POSIXct("2024-03-01", tz = "Europe/Paris") + 3600 * 0:239
#' plot(cut_series(hours, sin(0:239 / 3.8), "1D"))
#' @export
read_curves <- function(path, ..., visits = NULL, rangeval = NULL) {
  reader <- if (is.data.frame(path)) core()$Observations$from_long else core()$read_curves
  refuse_dots(..., .allowed = core_arguments(reader)[-1])
  options <- list(...)
  if (!is.null(visits)) refuse_unused("with visits", `repeat` = options[["repeat"]])
  if (!is.null(rangeval)) refuse_unused("with rangeval", domain = options[["domain"]])
  options[["repeat"]] <- visits %||% options[["repeat"]]
  options$domain <- core_times(rangeval, list(kind = "Date")) %||% options[["domain"]]
  if (!is.data.frame(path)) {
    require_extras(c("chardet", "openpyxl", if (grepl("\\.parquet$", path)) "pyarrow"))
  }
  with_core(terms = file_terms, {
    data <- if (is.data.frame(path)) {
      frame <- core_frame(lapply(plain_columns(path), table_column))
      do.call(reader, c(list(frame), lapply(options, as_setting)))
    } else {
      call_core("read_curves", path.expand(path), settings = options)
    }
    curve_table(data, !is.null(options$domain), if (is.data.frame(path)) path)
  })
}

# Whole numbers stay whole, since they may be labels.
table_column <- function(x) {
  if (inherits(x, "integer64")) {
    core_column(as_text(x))
  } else if (inherits(x, c("Date", "POSIXt"))) {
    core_times(x, list(kind = "Date"))
  } else if (is.numeric(x) && all(is.finite(x) & x == round(x) & abs(x) < 2^53)) {
    python_module("numpy")$asarray(as.array(as.double(x)), "int64")
  } else {
    core_column(x)
  }
}

#' @rdname read_curves
#' @export
cut_series <- function(times, values, period = "1D", start = NULL) {
  rows <- if (is.null(dim(values))) names(values) else given_row_names(values)
  times <- times_of_rows(times, rows, "times")
  if (!inherits(times, c("POSIXt", "Date")) || length(times) != NROW(values)) {
    fnpca_error("times must be a POSIXct or a Date, with one entry for each value.")
  }
  with_core(terms = file_terms, {
    # The wall clock of the times' own zone, which only R is sure to know.
    local <- python_module("pandas")$to_datetime(as.list(format(times, "%Y-%m-%d %H:%M:%OS3")))
    columns <- if (is.null(dim(values))) list(y = values) else as.data.frame(values)
    frame <- core_frame(lapply(columns, core_column))$set_index(local)
    curve_table(core()$Observations$from_series(frame, period, start = as_setting(start)))
  })
}

#' @rdname read_curves
#' @export
normalize_time <- function(x, argvals = NULL, columns = NULL, visits = NULL) {
  input <- training_input(x, argvals, columns, visits = visits, takes_subjects = FALSE)
  if (inherits(input$x, "fd")) fnpca_error("The curves of an fd all have one span already.")
  with_core(curve_table(core_data(input)$normalized(), source = if (is.data.frame(x)) x))
}

# A curve with no value keeps one row, so that it keeps its place and is named.
curve_table <- function(data, keeps_domain = FALSE, source = NULL) {
  count <- as_r(data$n_variables)
  names <- if (count == 1) "y" else attribute(data, "variables") %||% paste0("y", 1:count)
  names <- utils::tail(make.unique(c("id", "subject", "visit", "t", names)), count)
  points <- data$points()
  part <- function(name) as_r(reticulate::py_get_attr(points, name))
  ids <- id_names(data$ids)
  curve <- c(part("curve")) + 1
  empty <- setdiff(seq_along(ids), curve)
  rows <- c(seq_along(curve), rep(NA, length(empty)))[order(c(curve, empty))]
  curve <- sort(c(curve, empty))
  label <- function(labels) if (!is.null(as_r(labels))) id_names(labels)[curve]
  as_times <- if (as_r(data$dated)) dated_times(part("t")) else as.vector
  columns <- list(
    id = make.unique(ids)[curve], subject = label(data$subjects), visit = label(data$visits),
    duration = attribute(data, "durations")[curve], t = as_times(part("t"))[rows]
  )
  table <- data.frame(Filter(length, columns))
  table[names] <- as.data.frame(part("values")[rows, , drop = FALSE])
  known <- covariate_columns(data$covariates, source)
  # These repeat the columns that the table has made of them.
  is_repeated <- function(name) identical(as_text(known[[name]][curve]), table[[name]])
  known <- known[setdiff(names(known), Filter(is_repeated, intersect(names(known), names(table))))]
  # Fits read these two names as labels, which a column of visits is only beside the subjects.
  are_visits <- "subject" %in% names(table) && !anyNA(known[["visit"]])
  reserved <- unique(c("subject", if (!are_visits) "visit", names(table)))
  table[utils::tail(make.unique(c(reserved, names(known))), length(known))] <-
    lapply(known, `[`, curve)
  structure(
    table,
    columns = c("id", "t", names), rangeval = if (keeps_domain) as_times(flat(as_r(data$domain))),
    class = c("fnpca_curves", "data.frame")
  )
}

# One entry a curve. Those that came from the R data frame `source` keep their classes.
covariate_columns <- function(table, source) {
  names <- if (!inherits(table, "python.builtin.NoneType")) flat(as_r(table$columns$tolist()))
  lapply(stats::setNames(nm = names), function(name) {
    cells <- table$get(name)
    if (name %in% names(source)) {
      rows <- core_frame(list(cells = table_column(source[[name]])))$get("cells")
      return(source[[name]][match(cell_values(cells), cell_values(rows))])
    }
    cell_values(cells)
  })
}

cell_values <- function(cells) {
  kind <- as_r(cells$dtype$kind)
  is_missing <- as.vector(as_r(cells$isna()$to_numpy()))
  values <- if (kind == "M") {
    days <- as.vector(as_r(core("core.times")$as_times(cells$dropna())))
    dated_times(days)(days)[match(seq_along(is_missing), which(!is_missing))]
  } else if (kind %in% c("i", "u", "f")) {
    as.vector(as_r(cells$to_numpy("float64", na_value = NaN)))
  } else {
    id_names(cells$to_numpy("object"))
  }
  if (kind == "b") values <- values == "True"
  replace(values, is_missing, NA)
}

# The core counts dates and timestamps alike in days.
dated_times <- function(days) {
  if (all(days == round(days))) {
    function(t) .Date(as.vector(t))
  } else {
    function(t) .POSIXct(round(as.vector(t) * day, 3), "UTC")
  }
}

is_curve_table <- function(x) inherits(x, "fnpca_curves") && names_columns(attr(x, "columns"), x)

# Such a table says itself how it is to be read.
with_table_defaults <- function(input) {
  x <- input$x
  if (is_curve_table(x)) {
    column <- function(name) if (name %in% names(x)) name
    input$columns <- input$columns %||% attr(x, "columns")
    input$rangeval <- input$rangeval %||% attr(x, "rangeval")
    input$subjects <- input$subjects %||% column("subject")
    input$visits <- input$visits %||% column("visit") %||% FALSE
  }
  input
}

#' @export
`[.fnpca_curves` <- function(x, ...) {
  part <- NextMethod()
  if (is.data.frame(part)) {
    attr(part, "columns") <- attr(x, "columns")
    attr(part, "rangeval") <- attr(x, "rangeval")
    if (!is_curve_table(part)) class(part) <- "data.frame"
  }
  part
}

#' @export
tidy.fnpca_curves <- function(x, ...) {
  refuse_dots(...)
  structure(x, columns = NULL, rangeval = NULL, class = "data.frame")
}

#' @export
glance.fnpca_curves <- function(x, ...) {
  refuse_dots(...)
  t <- x$t[!is.na(x$t)]
  data.frame(
    nobs = length(unique(x$id)), n.subjects = length(unique(x[["subject"]] %||% x$id)),
    n.points = length(t), n.times = length(unique(t)), start = sort(t)[1], end = rev(sort(t))[1]
  )
}

curves_heading <- function(x) {
  counts <- glance.fnpca_curves(x)
  subjects <- if ("subject" %in% names(x)) paste(" of", counts$n.subjects, "subjects")
  paste0(
    counts$nobs, " curves", subjects,
    ", with ", counts$n.points, " points at ", counts$n.times, " times from ", format(counts$start),
    " to ", format(counts$end)
  )
}

#' @export
print.fnpca_curves <- function(x, n = 6, ...) {
  refuse_dots(..., .allowed = table_arguments)
  say(curves_heading(x))
  print(utils::head(tidy.fnpca_curves(x), n), ...)
  if (nrow(x) > n) say(paste("and", nrow(x) - n, "more rows"))
  invisible(x)
}

#' @export
summary.fnpca_curves <- function(object, ...) {
  refuse_dots(...)
  counts <- list("points a curve" = tapply(!is.na(object$t), object$id, sum))
  columns <- c(counts, as.list(object)[attr(object, "columns")[-(1:2)]])
  quantiles <- t(vapply(columns, stats::quantile, numeric(5), na.rm = TRUE))
  table <- data.frame(of = names(columns), quantiles, check.names = FALSE)
  new_summary(curves_heading(object), quantiles = table)
}

curves_figure <- function(x, most = 300) {
  ids <- unique(x$id)
  x <- x[x$id %in% ids[round(seq(1, length(ids), length.out = most))], ]
  table <- do.call(rbind, lapply(attr(x, "columns")[-(1:2)], function(variable) {
    stats::na.omit(data.frame(curve = x$id, variable, t = x$t, value = x[[variable]]))
  }))
  lines <- curve_layer(table, "curve")
  is_alone <- stats::ave(lines$y, lines$panel, lines$group, FUN = length) == 1
  styles <- unlisted("curve", grDevices::adjustcolor(ink["main"], 0.4), size = 0.6)
  new_figure(styles, lines, lines[is_alone, ], ylab = value_label(table))
}

#' @export
plot.fnpca_curves <- function(x, ...) draw_figure(curves_figure(x), x, ...)

#' @exportS3Method ggplot2::autoplot
autoplot.fnpca_curves <- function(object, ...) {
  refuse_dots(...)
  as_ggplot(curves_figure(object))
}
