test_that("the lecture's script runs with one word changed", {
  acceleration <- vec2Lfd(c(0, (2 * pi / 365)^2, 0), c(0, 365))
  par <- fdPar(year, acceleration, lambda = 1e5)
  x <- smooth.basis(days, daily, year, fdnames = list("Day", "Station", "Deg C"))$fd
  p <- fpca(x, nharm = 4, par)
  theirs <- pca.fd(x, nharm = 4, par)
  expect_s3_class(p, "pca.fd")
  expect_equal(names(p)[1:5], names(theirs))
  expect_equal(p$values[1:4], c(15169.135847, 1449.132370, 323.624267, 87.371886), tolerance = 1e-8)
  expect_equal(p$scores["St. Johns", 1], 77.058967, tolerance = 1e-7)
  expect_equal(p$harmonics$coefs, theirs$harmonics$coefs, ignore_attr = TRUE)
  expect_true(p$harmonics$basis == year)
  expect_draws(plot.pca.fd(p, cex.main = 0.9))
  expect_draws(plot(p, harm = 2))
  expect_draws(plot(p$harmonics))
  expect_draws(plotscores(p, loc = 0))
})

test_that("centerfns, a share of variance and cross-validation reach the core", {
  expect_equal(
    fpca(temperature, centerfns = FALSE)$values, pca.fd(temperature, centerfns = FALSE)$values
  )
  expect_equal(ncol(fpca(temperature, 0.98)$scores), 3)
  expect_gt(fpca(temperature, harmlambda = "cv")$harmlambda, 0)
})

test_that("a matrix is smoothed as its basis says", {
  par <- fdPar(year, 2, 100)
  from_fd <- fpca(smooth.basis(days, daily, par)$fd)
  expect_equal(fpca(daily, argvals = days, basis = par)$scores, from_fd$scores)
  expect_equal(fpca(daily, 2, fdPar(year), argvals = days)$meanfd$basis$rangeval, c(0, 365))
})

test_that("wide and long data with gaps give the same fit", {
  gappy <- replace(girls, cbind(rep(22:31, 20), rep(1:20, each = 10)), NA)
  wide <- fpca(gappy, argvals = ages)
  long <- stats::setNames(stats::na.omit(as_long(gappy, ages)), c("girl", "age", "cm"))
  long$girl <- factor(long$girl)
  expect_equal(fpca(long, columns = c("girl", "age", "cm"))$scores, wide$scores)
  expect_equal(rownames(wide$scores), colnames(girls))
})

test_that("row names and dates serve as times", {
  expected <- fpca(girls, argvals = ages)
  expect_equal(fpca(girls)$scores, expected$scores)
  dates <- as.Date("2020-01-01") + 4 * ages
  dated <- fpca(as_long(girls, dates))
  expect_equal(dated$scores, 2 * expected$scores, tolerance = 1e-5)
  expect_equal(predict(dated, girls, argvals = as.POSIXct(dates)), dated$scores)
  expect_error(predict(dated, girls, argvals = dates + 9), "2020-03", class = "fnpca_error")
})

test_that("an integer matrix with NA is read as it is, quietly, and left alone", {
  whole <- replace(round(girls), c(5, 100), NA)
  integers <- whole
  storage.mode(integers) <- "integer"
  copies <- unserialize(serialize(list(integers, whole), NULL))
  expect_silent(p <- fpca(integers, nharm = 2L, argvals = ages))
  expect_equal(p$scores, fpca(whole, nharm = 2, argvals = ages)$scores)
  expect_lt(max(abs(p$scores - fpca(girls, argvals = ages)$scores)), 1)
  expect_identical(list(integers, whole), copies)
})

test_that("several variables keep pca.fd's shapes", {
  times <- as.numeric(rownames(gait))
  x <- smooth.basis(times, gait, create.fourier.basis(c(0, 1), 11))$fd
  p <- fpca(x, 2)
  expect_equal(p$scores, pca.fd(x, 2)$scores, tolerance = 1e-2, ignore_attr = TRUE)
  expect_equal(predict(p, x), rowSums(p$scores, dims = 2))
  long <- cbind(as_long(gait[, , 1], times), knee = 1000 * c(gait[, , 2]))
  scaled <- fpca(long, columns = names(long), weights = "variance")
  expect_equal(predict(scaled), predict(fpca(gait, weights = "variance")), tolerance = 1e-5)
  expect_equal(dim(residuals(scaled)), c(nrow(long), 2))
})

test_that("mistakes are explained in R's terms", {
  fails <- expect_fails
  fails(fpca(t(daily), argvals = days), "transpose")
  fails(fpca(t(girls)), "Transpose")
  fails(fpca(daily, argvals = 1:3), "one time for each row")
  fails(fpca(temperature, nharm = 40), "^nharm=40 exceeds the rank")
  fails(fpca(temperature, nharm = 2.5), "^nharm must be")
  fails(fpca(temperature, nharm = NA), "NA")
  fails(fpca(girls, lambda = -1), "^lambda must be")
  fails(fpca(girls[, 1]), "one a column")
  fails(fpca(temperature, 2, 1e5), "harmfdPar must be")
  fails(fpca(temperature, argvals = days), "own times")
  fails(fpca(as.data.frame(girls)), "as.matrix")
  fails(fpca(transform(as_long(girls, ages), y = factor(y))), "'y' must be numeric")
  fails(fpca(list(1)), "not list")
  fails(nfpca(girls, layers = 3), "no argument `layers`")
})

test_that("the nonlinear fit bends, and is seeded", {
  before <- bumps + 0
  m <- bump_fit()
  expect_false(m$is_linear)
  expect_gt(m$variance_explained, 0.97)
  expect_lt(m$linear_variance_explained, 0.8)
  expect_equal(dimnames(m$scores), list(colnames(bumps), "PC1"))
  expect_s3_class(m$center, "fd")
  expect_identical(bumps, before)
})

test_that("the published method takes its settings and follows the seed", {
  fit <- function(seed) {
    nfpca(bumps, 2, bump_times, seed = seed, method = "published", epochs = 3, n_splines = 7)
  }
  expect_length(fit(1)$loss, 3)
  expect_equal(weight_functions(fit(1))[[1]]$basis$nbasis, 7)
  expect_identical(fit(1)$scores, fit(1)$scores)
  expect_false(identical(fit(1)$scores, fit(2)$scores))
  expect_identical(withr::with_seed(5, fit(NULL))$scores, withr::with_seed(5, fit(NULL))$scores)
})
