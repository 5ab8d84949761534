# An fd, a matrix or a long data frame becomes the core's Curves or Observations.

# Everything needed to read `x` again, which results keep as lm() keeps its model frame.
new_input <- function(x, argvals = NULL, columns = NULL, rangeval = NULL) {
  if (inherits(x, "fdSmooth")) x <- x$fd
  if (!is.null(argvals) && (inherits(x, "fd") || is.data.frame(x))) {
    fnpca_error("argvals is for a matrix. An fd or a long data frame carries its own times.")
  }
  if (is.null(columns)) columns <- c("id", "t", "y")
  if (inherits(x, "fd") || is.data.frame(x)) {
    return(list(x = x, columns = columns, rangeval = rangeval))
  }
  if (!is_numbers(x) || length(dim(x)) > 3) {
    fnpca_error(
      "The curves must be an fd, a numeric matrix with one column a curve, or a long data ",
      "frame, not ", class(x)[1], " of type ", typeof(x), "."
    )
  }
  if (length(dim(x)) < 2) x <- as.matrix(x)
  if (is.null(argvals)) argvals <- label_times(x)
  list(x = x, argvals = argvals, columns = columns, rangeval = rangeval)
}

is_numbers <- function(x) is.numeric(x) || (is.logical(x) && all(is.na(x)))

# Row names are times if all of them spell numbers, or all ISO dates.
label_times <- function(x) {
  numbers <- function(labels) suppressWarnings(as.numeric(labels))
  times <- numbers(rownames(x))
  if (length(times) && !anyNA(times)) {
    return(times)
  }
  if (length(times) && all(grepl("^\\d{4}-\\d\\d-\\d\\d$", rownames(x)))) {
    return(as.Date(rownames(x)))
  }
  across <- numbers(colnames(x))
  if (!anyNA(across) && !is.unsorted(across) && any(across != round(across))) {
    fnpca_error(
      "The column names look like times, but each column must be one curve. Transpose the ",
      "matrix with t(), or give argvals if it is the right way round."
    )
  }
  NULL
}

is_dated <- function(t) inherits(t, c("Date", "POSIXt"))

# Dates count in days since 1970, on both sides.
as_days <- function(t) {
  if (inherits(t, "POSIXt")) {
    as.numeric(as.POSIXct(t)) / 86400
  } else if (inherits(t, "difftime")) {
    as.numeric(t, units = "days")
  } else if (is.numeric(t) || inherits(t, "Date")) {
    as.numeric(t)
  } else {
    fnpca_error("Times must be numbers or dates, not ", class(t)[1], ". Convert them first.")
  }
}

core_times <- function(t) {
  if (is.null(t)) {
    return(NULL)
  }
  days <- as.array(as_days(t))
  if (is_dated(t)) core("core.times")$as_dates(days) else days
}

model_times <- function(model, t = model$t_) {
  t <- as.vector(as_r(t))
  if (as_r(model$dated_)) .Date(t) else t
}

# A matrix with no times of its own is on the fitted model's, or else equally spaced.
matrix_times <- function(input, model = NULL) {
  x <- input$x
  t <- input$argvals
  if (is.null(t) && is.null(model)) {
    ends <- if (is.null(input$rangeval)) c(0, 1) else as_days(input$rangeval)
    return(seq(ends[1], ends[2], length.out = nrow(x)))
  }
  source <- if (is.null(t)) "the model has" else "argvals has"
  if (is.null(t)) t <- model_times(model)
  if (length(t) != nrow(x)) {
    fnpca_error(
      "The matrix has ", nrow(x), " rows, but ", source, " ", length(t), " times. ",
      if (length(t) == ncol(x)) {
        "Each column must be one curve, as in fda: transpose it with t()."
      } else {
        "Give argvals one time for each row."
      }
    )
  }
  t
}

long_table <- function(input) {
  x <- as.data.frame(input$x)
  columns <- input$columns
  if (!is.character(columns) || length(columns) < 3 || !all(columns %in% names(x))) {
    fnpca_error(
      "A data frame must be long, with one row a measurement, and `columns` must name its ",
      "subject, time and value. `columns` is ", deparse1(columns), ", but the data frame has ",
      toString(names(x), width = 80), ". Pass a wide table through as.matrix()."
    )
  }
  if (anyNA(x[[columns[1]]])) {
    fnpca_error("Row ", which(is.na(x[[columns[1]]]))[1], " has no ", columns[1], ". Fill it in.")
  }
  values <- x[columns[-(1:2)]]
  for (name in names(values)[!vapply(values, is_numbers, TRUE)]) {
    fnpca_error("Column '", name, "' must be numeric, not ", class(values[[name]])[1], ".")
  }
  values <- data.matrix(values, rownames.force = FALSE) + 0
  t <- x[[columns[2]]]
  for (row in which(is.na(t) & rowSums(!is.na(values)) > 0)) {
    fnpca_error("Row ", row, " has a value but no ", columns[2], ". Fill it in or remove it.")
  }
  list(id = as.character(id_text(x[[columns[1]]])), t = t, values = values)
}

core_data <- function(input, model = NULL) {
  x <- input$x
  domain <- core_times(input$rangeval)
  if (inherits(x, "fd")) {
    return(to_core(x))
  }
  if (is.data.frame(x)) {
    table <- long_table(input)
    values <- lapply(asplit(table$values, 2), as.array)
    names <- input$columns
    columns <- c(list(as.list(table$id), core_times(table$t)), unname(values))
    frame <- python_module("pandas")$DataFrame(stats::setNames(columns, names))
    return(core()$Observations$from_long(frame, names[1], names[2], names[-(1:2)], domain))
  }
  labels <- c(dimnames(x), list(NULL, NULL, NULL))
  as_names <- function(text) if (!is.null(text)) as.list(text)
  t <- core_times(matrix_times(input, model))
  core()$Observations(swap_curve_axis(x), t, as_names(labels[[2]]), domain, as_names(labels[[3]]))
}

# `newdata` read as the training data were, or those themselves.
chosen_input <- function(object, newdata, argvals) {
  if (!is.null(newdata)) {
    if (is.null(argvals)) argvals <- times_by_row_name(object$input, newdata)
    return(new_input(newdata, argvals, object$input$columns))
  }
  if (is.null(object$input)) {
    fnpca_error("A model read from a file has no training data. Pass the curves as well.")
  }
  object$input
}

# A row name means the time that it had in training, even if it spells another number.
times_by_row_name <- function(training, x) {
  if (!is.array(training$x) || !is.array(x) || anyDuplicated(rownames(training$x))) {
    return(NULL)
  }
  rows <- match(rownames(x), rownames(training$x))
  if (length(rows) && !anyNA(rows)) matrix_times(training)[rows]
}
