# What the rpy2 bridge asks of R beyond the code that it shares with the R package.

# rpy2 prints errors and loses warnings, so both travel back as values.
guarded <- function(f, arguments) {
  error <- messages <- character()
  # Some of fda's functions print their loop counters.
  sink(nullfile())
  on.exit(sink())
  value <- withCallingHandlers(
    tryCatch(do.call(f, arguments, quote = TRUE), error = function(e) {
      error <<- conditionMessage(e)
      NULL
    }),
    warning = function(w) {
      messages <<- c(messages, conditionMessage(w))
      invokeRestart("muffleWarning")
    }
  )
  list(value, error, unique(messages))
}

# Values are times x curves x variables, with dimnames.
dataset_record <- function(name) {
  # Newer versions of R ship gait themselves, and fda then leaves it to them.
  found <- new.env()
  suppressWarnings(utils::data(list = name, package = c("fda", "datasets"), envir = found))
  x <- found[[name]]
  set <- switch(name,
    CanadianWeather = list(
      values = x$dailyAv, t = seq_len(365) - 0.5, domain = c(0, 365),
      covariates = list(
        region = x$region, latitude = x$coordinates[, 1], longitude = -x$coordinates[, 2]
      )
    ),
    gait = list(values = x, t = as.numeric(rownames(x)), domain = c(0, 1)),
    growth = {
      heights <- cbind(x$hgtm, x$hgtf)
      values <- array(heights, c(dim(heights), 1), c(dimnames(heights), "height"))
      list(values = values, t = x$age, domain = range(x$age))
    }
  )
  set$ids <- as.list(colnames(set$values))
  set$variables <- as.list(dimnames(set$values)[[3]])
  set$values <- swap_curve_axis(set$values)
  set
}

from_records <- function(records) {
  if (is.character(records[["kind"]])) from_record(records) else lapply(records, from_records)
}

save_rds <- function(x, path) saveRDS(x, path)

read_rds <- function(path) readRDS(path)

fd_par <- function(basis, penalty, lambda) {
  fda::fdPar(from_record(basis), from_record(penalty), lambda)
}

smooth_basis <- function(t, values, par, weights, exact) {
  fit <- fda_functions(exact)$smooth.basis(flat(t), swap_curve_axis(values), par, flat(weights))
  list(coefs = swap_curve_axis(fit$fd$coefs), df = fit$df, gcv = as.array(fit$gcv), sse = fit$SSE)
}

pca_fd <- function(fdobj, nharm, par, center, exact) {
  as_record(fda_functions(exact)$pca.fd(fdobj, nharm, par, center))
}

parity_record <- function(ours, fdobj, par) {
  table <- parity_table(ours, fdobj, par)
  list(columns = as.list(table), verdict = attr(table, "verdict"))
}
