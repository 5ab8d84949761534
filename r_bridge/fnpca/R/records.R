swap_curve_axis <- function(x) {
  x <- if (length(dim(x)) < 2) as.matrix(x) else x
  storage.mode(x) <- "double"
  unname(aperm(x, c(2, 1, 3)[seq_along(dim(x))]))
}
