# A clock says how a fit counts time. As in fda, a Date counts in days and a POSIXct in seconds.

day <- 86400

is_time <- function(x) inherits(x, c("Date", "POSIXt", "difftime"))

clock_of <- function(t) {
  kind <- if (inherits(t, "POSIXt")) "POSIXct" else if (inherits(t, "Date")) "Date" else "number"
  list(kind = kind, zone = attr(t, "tzone")[1])
}

# Fits that 0.1.0 saved have no clock, and count all times in days.
fit_clock <- function(object) {
  if (is.null(object[["clock"]]) && !is.null(object[["dated"]])) {
    return(list(kind = if (object$dated) "Date" else "days"))
  }
  object[["clock"]] %||% clock_of(0)
}

as_count <- function(t, clock) {
  if (inherits(t, "POSIXt")) {
    as.numeric(as.POSIXct(t)) / if (clock$kind %in% c("Date", "days")) day else 1
  } else if (inherits(t, "difftime")) {
    as.numeric(t, units = "days")
  } else if (inherits(t, "Date")) {
    as.numeric(t) * if (clock$kind == "POSIXct") day else 1
  } else if (is.numeric(t)) {
    as.numeric(t)
  } else {
    fnpca_error("Times must be numbers or dates, not ", class(t)[1], ". Convert them first.")
  }
}

on_clock <- function(count, clock) {
  count <- as.vector(count)
  switch(clock$kind,
    Date = .Date(count),
    POSIXct = .POSIXct(count, clock$zone),
    count
  )
}

# The core's own dates count in days, so it gets seconds as plain numbers.
core_times <- function(t, clock) {
  if (is.null(t)) {
    return(NULL)
  }
  count <- as.array(as_floats(as_count(t, clock)))
  is_dated <- clock$kind == "Date" && inherits(t, c("Date", "POSIXt"))
  if (is_dated) core("core.times")$as_dates(count) else count
}
