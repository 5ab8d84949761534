written <- function(table, ..., env = parent.frame()) {
  path <- withr::local_tempfile(fileext = ".csv", .local_envir = env)
  utils::write.csv(table, path, ...)
  path
}

test_that("a wide file gives the matrix's fit", {
  heights <- read_curves(written(t(girls)))
  expect_equal(fpca(heights)$scores, fpca(girls)$scores)
  expect_output(print(heights), "54 curves, with 1674 points at 31 times from 1 to 18")
  expect_output(print(summary(heights)), "points a curve")
  expect_equal(glance(subset(heights, t <= 2))$n.times, 5)
  expect_plots(heights)
  expect_fails(read_curves("no-such-file.csv"), "no-such-file.csv")
})

test_that("repeated curves are never merged in silence, and errors name R's argument", {
  path <- written(study$long, row.names = FALSE)
  expect_fails(fpca(study$long), "visits='visit'.*visits=FALSE")
  expect_equal(nobs(fpca(study$long, visits = FALSE)), 40)
  expected <- fpca(study$x, argvals = study$t)$scores
  expect_equal(fpca(study$long, visits = "visit")$scores, expected)
  for (curves in lapply(list(path, study$long), read_curves, visits = "visit")) {
    expect_equal(unique(curves$subject), unique(study$subjects))
    expect_equal(fpca(curves)$scores, expected)
  }
})

test_that("a series is cut by its own clock, and spans are normalised", {
  hours <- as.POSIXct("2024-03-30", tz = "Europe/Paris") + 3600 * 0:70
  cut <- cut_series(hours, as.POSIXlt(hours)$hour)
  expect_equal(unique(cut$id), c("2024-03-30", "2024-03-31", "2024-04-01"))
  expect_equal(cut$y, cut$t)
  trials <- data.frame(id = rep(c("a", "b"), each = 3), t = c(0:2, 1, 2, 5), y = 1:6)
  expect_equal(normalize_time(trials)$t, c(0, 0.5, 1, 0, 0.25, 1))
  expect_equal(normalize_time(trials)$duration, rep(c(2, 4), each = 3))
})
