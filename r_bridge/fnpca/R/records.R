# fda's objects to and from the core's records: lists of plain arrays, with one row a curve.
# The rpy2 bridge sources this file too, so it uses nothing but base R and `::`.

# Turns fda's functions x curves (x variables) into the core's order, and back.
swap_curve_axis <- function(x) {
  x <- if (length(dim(x)) < 2) as.matrix(x) else x
  as_floats(unname(aperm(x, c(2, 1, 3)[seq_along(dim(x))])))
}

# R's NA is a signalling NaN, which numpy warns of and does not skip. Arithmetic makes it quiet.
as_floats <- function(x) x + 0

flat <- function(x) as.vector(unlist(x, use.names = FALSE))

refuse <- function(...) stop(..., call. = FALSE)

as_record <- function(x) {
  if (is.null(x)) {
    NULL
  } else if (inherits(x, "pca.fd")) {
    components_record(x)
  } else if (inherits(x, "fd")) {
    curves_record(x)
  } else if (inherits(x, "fdSmooth")) {
    curves_record(x$fd)
  } else if (inherits(x, "basisfd")) {
    basis_record(x)
  } else if (inherits(x, "Lfd")) {
    operator_record(x)
  } else {
    refuse(
      "An R object of class ", class(x)[1], " cannot be converted. ",
      "These can: basisfd, Lfd, fd and pca.fd."
    )
  }
}

from_record <- function(record) {
  if (is.null(record)) {
    return(NULL)
  }
  switch(record$kind,
    components = record_pca_fd(record),
    curves = record_fd(record),
    operator = record_lfd(record),
    record_basis(record)
  )
}

basis_record <- function(basis) {
  domain <- as.numeric(basis$rangeval)
  params <- as.numeric(basis$params)
  dropped <- as.list(as.integer(basis$dropind) - 1L)
  size <- as.integer(basis$nbasis)
  switch(basis$type,
    bspline = list(
      kind = "bspline", domain = domain, order = size - length(params),
      breaks = c(domain[1], params, domain[2]), drop = dropped
    ),
    fourier = list(
      kind = "fourier", domain = domain, n_basis = size, period = params, drop = dropped
    ),
    monom = list(kind = "monomial", domain = domain, exponents = params, drop = dropped),
    power = list(kind = "power", domain = domain, exponents = params, drop = dropped),
    expon = list(kind = "exponential", domain = domain, rates = params, drop = dropped),
    polygonal = list(kind = "polygonal", breaks = params, drop = dropped),
    const = list(kind = "constant", domain = domain),
    refuse("A basis of type ", basis$type, " cannot be converted. Smooth into B-splines instead.")
  )
}

record_basis <- function(record) {
  domain <- flat(record$domain)
  dropind <- if (length(record$drop)) flat(record$drop) + 1
  exponents <- flat(record$exponents)
  rates <- flat(record$rates)
  # fda's constructors warn about their own handling of dropind.
  suppressWarnings(switch(record$kind,
    bspline = fda::create.bspline.basis(
      domain,
      norder = record$order, breaks = flat(record$breaks), dropind = dropind
    ),
    fourier = fda::create.fourier.basis(domain, record$n_basis, record$period, dropind),
    monomial = fda::create.monomial.basis(domain, length(exponents), exponents, dropind),
    power = fda::create.power.basis(domain, length(exponents), exponents, dropind),
    exponential = fda::create.exponential.basis(domain, length(rates), rates, dropind),
    polygonal = fda::create.polygonal.basis(argvals = flat(record$breaks), dropind = dropind),
    constant = fda::create.constant.basis(domain),
    refuse("fda has no counterpart of a ", record$kind, ".")
  ))
}

operator_record <- function(operator) {
  constant_weight <- function(weight) {
    weight <- if (inherits(weight, "fdPar")) weight$fd else weight
    ends <- weight$basis$rangeval
    values <- fda::eval.fd(seq(ends[1], ends[2], length.out = 10 * weight$basis$nbasis + 1), weight)
    if (diff(range(values)) > 1e-12 * max(abs(values))) {
      refuse("An Lfd whose weights vary with time cannot be converted. Use constant weights.")
    }
    values[1]
  }
  weights <- lapply(operator$bwtlist[seq_len(operator$nderiv)], constant_weight)
  list(kind = "operator", weights = unname(weights))
}

record_lfd <- function(record) {
  weights <- flat(record$weights)
  if (all(weights == 0)) {
    return(fda::int2Lfd(length(weights)))
  }
  # An operator has no domain, and fda evaluates the weights wherever the curves live.
  fda::vec2Lfd(weights, c(-1e300, 1e300))
}

