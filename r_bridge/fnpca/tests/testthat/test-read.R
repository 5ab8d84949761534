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

trials <- data.frame(
  id = rep(c("Ann", "Bo", "Cy", "Di", "Ed", "Flo"), each = 4), session = c(1, 1, 2, 2),
  trial = 1:2, arm = rep(c("a", "b"), each = 12), speed = c(NA, 2:24 / 8)
)

test_that("a wide file's rows with one id are one subject's, and its other columns are kept", {
  path <- written(cbind(trials, t(girls[, 1:24])), row.names = FALSE)
  curves <- read_curves(path, visits = c("session", "trial"))
  first <- tidy(curves)[!duplicated(curves$id), ]
  expect_equal(first$id, paste(trials$id, trials$session, trials$trial, sep = "/"))
  expect_equal(first$subject, trials$id)
  expect_equal(first[c("trial", "arm", "speed")], trials[3:5], ignore_attr = TRUE)
  expect_equal(unname(fpca(curves)$scores), unname(fpca(girls[, 1:24])$scores))
  expect_equal(read_curves(path)$subject, curves$subject)
  visits <- written(cbind(trials[1], visit = 1:4, t(girls[, 1:24])), row.names = FALSE)
  expect_named(read_curves(visits), c("id", "subject", "t", "y", "visit"))
  expect_equal(nobs(fpca(read_curves(visits))), 24)
  result <- suppressWarnings(compare_groups(curves, "arm"), "fnpca_warning")
  expect_equal(result$sizes, c(a = 3, b = 3))
})

test_that("several columns tell apart the curves of a long data frame", {
  long <- cbind(trials[rep(1:24, each = 31), ], t = ages, y = c(girls[, 1:24]))
  expect_fails(fpca(long, visits = "session"), "visits=c\\('session', 'trial'\\)")
  p <- fpca(long, visits = c("session", "trial"))
  expect_equal(rownames(p$scores)[4], "Ann/2/2")
  expect_equal(residuals(p), c(residuals(fpca(girls[, 1:24]))))
  expect_equal(augment(p, data = trials[24:1, ])$.id, rev(rownames(p$scores)))
  expect_equal(fpca(read_curves(long, visits = c("session", "trial")))$scores, p$scores)
})

test_that("a data frame's other columns keep their classes, and one can name the subjects", {
  known <- data.frame(
    patient = rep(paste0("p", 1:18), 3), arm = factor(rep(c("z", "a"), each = 27), c("z", "a")),
    seen = as.Date("2020-01-01") + c(NA, 2:54), smokes = c(TRUE, FALSE, NA), dose = 1:54 / 3
  )
  long <- cbind(as_long(girls, ages), known[rep(1:54, each = 31), ], row.names = NULL)
  for (curves in list(read_curves(long), normalize_time(long))) {
    expect_equal(tidy(curves)[names(known)], long[names(known)])
    expect_equal(curves$subject, long$patient)
  }
  expect_equal(compare_groups(long, "arm", n_permutations = 19)$sizes, c(z = 18, a = 18))
})

test_that("names that recur in a matrix are not taken for subjects in silence", {
  x <- `colnames<-`(study$x, study$subjects)
  expect_warning(fpca(x, argvals = study$t), "called 's1'.*`subjects`", class = "fnpca_warning")
  expect_no_warning(fpca(x, argvals = study$t, subjects = colnames(x)))
})

test_that("a day can start at any hour", {
  hours <- as.POSIXct("2024-03-01 04:00", tz = "UTC") + 3600 * 0:71
  cut <- cut_series(hours, sin(0:71), start = "04:00")
  expect_equal(cut$t, rep(4:27, 3))
  path <- written(data.frame(time = format(hours, "%F %R"), y = sin(0:71)), row.names = FALSE)
  expect_equal(read_curves(path, period = "1D", start = "04:00"), cut)
})
