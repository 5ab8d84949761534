#' @importFrom generics tidy
#' @export
generics::tidy

#' @importFrom generics glance
#' @export
generics::glance

#' @importFrom generics augment
#' @export
generics::augment

#' A fit as data frames
#'
#' Methods for broom's three verbs, and the number of curves that have values.
#'
#' @inheritParams predict.fnpca
#' @param x,object A result of [fpca()], [nfpca()], [mfpca()] or [efpca()].
#' @param matrix What `tidy()` lists: the components, the scores, the harmonics, or the modes of
#'   variation.
#' @param data A data frame to add the columns to. Its rows are matched to the curves by its id
#'   column or row names, so it may be long. A row whose id is no curve's gets `NA`, with a warning.
#'   Without ids, it has one row a curve.
#' @return A data frame.
#'
#'   `tidy()` has a row for each `component`, with its `std.dev`: the root of its eigenvalue, or for
#'   a nonlinear fit that of its scores' variance. `percent` and `cumulative` are shares of variance
#'   from 0 to 1. In a fit with two parts, they are shares of that `part`. For `"scores"` the
#'   columns are `id`, `component` and `score`. For `"harmonics"` they are `component`, `variable`,
#'   `t` and `value`, and `"modes"` adds `step`.
#'
#'   `glance()` has one row.
#'
#'   `augment()` has a row for each curve: `.id`, the scores `.fittedPC1` and so on, and the curve's
#'   root mean squared residual `.resid`. For the default nonlinear method, `.beyond.range` flags
#'   curves that lie beyond the training curves.
#' @examples
#' p <- fpca(growth$hgtf, nharm = 3, argvals = growth$age)
#' tidy(p)
#' glance(p)
#' head(augment(p, data = data.frame(adult = growth$hgtf["18", ])))
#' @export
tidy.fnpca <- function(x, matrix = c("components", "scores", "harmonics", "modes"), ...) {
  refuse_dots(...)
  scores <- training_scores(x)
  switch(match.arg(matrix),
    components = tidy_components(x, scores),
    scores = data.frame(id = row_labels(scores), component = c(col(scores)), score = c(scores)),
    harmonics = {
      if (!length(linear_parts(x))) {
        fnpca_error("A nonlinear fit has no harmonics. Use its modes.")
      }
      by_part(x, function(part, count) {
        table <- fd_frame(part$harmonics, fit_clock(x))
        table <- cbind(component = match(table$curve, unique(table$curve)), table[-1])
        table[table$component <= count, ]
      })
    },
    modes = do.call(rbind, lapply(seq_len(ncol(scores)), function(component) {
      table <- fd_frame(modes(x, component, -2:2), fit_clock(x))
      cbind(component, step = match(table$curve, unique(table$curve)) - 3L, table[-1])
    }))
  )
}

# The core's intervals under broom's names, or without them.
tidy_intervals <- function(table, has_intervals, level) {
  require_flag(has_intervals, "conf.int")
  if (has_intervals) {
    return(renamed(table, lower = "conf.low", upper = "conf.high"))
  }
  refuse_unused("with conf.int = FALSE", conf.level = level)
  table[!grepl("^(lower|upper)", names(table))]
}

# For a result whose intervals cannot be had at another level without its resamples or refits.
require_own_level <- function(level, x, maker) {
  if (!is.null(level) && !isTRUE(all.equal(level, x$level))) {
    fnpca_error(
      "conf.level is ", toString(level), ", but this result has level ", x$level, ". Call ", maker,
      "() again with level = ", toString(level), "."
    )
  }
}

row_labels <- function(scores) rownames(scores) %||% as.character(seq_len(nrow(scores)))

# The pca.fd objects that a fit is made of.
linear_parts <- function(x) {
  if (is_pca_fd(x)) list(x) else Filter(is_pca_fd, unclass(x))
}

# The tables that `f(part, its number of scores)` gives, with components counted through the fit.
by_part <- function(x, f) {
  if (is_pca_fd(x)) {
    return(f(x, ncol(x$scores)))
  }
  part_of <- tolower(sub("\\d+$", "", colnames(x$scores)))
  parts <- intersect(part_of, names(linear_parts(x)))
  do.call(rbind, lapply(parts, function(part) {
    table <- cbind(part, f(x[[part]], sum(part_of == part)))
    table$component <- which(part_of == part)[table$component]
    table
  }))
}

tidy_components <- function(x, scores) {
  described <- function(std_dev, shares) {
    table <- data.frame(component = seq_along(std_dev), std.dev = unname(std_dev))
    if (length(shares)) table[c("percent", "cumulative")] <- list(shares, cumsum(shares))
    table
  }
  if (!length(linear_parts(x))) {
    # The divisor is n, as for fda's eigenvalues.
    return(described(sqrt(colMeans(scale(scores, scale = FALSE)^2, TRUE)), x[["varprop"]]))
  }
  by_part(x, function(part, count) {
    # A rotation shares out the total of the leading eigenvalues anew.
    shares <- part$varprop
    variances <- shares * sum(part$values[seq_along(shares)]) / max(sum(shares), 1e-300)
    described(sqrt(c(variances, numeric(count))[1:count]), c(shares, numeric(count))[1:count])
  })
}

#' @rdname tidy.fnpca
#' @export
glance.fnpca <- function(x, ...) {
  refuse_dots(...)
  table <- data.frame(
    method = x$method, nobs = nobs.fnpca(x), nharm = ncol(x$scores),
    family = x[["family"]] %||% "gaussian", variance.explained = x$variance_explained,
    linear.variance.explained = x[["linear_variance_explained"]] %||% NA_real_,
    is.linear = x$method %in% c("linear", "multilevel") || isTRUE(x[["is_linear"]]),
    noise.share = x[["noise_share"]] %||% NA_real_, n.set.aside = NROW(x[["set_aside"]])
  )
  table$between.share <- x[["between_share"]]
  table$timing.share <- x[["timing_share"]]
  table
}

#' @rdname tidy.fnpca
#' @export
augment.fnpca <- function(x, data = NULL, newdata = NULL, ..., argvals = NULL, subjects = NULL,
                          visits = NULL) {
  refuse_dots(...)
  if (!is.null(data) && !is.data.frame(data)) {
    refuse_unused("when data holds the curves", newdata = newdata)
    return(
      augment.fnpca(x, newdata = data, argvals = argvals, subjects = subjects, visits = visits)
    )
  }
  input <- chosen_input(x, newdata, argvals, subjects, visits)
  table <- with_fit(x, input, function(model, curves) {
    scores <- data_scores(model, curves)
    colnames(scores) <- paste0(".fitted", colnames(scores))
    residuals <- as.vector(as_r(model$residuals(curves)))
    table <- data.frame(.id = row_labels(scores), scores, .resid = residuals, row.names = NULL)
    if (x$method == "nonlinear") {
      table$.beyond.range <- ifelse(is.na(residuals), NA, c(as_r(model$beyond_range(curves))))
    }
    table
  })
  with_data(table, data, input)
}

#' @rdname tidy.fnpca
#' @importFrom stats nobs
#' @export
nobs.fnpca <- function(object, ...) {
  refuse_dots(...)
  sum(!is_unscored(training_scores(object)))
}
