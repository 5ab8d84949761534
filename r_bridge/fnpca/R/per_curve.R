# What a user knows about each curve, such as its subject, group or outcome.

# A data frame with one row a curve. `values` are names of a long table's columns; or a vector or
# table with an entry for each of its rows; or one for each curve, matched by its ids if it has any.
per_curve <- function(values, input, data, name) {
  keys <- curve_keys(data)
  by_row <- function(table) first_rows(table, row_curves(input), keys$ids, name)
  if (names_columns(values, input$x)) {
    return(by_row(as.data.frame(input$x)[values]))
  }
  is_vector <- length(dim(values)) < 2
  if (is_vector && is.vector(values, "list")) {
    fnpca_error(name, " must be a vector or a data frame, not a list. Convert it first.")
  }
  table <- data.frame(if (is_vector) unname(c(values)) else values, check.names = FALSE)
  if (is_vector) names(table) <- name
  row_names <- if (is_vector) names(values) else given_row_names(values)
  is_long <- is.data.frame(input$x) && nrow(table) == nrow(input$x) && nrow(table) > length(data)
  if (is_long && identical(row_names, rownames(input$x))) row_names <- NULL
  own <- own_ids(table, row_names, input, keys, has_id_column = ncol(table) > 1)
  table <- table[!names(table) %in% own$columns]
  if (!is.null(own$ids)) {
    return(rows_by_id(table, own$ids, keys, name))
  }
  if (!is_long && nrow(table) != length(data)) {
    fnpca_error(
      name, " has ", nrow(table), " entries, but there are ", length(data), " curves. Give one ",
      "for each curve, name them by curve or subject, or name a column of a long data frame."
    )
  }
  if (is_long) by_row(table) else table
}

# The same for an argument that has one value a curve.
per_curve_vector <- function(values, input, data, name) {
  table <- per_curve(values, input, data, name)
  if (ncol(table) != 1) {
    fnpca_error(name, " must be one column, but has ", quoted(names(table)), ". Choose one.")
  }
  table[[1]]
}

# What the curves can be called. smooth.basis() calls unnamed ones "rep1" and so on.
curve_keys <- function(data) {
  ids <- id_names(data$ids)
  list(
    ids = ids, subjects = if (!is.null(as_r(data$subjects))) id_names(data$subjects),
    are_numbered = is.null(curve_names(data$ids)), are_named = are_names(curve_names(data$ids))
  )
}

are_names <- function(ids) length(ids) > 0 && !identical(ids, paste0("rep", seq_along(ids)))

core_names <- function(names) if (!is.null(names)) as.list(names)

# Row numbers that a subset has left name nothing.
given_row_names <- function(x) {
  if (!is.data.frame(x) || is.character(attr(x, "row.names"))) rownames(x)
}

joined_text <- function(columns) do.call(paste, c(unname(lapply(columns, as_text)), sep = "/"))

# The `ids` of a table's rows and the `columns` that hold them. With no `ids`, order decides.
own_ids <- function(table, row_names, input, keys, has_id_column = TRUE) {
  candidates <- if (has_id_column) id_columns(table, input, keys)
  # A vector's names may be row numbers, which say nothing of curves that have no names.
  is_numbering <- keys$are_numbered && !setequal(row_names, keys$subjects) &&
    count_shared(keys$ids, row_names) > 0 && length(row_names) == length(keys$ids)
  if (!is.null(row_names) && !is_numbering) candidates <- c(candidates, list(list(ids = row_names)))
  if (!length(candidates)) {
    return(NULL)
  }
  shared <- vapply(candidates, function(own) {
    max(count_shared(keys$ids, own$ids), count_shared(keys$subjects, own$ids) - 0.5)
  }, 0)
  best <- candidates[[which.max(shared)]]
  if (max(shared) == 0 && !keys$are_named) best$ids <- NULL
  best
}

# Columns that are called ids, and any other column of text that names most of the curves.
id_columns <- function(table, input, keys) {
  id <- input$columns[1]
  called <- list(".id", c(id, repeat_column(input)), if (length(keys$subjects)) c(id, "visit"), id)
  subject <- if (names_columns(input$subjects, input$x)) input$subjects
  if (length(keys$subjects)) subject <- subject %||% "subject"
  called <- Filter(function(key) names_columns(key, table), c(called, "id", list(subject)))
  names_curves <- function(column) {
    is_text <- is.character(column) || is.factor(column)
    is_text && !keys$are_numbered && count_shared(keys$ids, as_text(column)) > length(keys$ids) / 2
  }
  columns <- unique(c(called, as.list(names(Filter(names_curves, table)))))
  lapply(columns, function(key) list(ids = joined_text(table[key]), columns = key))
}

