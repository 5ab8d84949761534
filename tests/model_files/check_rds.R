# Rscript check_rds.R PACKAGE FILE...: checks that each file's fits give the answers saved with them.
# A file that does not exist yet is made, for a release with a new format.

arguments <- commandArgs(trailingOnly = TRUE)
pkgload::load_all(arguments[1], quiet = TRUE)

examples <- function() {
  t <- seq(0, 1, length.out = 15)
  bumps <- exp(-outer(t, seq(0.3, 0.7, length.out = 40), "-")^2 / 0.02)
  heights <- fda::growth$hgtf[, 1:20]
  ages <- fda::growth$age
  hours <- as.POSIXct("2024-01-01", tz = "UTC") + 3600 * seq_along(ages)
  list(
    linear = list(fit = fpca(heights, 2, argvals = ages), x = heights[, 1:3], t = ages),
    rotated = list(
      fit = fda::varmx.pca.fd(fpca(heights, 2, argvals = ages)), x = heights[, 1:3], t = ages
    ),
    timed = list(fit = fpca(heights, 2, argvals = hours), x = heights[, 1:3], t = hours),
    nonlinear = list(fit = nfpca(bumps, 1, argvals = t), x = bumps[, 1:3], t = t)
  )
}

answers <- function(case) {
  early <- seq_len(9)
  list(
    predict(case$fit, case$x, case$t), predict(case$fit, case$x[early, ], case$t[early]),
    residuals(case$fit), unname(fitted(case$fit)$coefs), unname(modes(case$fit)$coefs),
    glance(case$fit)$variance.explained
  )
}

for (path in arguments[-1]) {
  if (!file.exists(path)) {
    saveRDS(lapply(examples(), function(case) c(case, list(answers = answers(case)))), path)
  }
  cases <- readRDS(path)
  for (name in names(cases)) {
    stopifnot(all.equal(answers(cases[[name]]), cases[[name]]$answers, tolerance = 1e-6))
    print(summary(cases[[name]]$fit))
    writeLines(name)
  }
}
