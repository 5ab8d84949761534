# Settings, names and tables, between R and the core.

`%||%` <- function(x, otherwise) if (is.null(x)) otherwise else x

as_r <- function(x) reticulate::py_to_r(x)

# An attribute that only some models have, or NULL.
attribute <- function(x, name) if (reticulate::py_has_attr(x, name)) flat(as_r(x[[name]]))

# R writes 4 where Python needs an integer.
as_setting <- function(x) {
  if (inherits(x, c("basisfd", "Lfd"))) {
    return(to_core(x))
  }
  if (inherits(x, "penmat")) {
    return(core()$PenaltyMatrix(x$matrix))
  }
  if (is.atomic(x) && anyNA(x)) {
    fnpca_error("A setting cannot be NA.")
  }
  is_whole <- is.numeric(x) && all(x == round(x) & abs(x) <= .Machine$integer.max)
  if (is_whole) as.integer(x) else x
}

# Calls the core with the settings that are not NULL.
call_core <- function(name, ..., settings = list()) {
  do.call(core()[[name]], c(list(...), lapply(Filter(Negate(is.null), settings), as_setting)))
}

core_arguments <- function(f) {
  parameters <- python_module("inspect")$signature(f)$parameters
  flat(as_r(reticulate::import_builtins(convert = FALSE)$list(parameters)))
}

# NULL draws the seed from R's generator, which set.seed() governs.
as_seed <- function(seed) if (is.null(seed)) sample.int(1e9, 1) else as_setting(seed)

to_core <- function(x) core("core.records")$from_record(as_record(x))

as_fd <- function(curves, names = curve_names(curves$ids), missing = FALSE) {
  record <- as_r(core("core.records")$to_record(curves))
  record$ids <- names
  record$coefs <- record$coefs + ifelse(missing, NA, 0)
  structure(from_record(record), class = c(if (any(missing)) "fnpca_fd", "fd"))
}

# fda cannot plot an fd in which some curves are NA.
#' @export
plot.fnpca_fd <- function(x, ...) {
  refuse_dots(..., .allowed = graphical_arguments(fda::plot.fd))
  class(x) <- "fd"
  plot(x[which(!is.na(as_cube(x$coefs)[1, , 1]))], ...)
}

id_names <- function(ids) {
  if (as_r(ids$dtype$kind) == "f") {
    id_text(as.vector(as_r(ids)))
  } else {
    flat(as_r(core("data.labels")$as_names(ids)))
  }
}

# Curves that are only numbered, from 0 by Python or from 1 by us, have no names.
curve_names <- function(ids) {
  names <- id_names(ids)
  is_numbered <- as_r(ids$dtype$kind) == "i" && names[1] %in% 0:1 && all(diff(as_r(ids)) == 1)
  if (!is_numbered) names
}

# `times` are the columns that hold times on this clock.
as_frame <- function(table, clock = NULL, times = c("t", "start", "end")) {
  column <- function(name) {
    cells <- table$get(name)
    if (name %in% times) {
      on_clock(as_r(core("core.times")$as_times(cells)), clock)
    } else if (as_r(cells$dtype$kind) %in% c("b", "i", "u", "f")) {
      as.vector(as_r(cells$to_numpy()))
    } else {
      as.character(flat(as_r(cells$astype("str")$tolist())))
    }
  }
  names <- flat(as_r(table$columns$tolist()))
  data.frame(stats::setNames(lapply(names, column), names), check.names = FALSE)
}

renamed <- function(table, ...) {
  new <- c(...)
  names(table) <- ifelse(names(table) %in% names(new), new[names(table)], names(table))
  table
}

# A factor keeps the order of its levels, and a date is a number, as in lm().
core_column <- function(x, clock = clock_of(x)) {
  if (is.factor(x)) {
    codes <- ifelse(is.na(x), -1L, as.integer(x) - 1L)
    python_module("pandas")$Categorical$from_codes(as.array(codes), as.list(levels(x)))
  } else if (is.numeric(x) || is.logical(x)) {
    as.array(as_floats(as.double(x)))
  } else if (is_time(x)) {
    core_column(as_count(x, clock))
  } else {
    core_column(factor(as.character(x)))
  }
}

core_frame <- function(columns) python_module("pandas")$DataFrame(as.list(columns))

as_cube <- function(x) array(x, c(NROW(x), NCOL(x), length(x) / NROW(x) / NCOL(x)))

# Arrays of times x curves (x variables), as a long table with a column for each array.
long_frame <- function(arrays, t, curves, variables = NULL) {
  cube <- as_cube(arrays[[1]])
  variables <- variables %||% paste0("values", if (dim(cube)[3] > 1) seq_len(dim(cube)[3]))
  data.frame(
    curve = (curves %||% as.character(seq_len(ncol(cube))))[slice.index(cube, 2)],
    variable = variables[slice.index(cube, 3)], t = t[slice.index(cube, 1)], lapply(arrays, c)
  )
}

grid_over <- function(curves) {
  seq(curves$basis$rangeval[1], curves$basis$rangeval[2], length.out = 201)
}

fd_frame <- function(curves, clock, t = grid_over(curves)) {
  values <- list(value = fda::eval.fd(t, curves))
  long_frame(values, on_clock(t, clock), colnames(curves$coefs), curves$fdnames[[3]])
}

# Python's estimate, lower and upper, each as times x functions (x variables).
as_band <- function(interval, names, is_one = FALSE) {
  lapply(c(estimate = "estimate", lower = "lower", upper = "upper"), function(part) {
    values <- as_r(reticulate::py_get_attr(interval, part))
    if (is_one) dim(values) <- c(1, dim(values))
    values <- swap_curve_axis(values)
    colnames(values) <- names
    values
  })
}
