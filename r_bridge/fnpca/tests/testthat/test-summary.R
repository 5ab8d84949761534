test_that("print and summary describe both kinds of fit", {
  p <- fpca(temperature, 3)
  expect_output(print(p), "Linear FPCA of 35 curves.*Variance explained: 98")
  expect_output(print(summary(p)), "Largest: ")
  expect_output(print(summary(bump_fit())), "Nonlinear FPCA of 80.*linear FPCA: ")
})

test_that("the tidiers give data frames that match the fit", {
  p <- fpca(girls, 3)
  expect_equal(tidy(p)$std.dev^2, p$values[1:3])
  expect_equal(tidy(p)$percent, p$varprop)
  expect_equal(subset(tidy(p, "scores"), id == "girl02")$score, unname(p$scores[2, ]))
  middle <- subset(tidy(p, "modes"), component == 2 & step == 0)
  expect_equal(middle$value, c(eval.fd(middle$t, p$meanfd)))
  expect_equal(glance(p)$variance.explained, sum(p$varprop))
  rows <- augment(p, boys)
  expect_equal(rows$.id, colnames(boys))
  expect_equal(rows$.resid, unname(sqrt(colMeans(residuals(p, boys)^2))))
  expect_named(augment(bump_fit()), c(".id", ".fittedPC1", ".resid", ".beyond.range"))
  expect_named(glance(bump_fit()), names(glance(p)))
})

test_that("every plot draws and restores the layout", {
  dated <- as_long(girls, as.Date("2020-01-01") + 4 * ages)
  fits <- list(fpca(temperature), fpca(gait), fpca(dated), fpca(unname(girls), 1), bump_fit())
  for (fit in fits) {
    for (which in c("modes", "scores", "variance", "fit")) {
      expect_draws(plot(fit, which, xlab = "Ours"))
    }
  }
  expect_draws(plot(bump_fit()))
  expect_draws(plot(bump_fit(), "loss"))
  expect_error(plot(fpca(girls), "fit", curves = "Ada"), "no curve Ada")
})
