# What a user knows about each curve, such as its subject, group or outcome.

# A data frame with one row a curve. `values` are names of a long table's columns; or a vector or
# table with an entry for each of its rows; or one for each curve, matched by name if it has names.
per_curve <- function(values, input, data, name) {
  by_row <- names_columns(values, input$x)
  if (by_row) values <- as.data.frame(input$x)[values]
  names <- if (is.null(dim(values))) names(values) else given_row_names(values)
  table <- data.frame(if (is.null(dim(values))) list(values) else values, check.names = FALSE)
  if (is.null(dim(values))) names(table) <- name
  if (by_row || (is.data.frame(input$x) && nrow(table) == nrow(input$x) && is.null(names))) {
    return(first_rows(table, row_curves(input), id_names(data$ids), name))
  }
  if (is.null(names) && nrow(table) != length(data)) {
    fnpca_error(
      name, " has ", nrow(table), " entries, but there are ", length(data), " curves. Give one ",
      "for each curve, name them by curve or subject, or name a column of a long data frame."
    )
  }
  rows <- python_module("pandas")$Series(as.array(seq_len(nrow(table))), core_names(names))
  can_match <- !is.null(curve_names(data$ids)) || !is.null(as_r(data$subjects))
  by_name <- can_match && !is.null(names) && !anyDuplicated(names) &&
    !in_same_order(names, id_names(data$ids))
  rows <- core("data.matching")$aligned(rows, data$labels, name, by_name)
  table[as.vector(as_r(rows$to_numpy())), , drop = FALSE]
}

# Some may be spelt otherwise, as in fda's own CanadianWeather$region.
in_same_order <- function(names, ids) {
  shared <- names %in% ids
  length(names) == length(ids) && any(shared) && all(names[shared] == ids[shared])
}

core_names <- function(names) if (!is.null(names)) as.list(names)

# Row numbers that a subset has left name nothing.
given_row_names <- function(x) {
  if (!is.data.frame(x) || is.character(attr(x, "row.names"))) rownames(x)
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
    values <- per_curve(values, input, data, name)[[1]]
    for (curve in which(is.na(values))) {
      fnpca_error(name, " is NA for curve '", id_names(data$ids)[curve], "'. Fill it in.")
    }
    as.list(as_text(values))
  }, given, names(given))
  shape <- list(length(data), data$n_variables)
  data$with_labels(do.call(
    core("data.labels")$Labels$of, c(list(shape, data$ids, data$variables, data$dated), labels)
  ))
}

# broom's `data`, with the columns of `table` added. Its rows are matched to the curves by id.
with_data <- function(table, data, input) {
  if (is.null(data)) {
    return(table)
  }
  names <- given_row_names(data)
  data <- as.data.frame(data)
  keys <- list(".id", c(input$columns[1], repeat_column(input)), "id")
  ids <- lapply(Filter(function(key) names_columns(key, data), keys), function(key) {
    do.call(paste, c(unname(lapply(data[key], as_text)), sep = "/"))
  })
  ids <- Find(function(id) length(id) && all(id %in% table$.id), c(ids, list(names)))
  if (is.null(ids) && nrow(data) != nrow(table)) {
    fnpca_error(
      "data has ", nrow(data), " rows for ", nrow(table), " curves. Give it one row a curve, or ",
      "a column `id` that holds the curves' names."
    )
  }
  rows <- if (is.null(ids) || identical(ids, table$.id)) TRUE else match(ids, table$.id)
  data[names(table)] <- table[rows, , drop = FALSE]
  data
}
