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
  second <- subset(tidy(p, "harmonics"), component == 2)
  expect_equal(second$value, c(eval.fd(second$t, p$harmonics[2])))
  expect_equal(glance(p)$variance.explained, sum(p$varprop))
  expect_equal(nobs(p), 54)
  rows <- augment(p, boys)
  expect_equal(rows$.id, colnames(boys))
  expect_equal(rows$.resid, unname(sqrt(colMeans(residuals(p, boys)^2))))
  expect_named(augment(bump_fit()), c(".id", ".fittedPC1", ".resid", ".beyond.range"))
  expect_named(glance(bump_fit()), names(glance(p)))
})

test_that("std.dev follows either rotation", {
  for (p in list(fpca(temperature, 3, rotation = "varimax"), varmx.pca.fd(fpca(temperature, 3)))) {
    expect_equal(tidy(p)$std.dev, unname(sqrt(colMeans(p$scores^2))))
  }
})

test_that("augment adds to the data that it is given, by id", {
  p <- fpca(girls)
  adults <- data.frame(adult = girls["18", ])[54:1, , drop = FALSE]
  expect_equal(augment(p, data = adults)$.fittedPC1, unname(p$scores[54:1, 1]))
  expect_equal(augment(p, data = adults)$adult, adults$adult)
  expect_equal(augment(p, data = as_long(girls, ages))$.id, rep(colnames(girls), each = 31))
  expect_equal(augment(p, data = data.frame(k = 1:54))$.id, colnames(girls))
  expect_fails(augment(p, data = data.frame(k = 1:5)), "5 rows for 54 curves")
})

test_that("a user's colours reach the curves that they are given for", {
  withr::local_pdf(NULL)
  drawn <- NULL
  local_mocked_bindings(draw_part = function(kind, part) drawn <<- part)
  plot(fpca(girls), "scores", col = ifelse(colnames(girls) == "girl08", "red", "grey"))
  expect_equal(drawn$label[drawn$col == "red"], "girl08")
})

test_that("every plot draws and restores the layout", {
  dated <- as_long(girls, as.Date("2020-01-01") + 4 * ages)
  unnamed <- fpca(unname(girls), 1, argvals = ages)
  fits <- list(fpca(temperature), fpca(gait), fpca(dated), unnamed, bump_fit())
  for (fit in fits) {
    for (which in c("modes", "scores", "variance", "fit")) {
      expect_draws(plot(fit, which, xlab = "Ours"))
    }
  }
  for (which in c("modes", "harmonics", "scores", "variance", "fit")) expect_plots(fits[[3]], which)
  expect_plots(fits[[1]], "scores", groups = CanadianWeather$region)
  expect_draws(screeplot(fits[[2]]))
  for (fit in fits[1:3]) expect_draws(biplot(fit))
  expect_draws(plot(bump_fit()))
  expect_plots(bump_fit(), "loss")
  expect_error(plot(fpca(girls), "fit", curves = "Ada"), "no curve Ada")
})
