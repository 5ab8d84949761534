# fda with exact integrals. The rpy2 bridge sources this file too.

# Golub and Welsch's construction of the rule, repeated between neighbouring edges.
gauss_legendre <- function(edges, n_nodes) {
  k <- seq_len(n_nodes - 1)
  jacobi <- matrix(0, n_nodes, n_nodes)
  jacobi[cbind(k + 1, k)] <- k / sqrt(4 * k^2 - 1)
  rule <- eigen(jacobi, symmetric = TRUE)
  widths <- diff(edges)
  list(
    nodes = c(outer((rule$values + 1) / 2, widths)) + rep(edges[-length(edges)], each = n_nodes),
    weights = c(outer(rule$vectors[1, ]^2, widths))
  )
}

# Between these edges, `nodes_needed` nodes integrate a product of two functions to rounding.
panel_edges <- function(basis) {
  ends <- basis$rangeval
  evenly <- function(count) seq(ends[1], ends[2], length.out = ceiling(count) + 2)
  switch(basis$type,
    bspline = ,
    polygonal = basis$params,
    fourier = evenly(basis$nbasis / 2 * diff(ends) / basis$params),
    expon = evenly(max(abs(basis$params)) * diff(ends)),
    power = ends[2] / 2^(1:200),
    ends
  )
}

nodes_needed <- function(basis) {
  switch(basis$type,
    bspline = basis$nbasis - length(basis$params),
    monom = max(basis$params) + 1,
    20
  )
}

# nolint start: object_name_linter. It stands in for fda::inprod, whose callers name arguments.
exact_inprod <- function(fdobj1, fdobj2, Lfdobj1 = 0, Lfdobj2 = 0, rng = NULL) {
  # nolint end
  bases <- lapply(list(fdobj1, fdobj2), function(x) if (inherits(x, "fd")) x$basis else x)
  ends <- if (is.null(rng)) bases[[1]]$rangeval else rng
  edges <- unlist(lapply(bases, panel_edges))
  edges <- sort(unique(c(ends, edges[edges > ends[1] & edges < ends[2]])))
  rule <- gauss_legendre(edges, max(vapply(bases, nodes_needed, 0)))
  products <- crossprod(
    fda::eval.basis(rule$nodes, bases[[1]], Lfdobj1) * rule$weights,
    fda::eval.basis(rule$nodes, bases[[2]], Lfdobj2)
  )
  if (inherits(fdobj1, "fd")) products <- crossprod(fdobj1$coefs, products)
  if (inherits(fdobj2, "fd")) products <- products %*% fdobj2$coefs
  unname(products)
}

# An environment of fda's functions: its own, or private copies that find `exact_inprod` where
# they look for `inprod`. fda itself is never touched, so there is nothing to restore.
fda_functions <- function(exact) {
  stock <- asNamespace("fda")
  if (!exact) {
    return(stock)
  }
  copies <- new.env(parent = stock)
  rehomed <- function(value) {
    if (is.function(value) && identical(environment(value), stock)) environment(value) <- copies
    value
  }
  lapply(ls(stock), function(name) {
    delayedAssign(name, rehomed(stock[[name]]), assign.env = copies)
  })
  copies$inprod <- exact_inprod
  copies
}
