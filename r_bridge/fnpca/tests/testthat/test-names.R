heights <- fpca(girls)
adult <- girls["18", ]
early <- girls[1:12, ]

test_that("augment joins by id, though some id is no curve's", {
  data <- data.frame(id = rev(colnames(girls)), k = 1:54)
  data$id[3] <- "stranger"
  expected <- replace(unname(heights$scores[54:1, 1]), 3, NA)
  forms <- list(
    data, data.frame(k = data$k, row.names = data$id), data.frame(child = factor(data$id))
  )
  for (form in forms) {
    expect_warning(rows <- augment(heights, data = form), "stranger", class = "fnpca_warning")
    expect_equal(rows$.fittedPC1, expected)
  }
  expect_fails(augment(heights, data = data.frame(id = paste0("x", 1:54))), "No curve is called")
  unnamed <- fpca(unname(girls), argvals = ages)
  expect_equal(augment(unnamed, data = data.frame(id = 54:1))$.id, as.character(54:1))
  expect_fails(augment(unnamed, data = data.frame(id = c(99, 53:1))), "'99'")
})

test_that("every augment method joins by id", {
  data <- data.frame(id = rev(colnames(girls)))
  results <- list(
    fpca_regression(early, adult, nharm = 2), register_curves(girls[11:31, ]),
    compare_groups(girls, adult > 165, n_permutations = 19)
  )
  for (result in results) {
    expect_equal(augment(result, data = data)[-1], augment(result)[54:1, ], ignore_attr = TRUE)
  }
  long <- as_long(boys[1:12, 3:1], ages)
  rows <- augment(results[[1]], boys[1:12, 1:3], data = long)
  expect_equal(rows$.fitted, unname(predict(results[[1]], boys[1:12, ])[long$id]))
})

test_that("weights go by the variables' names in every fit", {
  weights <- c("Knee Angle" = 0.2, "Hip Angle" = 5)
  expect_equal(fpca(gait, 1, weights = weights)$scores, fpca(gait, 1, weights = c(5, 0.2))$scores)
  wrong <- c(Knee = 0.2, "Hip Angle" = 5)
  fits <- list(
    fpca, nfpca, efpca, compare_fpca, function(...) mfpca(..., subjects = rep(1:13, 3)),
    function(...) fpca_regression(..., y = 1:39)
  )
  for (fit in fits) expect_fails(fit(gait, weights = wrong), "weights has no entry for 'Knee A")
  expect_fails(fpca(gait, weights = c(weights, Ankle = 1)), "entry for 'Ankle'")
})

test_that("ids of 16 digits stay apart, and longer ones are refused", {
  ids <- 1234567890123400 + 1:30
  names <- sprintf("%.0f", ids)
  long <- transform(as_long(girls[, 1:30], ages), id = rep(ids, each = 31))
  p <- fpca(long)
  expect_equal(rownames(p$scores), names)
  expect_equal(unique(read_curves(long)$id), names)
  expect_equal(unique(read_curves(cbind(long, visit = 1), visits = "visit")$subject), names)
  expect_equal(augment(p, data = data.frame(id = rev(ids)))$.id, rev(names))
  lists <- list(Ly = asplit(girls[, 1:30], 2), Lt = rep(list(ages), 30), Lid = as.list(ids))
  expect_equal(fpca(lists)$scores, p$scores)
  m <- mfpca(study$x[, 1:90], rep(ids, each = 3), 1, study$t)
  expect_equal(rownames(m$between$scores), names)
  expect_length(compare_groups(girls, rep(ids[1:2], 27), n_permutations = 19)$sizes, 2)
  expect_fails(fpca(transform(long, id = 100 * id)), "Read the ids as text")
})

test_that("a round number matches the name that R makes of it", {
  long <- transform(as_long(early, ages), id = rep(1e5 * 1:54, each = 12))
  y <- stats::setNames(adult, 1e5 * 1:54)
  expect_equal(unname(fpca_regression(long, rev(y), nharm = 2)$y), unname(adult))
})

test_that("what is known of each curve is matched by its ids, or refused", {
  fit <- function(y, ...) fpca_regression(early, y, nharm = 2, ...)
  expect_equal(fit(rev(adult))$y, adult)
  expect_equal(fit(data.frame(id = names(adult), adult, row.names = NULL)[54:1, ])$y, adult)
  expect_equal(fit(tapply(adult, names(adult), mean)[54:1])$y, adult)
  expect_fails(fit(stats::setNames(adult, paste0("x", 1:54))), "y has no entry for 'girl01'")
  expect_fails(fit(stats::setNames(adult, replace(names(adult), 5, "girl55"))), "'girl05'")
  expect_fails(fit(c(adult, girl01 = 1)), "several different entries for 'girl01'")
  expect_fails(fit(cbind(adult, other = 1)), "y must be one column")
  known <- data.frame(id = colnames(girls), later = girls["12", ], row.names = NULL)
  terms <- function(covariates) fit(adult, covariates = covariates)$terms
  expect_equal(terms(known[54:1, ]), terms(known[2]))
})

