# The times of a matrix, and whether it is the right way round: one column a curve.

# Labels are times if all of them spell numbers, or all ISO dates.
label_times <- function(labels) {
  numbers <- suppressWarnings(as.numeric(labels))
  if (length(labels) && !anyNA(numbers)) {
    numbers
  } else if (length(labels) && all(grepl("^\\d{4}-\\d\\d-\\d\\d$", labels))) {
    as.Date(labels)
  }
}

# How much an axis looks like time. Names count against it, and nothing is known of 1, 2, 3.
time_evidence <- function(labels, title) {
  # read.csv() puts an X before a number, and a time may come with a unit or as 08:30.
  bare <- sub("^(\\d+):(\\d\\d)$", "\\1.\\2", sub(" ?[[:alpha:]]+$", "", sub("^X", "", labels)))
  times <- as.numeric(label_times(bare))
  if (isTRUE(grepl("^(t|times?|argvals|ages?|days?|hours?|wavelengths?)$", tolower(title)))) {
    3
  } else if (is.null(labels) || identical(times, as.numeric(seq_along(labels)))) {
    0
  } else if (length(times) < 2 || !(all(diff(times) > 0) || all(diff(times) < 0))) {
    -1
  } else {
    1 + any(times != round(times))
  }
}

looks_transposed <- function(x, argvals) {
  if (is.null(argvals)) {
    evidence <- function(axis) time_evidence(dimnames(x)[[axis]], names(dimnames(x))[axis])
    return(!is.null(colnames(x)) && ncol(x) > 1 && evidence(2) > evidence(1))
  }
  spells <- function(labels) {
    times <- label_times(labels)
    !is.null(times) && isTRUE(all.equal(as.numeric(times), as.numeric(argvals), 1e-3))
  }
  nrow(x) == ncol(x) && spells(colnames(x)) && !spells(rownames(x))
}

check_orientation <- function(x, argvals) {
  if (looks_transposed(x, argvals)) {
    fnpca_error(
      "The column names (", toString(colnames(x), width = 30), ") look like times, but each ",
      "column must be one curve. Transpose the matrix with t()",
      if (is.null(argvals)) ", or give argvals if it is the right way round", "."
    )
  }
  if (is.null(argvals) && is.null(label_times(rownames(x)))) {
    message(
      "Read ", ncol(x), " curves, one a column, at ", nrow(x), " equally spaced times. ",
      "Give argvals to set the times."
    )
  }
}

# A matrix with no times of its own is on the fitted model's, or else equally spaced.
matrix_times <- function(input, model = NULL) {
  x <- input$x
  t <- input$argvals
  if (is.null(t) && is.null(model)) {
    ends <- if (is.null(input$rangeval)) c(0, 1) else as_count(input$rangeval, input$clock)
    return(seq(ends[1], ends[2], length.out = nrow(x)))
  }
  source <- if (is.null(t)) "the model has" else "argvals has"
  if (is.null(t)) t <- on_clock(as_r(model$t_), input$clock)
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

# A row name means the time that it had in training, even if it spells another number.
times_by_row_name <- function(training, x) {
  if (!is.array(training$x) || !is.array(x) || anyDuplicated(rownames(training$x))) {
    return(NULL)
  }
  rows <- match(rownames(x), rownames(training$x))
  if (length(rows) && !anyNA(rows)) matrix_times(training)[rows]
}
