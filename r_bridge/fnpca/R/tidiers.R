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
#' Methods for broom's three verbs.
#'
#' @inheritParams predict.fnpca
#' @param x A result of [fpca()] or [nfpca()].
#' @param matrix What `tidy()` lists: the components, the scores, or the modes of variation.
#' @return A data frame.
#'
#'   `tidy()` has a row for each `component`, with the `std.dev` of its scores, and for a linear
#'   fit its share of variance as `percent` and `cumulative`, both from 0 to 1. For `"scores"` the
#'   columns are `id`, `component` and `score`. For `"modes"` they are `component`, `step`,
#'   `variable`, `t` and `value`.
#'
#'   `glance()` has one row.
#'
#'   `augment()` has a row for each curve: `.id`, the scores `.fittedPC1` and so on, and the root
#'   mean squared residual `.resid`. For the default nonlinear method, `.beyond.range` flags
#'   curves that lie beyond the training curves.
#' @examples
#' p <- fpca(growth$hgtf, nharm = 3, argvals = growth$age)
#' tidy(p)
#' glance(p)
#' head(augment(p))
#' @export
tidy.fnpca <- function(x, matrix = c("components", "scores", "modes"), ...) {
  scores <- training_scores(x)
  components <- seq_len(ncol(scores))
  switch(match.arg(matrix),
    components = {
      # The divisor is n, as for fda's eigenvalues.
      spread <- sqrt(colMeans(scale(scores, scale = FALSE)^2))
      table <- data.frame(component = components, std.dev = unname(spread))
      if (is_pca_fd(x)) table[c("percent", "cumulative")] <- list(x$varprop, cumsum(x$varprop))
      table
    },
    scores = data.frame(id = row_labels(scores), component = c(col(scores)), score = c(scores)),
    modes = do.call(rbind, lapply(components, tidy_modes, object = x))
  )
}

row_labels <- function(scores) {
  if (is.null(rownames(scores))) as.character(seq_len(nrow(scores))) else rownames(scores)
}

tidy_modes <- function(object, component) {
  curves <- modes(object, component, -2:2)
  t <- grid_over(curves)
  table <- expand.grid(
    t = t, step = -2:2, variable = curves$fdnames[[3]], component = component,
    KEEP.OUT.ATTRS = FALSE, stringsAsFactors = FALSE
  )
  cbind(rev(table), value = c(fda::eval.fd(t, curves)))
}

#' @rdname tidy.fnpca
#' @export
glance.fnpca <- function(x, ...) {
  data.frame(
    method = x$method, nobs = nrow(x$scores), nharm = ncol(x$scores),
    variance.explained = x$variance_explained,
    linear.variance.explained = c(x$linear_variance_explained, NA_real_)[1],
    is.linear = is_pca_fd(x) || isTRUE(x$is_linear)
  )
}

#' @rdname tidy.fnpca
#' @export
augment.fnpca <- function(x, newdata = NULL, argvals = NULL, ...) {
  input <- chosen_input(x, newdata, argvals)
  with_core({
    model <- as_model(x)
    data <- core_data(input, model)
    scores <- named_scores(model$transform(data), data$ids)
    colnames(scores) <- paste0(".fitted", colnames(scores))
    residuals <- as.vector(as_r(model$residuals(data)))
    table <- data.frame(.id = row_labels(scores), scores, .resid = residuals, row.names = NULL)
    if (x$method == "nonlinear") table$.beyond.range <- as.vector(as_r(model$beyond_range(data)))
    table
  })
}
