# Rscript check_rds.R PACKAGE FILE...: checks that each file's fits give the answers saved with them.
# A file that does not exist yet is made, for a release with a new format.

arguments <- commandArgs(trailingOnly = TRUE)
pkgload::load_all(arguments[1], quiet = TRUE)

examples <- function() {
  set.seed(1)
  t <- seq(0, 1, length.out = 21)
  peaks <- function(n) {
    values <- exp(-outer(t, runif(n, 0.3, 0.7), "-")^2 / 0.03) * rep(runif(n, 3, 6), each = 21)
    round(values + rnorm(length(values), sd = 0.1), 3)
  }
  x <- peaks(18)
  new <- peaks(2)
  case <- function(fit, x = new, times = t) list(fit = fit, x = x, t = times)
  both <- function(x) array(c(x, x^2), c(dim(x), 2), list(NULL, NULL, c("a", "b")))
  long <- data.frame(id = c(col(x)), t = t, y = c(x))[sort(sample(length(x), 120)), ]
  hours <- as.POSIXct("2024-01-01", tz = "UTC") + 3600 * seq_along(t)
  smoothed <- fda::smooth.basis(t, x, fda::create.bspline.basis(c(0, 1), 8))$fd
  waves <- fda::create.fourier.basis(c(0, 1), 3)
  subjects <- rep(1:6, each = 3)
  y <- x[8, ] + rnorm(18)
  list(
    linear = case(fpca(x, 2, argvals = t)),
    rotated = case(fda::varmx.pca.fd(fpca(x[, 1:8], 2, argvals = t))),
    timed = case(fpca(x[, 1:8], 2, argvals = hours), times = hours),
    functions = case(fpca(smoothed, 2)),
    variables = case(
      fpca(both(x), 2, argvals = t, basis = smoothed$basis, weights = "variance"), both(new)
    ),
    derivative = case(fpca(x[, 1:8], 2, argvals = t, deriv = 1)),
    sparse = case(fpca(long, 2, rangeval = c(0, 1))),
    nonlinear = case(nfpca(peaks(40), 2, argvals = t, hidden_units = 4)),
    flat = case(nfpca(x[, 1:10], 2, argvals = t)),
    published = case(nfpca(
      x, 2,
      argvals = t, method = "published", n_splines = 5, encoder_units = 4, decoder_units = 4,
      epochs = 50, activation = "tanh"
    )),
    multilevel = case(mfpca(x + rep(subjects, each = 21), subjects, argvals = t)),
    # These differ only in amplitude, since warps would double the file's size.
    elastic = case(efpca(outer(x[, 1], 1:6), 1, argvals = t)),
    registration = case(register_curves(x[, 1:6], t)),
    gaussian = case(fpca_regression(x, y, t, nharm = 2, basis = waves)),
    binomial = case(fpca_regression(x, factor(y > median(y)), t, nharm = 1, basis = waves))
  )
}

early <- function(x) if (is.matrix(x)) x[1:9, ] else x[1:9, , ]

# None of these refits, since a later release may fit differently.
questions <- list(
  fnpca = list(
    function(fit, x, t) predict(fit, x, t),
    function(fit, x, t) predict(fit, early(x), t[1:9]),
    function(fit, ...) if (inherits(left <- residuals(fit), "fd")) unname(left$coefs) else left,
    function(fit, ...) unname(fitted(fit)$coefs),
    function(fit, ...) unname(modes(fit)$coefs),
    function(fit, ...) glance(fit)$variance.explained
  ),
  fnpca_regression = list(
    function(fit, x, t) predict(fit, x, t),
    function(fit, x, t) predict(fit, early(x), t[1:9]),
    function(fit, ...) residuals(fit),
    function(fit, ...) unname(coef(fit)$coefs),
    function(fit, ...) confint(fit, at = c(0.2, 0.5))$estimate
  ),
  fnpca_registration = list(
    function(fit, ...) unname(apply_warps(fit, fit$curves)$coefs),
    function(fit, ...) augment(fit)$.shift,
    function(fit, ...) glance(fit)$timing.share
  )
)

answers <- function(case) {
  asked <- questions[[intersect(class(case$fit), names(questions))]]
  lapply(asked, function(question) question(case$fit, case$x, case$t))
}

for (path in arguments[-1]) {
  if (!file.exists(path)) {
    cases <- lapply(examples(), function(case) c(case, list(answers = answers(case))))
    stopifnot(!cases$nonlinear$fit$is_linear, cases$flat$fit$is_linear)
    saveRDS(cases, path, compress = "xz")
  }
  cases <- readRDS(path)
  for (name in names(cases)) {
    writeLines(paste("Checking", name))
    given <- answers(cases[[name]])
    # Version 2 recorded a regression's band, which was wrong.
    kept <- !vapply(cases[[name]]$answers, function(x) identical(names(x), c("lower", "upper")), NA)
    stopifnot(all.equal(given[kept], cases[[name]]$answers[kept], tolerance = 1e-6))
    print(summary(cases[[name]]$fit))
  }
}
