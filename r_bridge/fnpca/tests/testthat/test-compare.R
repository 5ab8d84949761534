test_that("check_parity agrees with exact fda and shows stock fda's error", {
  table <- check_parity(temperature, 4, fdPar(year, lambda = 1e5))
  expect_true(all(table$agrees))
  expect_lt(max(table$exact), 1e-10)
  expect_gt(table$stock[table$quantity == "scores"], 1e-2)
  expect_output(print(table), "results agree")
  expect_true(all(check_parity(temperature, 1, centerfns = FALSE)$agrees))
  expect_error(check_parity(daily), "smooth.basis")
})

test_that("compare_fpca sees that bumps are nonlinear", {
  table <- suppressMessages(compare_fpca(bumps, nharm = 1, folds = 2))
  expect_named(table, c("method", "nharm", "rmse", "se", "recommended"))
  expect_equal(table$method[table$recommended], "nonlinear")
  expect_output(print(table), "onlinear FPCA")
  expect_plots(table)
})

test_that("compare_fpca says when the nonlinear model stayed linear", {
  table <- suppressMessages(compare_fpca(study$x, 2, study$t, 2, subjects = study$subjects))
  expect_output(print(table), "stayed linear")
})
