test_that("predict agrees with the scores, also after varmx.pca.fd", {
  for (p in list(fpca(temperature, 3, fdPar(year, 2, 1e3)), fpca(daily, 3, argvals = days))) {
    data <- p$input$x
    rotated <- varmx.pca.fd(p)
    expect_equal(predict(p, data), p$scores)
    expect_equal(predict(rotated, data), rotated$scores, ignore_attr = "dimnames")
    expect_equal(rownames(predict(rotated)), colnames(daily))
    expect_gt(max(abs(rotated$scores - p$scores)), 1)
    expect_equal(fitted(rotated)$coefs, fitted(p)$coefs)
  }
})

test_that("one curve is scored in every form", {
  p <- fpca(girls, 3, argvals = ages)
  expected <- predict(p, boys)["boy02", , drop = FALSE]
  expect_equal(predict(p, boys[, "boy02", drop = FALSE]), expected)
  expect_equal(predict(p, as_long(boys, ages)[62:32, ]), expected)
  expect_equal(c(predict(p, unname(boys[, 2]))), c(expected))
  expect_equal(predict(p, predict(p, boys, type = "fd")[2]), expected)
  expect_equal(dim(predict(p, 100, argvals = 4)), c(1, 3))
})

test_that("a time outside the range names the curve, whatever it is called", {
  p <- fpca(girls, argvals = ages)
  late <- data.frame(id = "n_components", t = c(5, 19), y = c(110, 170))
  expect_error(predict(p, late), "19 of curve 'n_components'.*rangeval", class = "fnpca_error")
  expect_equal(nrow(predict(fpca(girls, rangeval = c(1, 20)), late)), 1)
  expect_error(predict(p, t(unname(boys))), "transpose")
})

test_that("data are fitted plus residuals, in the form of the data", {
  for (m in list(fpca(bumps, 2, argvals = bump_times), bump_fit())) {
    expected <- bumps - eval.fd(bump_times, fitted(m))
    expect_equal(colnames(fitted(m)$coefs), colnames(bumps))
    expect_lt(max(abs(residuals(m) - expected)), 1e-4)
    shuffled <- withr::with_seed(1, sample(length(bumps)))
    long <- as_long(bumps, bump_times)[shuffled, ]
    expect_lt(max(abs(residuals(m, long) - expected[shuffled])), 1e-4)
    x <- smooth.basis(bump_times, bumps, create.fourier.basis(c(0, 1), 9))$fd
    left <- eval.fd(bump_times, x) - eval.fd(bump_times, predict(m, x, type = "fd"))
    expect_lt(max(abs(eval.fd(bump_times, residuals(m, x)) - left)), 1e-5)
  }
  p <- fpca(temperature)
  expect_equal(residuals(p)$coefs, temperature$coefs - fitted(p)$coefs, ignore_attr = TRUE)
})

test_that("modes count from 1 and pass through the centre", {
  p <- fpca(temperature)
  along <- modes(p, 2, steps = 1)$coefs - p$meanfd$coefs
  expect_equal(c(along), sqrt(p$values[2]) * p$harmonics$coefs[, 2], ignore_attr = TRUE)
  m <- bump_fit()
  middle <- eval.fd(bump_times, modes(m))[, 3]
  expect_lt(max(abs(middle - eval.fd(bump_times, m$center))), 1e-2)
  expect_error(modes(p, 0), "1 to 2")
})

test_that("row names keep the times that argvals gave them", {
  months <- 12 * ages
  p <- fpca(girls, argvals = months)
  expect_equal(predict(p, girls), p$scores)
  expect_equal(predict(p, boys[4:9, ]), predict(p, boys[4:9, ], argvals = months[4:9]))
})