# The first candidate that names all `count` things. fd() fills in "reps 1" and the like, which
# name nothing. smooth.basis() fills in "rep1", which a user might have written, so it comes last.
given_names <- function(count, ...) {
  all_match <- function(labels, pattern) all(grepl(pattern, labels))
  usable <- function(x) length(x) == count && !all_match(x, "^(reps|values)( \\d+)?$")
  candidates <- Filter(usable, list(...))
  if (length(candidates)) {
    labels <- candidates[[which.min(vapply(candidates, all_match, TRUE, "^(rep|value)\\d*$"))]]
    as.list(if (is.numeric(labels)) unname(labels) else as.character(labels))
  }
}

curves_record <- function(x) {
  coefs <- swap_curve_axis(x$coefs)
  if (anyNA(coefs)) {
    refuse(
      "Curve ", which(apply(is.na(coefs), 1, any))[1], " of this fd has NA coefficients, as ",
      "smooth.basis gives when a value is missing. Pass the measurements themselves instead."
    )
  }
  n <- nrow(coefs)
  labels <- c(dimnames(x$coefs), list(NULL, NULL, NULL))
  fdnames <- c(x$fdnames, list(NULL, NULL, NULL))
  reps <- fdnames[[2]]
  list(
    kind = "curves", basis = basis_record(x$basis), coefs = coefs,
    # For a single curve, fdnames may hold a caption such as "Station" rather than its name.
    ids = given_names(n, if (n > 1 || is.numeric(reps)) reps, labels[[2]], reps),
    variables = given_names(prod(dim(coefs)[-(1:2)]), fdnames[[3]], labels[[3]])
  )
}

# The core numbers unnamed curves from 0, which would only mislead in R.
record_ids <- function(ids) {
  ids <- flat(ids)
  if (!is.numeric(ids) || any(ids != seq_along(ids) - 1)) ids
}

# Numbers that differ get names that differ.
id_text <- function(ids) {
  if (!is.numeric(ids)) {
    return(ids)
  }
  text <- sprintf(c("%.15g", "%.0f")[1 + (is.finite(ids) & ids == round(ids))], ids)
  rounded <- which(suppressWarnings(as.numeric(text)) != ids)
  replace(text, rounded, sprintf("%.17g", ids[rounded]))
}

record_fd <- function(record) {
  coefs <- swap_curve_axis(record$coefs)
  p <- prod(dim(coefs)[-(1:2)])
  dim(coefs) <- c(dim(coefs)[1:2], if (p > 1) p)
  ids <- record_ids(record$ids)
  variables <- flat(record$variables)
  fdnames <- list(
    time = "time",
    reps = if (is.null(ids)) paste("reps", seq_len(ncol(coefs))) else ids,
    values = if (length(variables)) variables else if (p > 1) paste("values", 1:p) else "values"
  )
  dimnames(coefs) <- c(list(NULL, id_text(fdnames$reps)), if (p > 1) list(fdnames$values))
  fda::fd(coefs, record_basis(record$basis), fdnames)
}

components_record <- function(x) {
  average <- x$meanfd
  average$fdnames[[3]] <- sub("^mean ", "", average$fdnames[[3]])
  dimnames(average$coefs) <- NULL
  list(
    kind = "components", harmonics = curves_record(x$harmonics), mean = curves_record(average),
    values = as.array(x$values), varprop = as.array(x$varprop), scores = unname(as.array(x$scores)),
    ids = given_names(NROW(x$scores), rownames(x$scores)), center = x[["centerfns"]],
    weights = x[["weights"]], rotation = x[["rotmat"]]
  )
}

record_pca_fd <- function(record) {
  harmonics <- record_fd(record$harmonics)
  scores <- record$scores
  dimnames(scores) <- c(list(id_text(record_ids(record$ids))), dimnames(harmonics$coefs)[-1])
  result <- list(
    harmonics = harmonics, values = flat(record$values), scores = scores,
    varprop = flat(record$varprop), meanfd = record_fd(record$mean),
    centerfns = record$center, weights = flat(record$weights)
  )
  result$rotmat <- record$rotation
  structure(result, class = "pca.fd")
}

# A result carries the model file as raw bytes, so that it outlives any Python process.
attach_model_file <- function(x, path) {
  x$model <- readBin(path, "raw", file.size(path))
  x
}

# FALSE for a result of fda's own, which has none.
extract_model_file <- function(x, path) {
  if (is.raw(x[["model"]])) writeBin(x[["model"]], path)
  is.raw(x[["model"]])
}
