test_that("results survive saveRDS into a new process", {
  fits <- list(varmx.pca.fd(fpca(bumps, 2, argvals = bump_times)), bump_fit())
  path <- withr::local_tempfile()
  saveRDS(fits, path)
  new <- replace(bumps[, 1:5], 3:9, NA)
  again <- in_new_r(function(path, new) lapply(readRDS(path), predict, new), path, new)
  expect_equal(again, lapply(fits, predict, new))
})

test_that("R and Python read each other's model files, and give the same numbers", {
  path <- withr::local_tempfile(fileext = ".npz")
  data <- core()$Observations(t(unname(bumps)), bump_times)
  core()$FPCA(2L)$fit(data)$save(path)
  expect_equal(
    predict(read_model(path), bumps), fpca(bumps, 2, argvals = bump_times)$scores
  )
  expect_error(residuals(read_model(path)), "no training data")

  for (fit in list(varmx.pca.fd(fpca(bumps, 2, argvals = bump_times)), bump_fit())) {
    write_model(fit, path)
    expect_equal(as_r(core()$load(path)$transform(data)), unname(fit$scores), tolerance = 1e-5)
    expect_equal(read_model(path)$scores, fit$scores, ignore_attr = TRUE)
  }
})

test_that("a pca.fd of fda's own can be written too", {
  path <- write_model(pca.fd(temperature), withr::local_tempfile())
  expect_equal(predict(read_model(path), temperature), fpca(temperature)$scores, tolerance = 1e-6)
})

test_that("a file that is no model is refused", {
  path <- withr::local_tempfile(lines = "id,t,y")
  expect_error(read_model(path), "model", class = "fnpca_error")
})