test_that("names that repeat are those of subjects", {
  arm <- stats::setNames(rep(c("a", "b"), each = 60), study$subjects)
  result <- compare_groups(study$x, rev(arm), study$t, study$subjects, n_permutations = 19)
  expect_equal(as.character(result$groups), unname(arm))
})

test_that("fda's own misspelt names are taken, with a message", {
  expect_message(
    result <- compare_groups(temperature, CanadianWeather$region, n_permutations = 19),
    "'Uranium Cty' as .*'Uranium City'"
  )
  expect_equal(as.character(result$groups), unname(CanadianWeather$region))
})

test_that("a date among the covariates is a number", {
  born <- as.Date("2000-01-01") + (1:54 * 37) %% 101
  fit <- function(born) fpca_regression(early, adult, covariates = data.frame(born), nharm = 2)
  r <- fit(born)
  expect_equal(r$terms, fit(as.numeric(born))$terms)
  expect_equal(r$terms, fit(as.difftime(24 * as.numeric(born), units = "hours"))$terms)
  expect_equal(fit(as.POSIXct(born))$terms$estimate, r$terms$estimate / 86400)
  expect_equal(predict(r, early, covariates = data.frame(born = as.POSIXct(born))), fitted(r))
  expect_equal(unname(fpca_regression(early, born, nharm = 2)$y), as.numeric(born))
})

test_that("scores, times, columns and counts go by their names", {
  expect_equal(as_curves(heights, c(PC2 = 1, PC1 = 9)), as_curves(heights, c(9, 1)))
  expect_fails(as_curves(heights, c(PC2 = 1, PC3 = 9)), "no entry for 'PC1'")
  p <- fpca(daily, argvals = days)
  expect_equal(fpca(daily, argvals = rev(days))$scores, p$scores)
  expect_fails(predict(p, `rownames<-`(daily, c(rownames(daily)[365:2], "x"))), "no row 'x'")
  long <- as_long(girls, ages)
  expect_equal(fpca(long, columns = c(t = "t", y = "y", id = "id"))$scores, heights$scores)
  long <- long[seq(1, nrow(long), by = 4), ]
  lists <- list(Ly = split(long$y, long$id), Lt = rev(split(long$t, long$id)))
  expect_equal(fpca(lists)$scores, fpca(long)$scores)
  expect_equal(fpca(lists$Ly, argvals = lists$Lt)$scores, fpca(long)$scores)
  x <- study$x + outer(sin(4 * pi * study$t), cos(1:120 * 2))
  m <- mfpca(x, study$subjects, c(within = 2, between = 1), study$t)
  expect_equal(colnames(m$scores), c("Between1", "Within1", "Within2"))
  expect_fails(efpca(girls, c(timing = 1, size = 1)), "no entry for 'amplitude'")
})

test_that("warps and landmarks go by their names", {
  marks <- cbind(start = 8 + cos(1:54), peak = 13 + sin(1:54))
  r <- register_curves(girls, landmarks = marks)
  expect_equal(apply_warps(r, r$curves[3:1])$coefs, r$aligned$coefs[, 3:1])
  expect_fails(apply_warps(r, fitted(fpca(boys))), "no entry for 'boy01'")
  expect_equal(predict(r, girls, landmarks = marks[, 2:1])$warps, r$warps)
  expect_fails(predict(r, girls, landmarks = `colnames<-`(marks, 1:2)), "no entry for 'start'")
})

test_that("colours go by the names of curves or groups", {
  withr::local_pdf(NULL)
  drawn <- NULL
  local_mocked_bindings(draw_part = function(kind, part) drawn <<- rbind(drawn, part))
  red <- function(...) {
    drawn <<- NULL
    plot(heights, "scores", ...)
    sort(drawn$id[drawn$col == "red"])
  }
  expect_equal(red(col = c(girl08 = "red")), "girl08")
  size <- ifelse(adult > 170, "tall", "short")
  expect_equal(red(groups = size, col = c(tall = "red", short = "grey")), names(which(adult > 170)))
})