rows_by_id <- function(table, ids, keys, name) {
  by_subject <- count_shared(keys$subjects, ids) > count_shared(keys$ids, ids)
  wanted <- if (by_subject) keys$subjects else keys$ids
  if (identical(ids, wanted) || is_respelt(ids, wanted, name)) {
    return(table)
  }
  distinct <- which(!duplicated(cbind(ids, table)))
  table[distinct[name_positions(wanted, ids[distinct], name)], , drop = FALSE]
}

# Names in the curves' order, of which a few are a letter off, as in fda's CanadianWeather$region.
is_respelt <- function(names, ids, name) {
  if (length(names) != length(ids) || anyNA(names) || mean(names == ids) <= 0.5) {
    return(FALSE)
  }
  odd <- which(names != ids)
  letters_off <- mapply(utils::adist, tolower(names[odd]), tolower(ids[odd]))
  same_digits <- gsub("\\D", "", names[odd]) == gsub("\\D", "", ids[odd])
  result <- all(letters_off <= 1 & same_digits & nchar(ids[odd]) > 4 & !names[odd] %in% ids)
  if (result) message("In ", name, ", read ", quoted(names[odd]), " as ", quoted(ids[odd]), ".")
  result
}

first_rows <- function(table, curve, ids, name) {
  distinct <- curve[!duplicated(cbind(curve, table))]
  if (anyDuplicated(distinct)) {
    fnpca_error(
      name, " varies within curve '", ids[distinct[duplicated(distinct)][1]], "'. If that id has ",
      "several curves, name the column that tells them apart with `visits`."
    )
  }
  table[match(seq_along(ids), curve), , drop = FALSE]
}

with_subjects <- function(data, input) {
  given <- Filter(Negate(isFALSE), list(subjects = input$subjects, visits = input$visits))
  given <- Filter(Negate(is.null), given)
  if (!length(given) || !is.null(repeat_column(input))) {
    return(data)
  }
  labels <- Map(function(values, name) {
    table <- per_curve(values, input, data, name)
    for (curve in which(!stats::complete.cases(table))) {
      fnpca_error(name, " is NA for curve '", id_names(data$ids)[curve], "'. Fill it in.")
    }
    as.list(joined_text(table))
  }, given, names(given))
  labels <- c(labels, list(subjects = data$subjects, covariates = data$labels$covariates))
  labels <- labels[!duplicated(names(labels))]
  shape <- list(length(data), data$n_variables)
  data$with_labels(do.call(
    core("data.labels")$Labels$of, c(list(shape, data$ids, data$variables, data$dated), labels)
  ))
}

# broom's `data`, with the columns of `table`, which has a row for each curve of `input`.
with_data <- function(table, data, input) {
  if (is.null(data)) {
    return(table)
  }
  keys <- with_core(curve_keys(core_data(input)), is_new = FALSE)
  row_names <- given_row_names(data)
  if (!is.data.frame(data)) data <- as.data.frame(data)
  ids <- own_ids(as.data.frame(data), row_names, input, keys)$ids
  if (is.null(ids) && nrow(data) != nrow(table)) {
    fnpca_error(
      "data has ", nrow(data), " rows for ", nrow(table), " curves. Give it one row a curve, or ",
      "a column `id` that holds the curves' names."
    )
  }
  in_order <- is.null(ids) || identical(ids, keys$ids) || identical(ids, keys$subjects)
  rows <- if (in_order) TRUE else curves_of_rows(ids, keys)
  data[names(table)] <- as.list(table[rows, , drop = FALSE])
  data
}

curves_of_rows <- function(ids, keys) {
  is_one_each <- !anyDuplicated(keys$subjects)
  by_subject <- is_one_each && count_shared(keys$subjects, ids) > count_shared(keys$ids, ids)
  names <- if (by_subject) keys$subjects else keys$ids
  rows <- match_names(ids, names)
  unknown <- paste0("No curve is called ", quoted(ids[is.na(rows)]), ", as rows of data are. ")
  # Unnamed curves have numbers, which may be among the table's own ids by chance.
  if (all(is.na(rows)) || (anyNA(rows) && keys$are_numbered && !by_subject)) {
    fnpca_error(
      unknown, "The curves are ", quoted(names), ". Put those in a column `.id`, or remove the ",
      "ids to match by position."
    )
  }
  twice <- intersect(names[duplicated(names)], names[rows])
  if (length(twice)) {
    fnpca_error("Several curves are called ", quoted(twice), ". Give each a name of its own.")
  }
  if (anyNA(rows)) fnpca_warning(unknown, "Those rows get NA.")
  rows
}
