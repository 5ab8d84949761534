# How far a result of ours is from pca.fd's. The rpy2 bridge sources this file too.

# Rounding in fda's own Cholesky factor reaches this with an ill-conditioned penalty.
parity_tolerance <- 1e-6

# One column a component, with the variables stacked.
by_component <- function(x) {
  x <- swap_curve_axis(x)
  t(matrix(x, nrow(x)))
}

scale_variables <- function(x, factors) {
  x$coefs <- x$coefs * rep(factors, each = length(x$coefs) / length(factors))
  x
}

largest_relative <- function(ours, theirs) {
  max(0, apply(abs(ours - theirs), 2, max) / apply(abs(theirs), 2, max))
}

# Components whose eigenvalue is a neighbour's to rounding: any mix of the two is as right.
tied_components <- function(values, nharm) {
  close <- -diff(values) < 1e-9 * values[1]
  (c(close, FALSE) | c(FALSE, close))[seq_len(nharm)]
}

# The sign rule makes these sums positive, so it decides nothing where one is zero.
sign_margins <- function(harmonics, par) {
  metric <- exact_inprod(harmonics$basis, harmonics$basis)
  if (par$lambda > 0) {
    metric <- metric + par$lambda * exact_inprod(harmonics$basis, harmonics$basis, par$Lfd, par$Lfd)
  }
  sums <- colSums(chol(metric))
  coefs <- by_component(harmonics$coefs)
  abs(colSums(coefs * rep_len(sums, nrow(coefs))))
}

differences <- function(ours, theirs, fdobj, kept, sign_is_free) {
  harmonics <- lapply(list(ours, theirs), function(x) by_component(x$harmonics$coefs))
  scores <- lapply(list(ours, theirs), function(x) by_component(x$scores))
  flip <- sign_is_free & colSums(harmonics[[1]] * harmonics[[2]]) < 0
  compare <- function(pair) {
    aligned <- sweep(pair[[2]], 2, ifelse(flip, -1, 1), "*")
    largest_relative(pair[[1]][, kept, drop = FALSE], aligned[, kept, drop = FALSE])
  }
  # The tail of the spectrum ends in rounding noise, so it is judged by the largest value.
  values <- theirs$values
  scale <- ifelse(seq_along(values) <= length(kept), values, values[1])
  c(
    values = max(abs(ours$values - values) / scale),
    varprop = max(abs(ours$varprop / theirs$varprop - 1)),
    harmonics = compare(harmonics),
    scores = compare(scores),
    mean = max(abs(c(ours$meanfd$coefs) - c(theirs$meanfd$coefs))) / max(abs(fdobj$coefs))
  )
}

# `ours` is our unrotated pca.fd of `fdobj`, with the harmonic basis and penalty of `par`.
parity_table <- function(ours, fdobj, par) {
  # pca.fd has no weights, but scaling the variables comes to the same.
  fdobj <- scale_variables(fdobj, sqrt(ours$weights))
  ours$harmonics <- scale_variables(ours$harmonics, sqrt(ours$weights))
  ours$meanfd <- scale_variables(ours$meanfd, sqrt(ours$weights))
  nharm <- length(ours$varprop)
  tied <- tied_components(ours$values, nharm)
  from_fda <- function(exact, sign_rounding) {
    theirs <- tryCatch(
      fda_functions(exact)$pca.fd(fdobj, nharm, par, ours$centerfns),
      error = function(e) {
        refuse("fda's pca.fd fails on these curves, so nothing can be compared: ", e$message)
      }
    )
    differences(ours, theirs, fdobj, !tied, sign_margins(ours$harmonics, par) < sign_rounding)
  }
  stock <- from_fda(FALSE, 1e-2)
  exact <- from_fda(TRUE, 1e-8)
  table <- data.frame(
    quantity = names(exact), stock = stock, exact = exact, tolerance = parity_tolerance,
    agrees = !is.na(exact) & exact <= parity_tolerance, row.names = NULL
  )
  structure(table, verdict = parity_verdict(table, tied, par))
}

# Known cases: two periods of a Fourier basis, no interior knot, and some operators.
fda_contradicts_itself <- function(par) {
  basis <- par$fd$basis
  differs <- function(operator) {
    stated <- fda_functions(TRUE)$eval.penalty(basis, operator)
    integrated <- exact_inprod(basis, basis, operator, operator)
    !isTRUE(max(abs(stated - integrated)) <= parity_tolerance * max(abs(integrated)))
  }
  differs(0) || (par$lambda > 0 && differs(par$Lfd))
}

parity_verdict <- function(table, tied, par) {
  worst <- which.max(table$stock)
  sentences <- if (all(table$agrees)) {
    c(
      sprintf("With exact integrals, pca.fd and our results agree to %.0e.", max(table$exact)),
      sprintf("Its own integrals move the %s by %.1e.", table$quantity[worst], table$stock[worst])
    )
  } else {
    c(
      "The results differ from pca.fd, even with exact integrals, in:",
      paste0(toString(table$quantity[!table$agrees]), "."),
      if (fda_contradicts_itself(par)) {
        "For this basis, fda's Gram or penalty matrix contradicts its own basis values."
      }
    )
  }
  skipped <- paste0("Components with tied eigenvalues were left out: ", toString(which(tied)), ".")
  paste(c(sentences, if (any(tied)) skipped), collapse = " ")
}
