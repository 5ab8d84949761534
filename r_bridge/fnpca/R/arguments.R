# No argument is ignored in silence, and whatever has names is matched by them or refused.

# For a method whose `...` is there only because its generic has one. It passes on `.allowed`.
refuse_dots <- function(..., .allowed = NULL, .own = names(formals(sys.function(sys.parent())))) {
  given <- ...names() %||% character(...length())
  unknown <- setdiff(given, setdiff(.allowed, "..."))
  if (!length(unknown)) {
    return(invisible())
  }
  own <- setdiff(.own[-1], "...")
  shown <- c(own, utils::head(setdiff(.allowed, c("...", own)), 20))
  fnpca_error(
    if (nzchar(unknown[1])) paste0("There is no argument `", unknown[1], "` here. "),
    if (!nzchar(unknown[1])) "An extra argument has no name. ",
    if (length(shown)) paste0("Remove it, or use one of: ", toString(shown)) else "Remove it",
    if (length(.allowed) > 20) ", and others", "."
  )
}

# Those of `...` that are not NULL have no use in this call, for the `reason` given.
refuse_unused <- function(reason, ...) {
  for (name in names(Filter(Negate(is.null), list(...)))) {
    fnpca_error(name, " has no use ", reason, ". Leave it out.")
  }
}

require_flag <- function(value, name) {
  if (!isTRUE(value) && !isFALSE(value)) fnpca_error(name, " must be TRUE or FALSE.")
}

quoted <- function(names, most = 4) {
  names <- unique(names)
  shown <- toString(paste0("'", utils::head(names, most), "'"))
  if (length(names) > most) paste(shown, "and", length(names) - most, "more") else shown
}

# R spells 100000 as "1e+05" when it makes a name of it.
match_names <- function(x, table) {
  spelt_out <- function(names) {
    is_short <- grepl("^\\d(\\.\\d+)?e\\+\\d\\d$", names)
    replace(names, is_short, id_text(as.numeric(names[is_short])))
  }
  match(spelt_out(x), spelt_out(table))
}

count_shared <- function(wanted, names) sum(!is.na(match_names(wanted, names)))

# Where each of `wanted` is among the `names` of an argument.
name_positions <- function(wanted, names, argument) {
  if (identical(wanted, names)) {
    return(seq_along(names))
  }
  positions <- match_names(wanted, names)
  if (anyNA(positions)) {
    fnpca_error(
      argument, " has no entry for ", quoted(wanted[is.na(positions)]), ". Its names are ",
      quoted(names), ". Correct them, or remove them to match by position."
    )
  }
  twice <- intersect(names[duplicated(names)], names[positions])
  if (length(twice)) {
    fnpca_error(argument, " has several different entries for ", quoted(twice), ". Keep one.")
  }
  positions
}

# A vector or list with one entry for each of `wanted`, in that order if both have names.
in_order_of <- function(x, wanted, argument) {
  if (is.null(names(x)) || is.null(wanted)) {
    return(x)
  }
  positions <- name_positions(wanted, names(x), argument)
  if (length(x) > length(wanted)) {
    fnpca_error(
      argument, " has an entry for ", quoted(names(x)[-positions]), ", but takes only ",
      quoted(wanted), ". Remove it."
    )
  }
  x[positions]
}

# Times may be named after something else, as by quantile(), and then they are in order.
times_of_rows <- function(t, rows, argument) {
  if (count_shared(rows, names(t))) t[name_positions(rows, names(t), argument)] else t
}
