fit <- fpca(girls)
adult <- girls["18", ]
regression <- fpca_regression(
  girls[1:12, ], adult,
  covariates = data.frame(later = girls["12", ]), nharm = 2
)
groups <- compare_groups(fit, adult > 165, n_permutations = 99, seed = NULL)
registration <- register_curves(girls[11:31, 1:10])
resampled <- bootstrap_fpca(fit, 40)
bands <- prediction_bands(fit, type = "curve")

test_that("every method refuses an argument that it does not know", {
  skip_if_not_installed("ggplot2")
  withr::local_pdf(NULL)
  results <- list(
    fit, summary(fit), regression, groups, summary(groups), registration, resampled, bands,
    fmm(y ~ adult, list(y = t(girls)), ages),
    outliers(fit), check_parity(temperature), read_curves(as_long(girls, ages)),
    structure(temperature, class = c("fnpca_fd", "fd")),
    structure(
      data.frame(method = "linear", nharm = 1, rmse = 1, se = 0, recommended = TRUE),
      class = c("fnpca_comparison", "data.frame")
    )
  )
  names(results) <- vapply(results, function(x) class(x)[1], "")
  methods <- getNamespaceInfo("fnpca", "S3methods")
  methods <- methods[methods[, 1] != "[", ]
  expect_gt(nrow(methods), 65)
  for (row in seq_len(nrow(methods))) {
    generic <- methods[[row, 1]]
    f <- if (grepl("autoplot", generic)) ggplot2::autoplot else get(generic)
    expect_error(
      f(results[[methods[[row, 2]]]], nonsense = 1), "no argument `nonsense`.*Remove it",
      class = "fnpca_error", label = paste(generic, methods[[row, 2]])
    )
  }
  expect_error(results$fnpca_curves[1, nonsense = 1], "nonsense")
  expect_fails(fitted(fit, girls), "has no name")
  expect_fails(plot(fit, "scores", type = "l"), "`type`.*which, components")
})

test_that("every export reads each of its arguments, and refuses others", {
  exports <- setdiff(getNamespaceExports("fnpca"), c("tidy", "glance", "augment"))
  methods <- ls(asNamespace("fnpca"), pattern = "[.]fnpca")
  expect_gt(length(exports), 20)
  for (name in c(exports, methods)) {
    f <- get(name)
    expect_equal(setdiff(names(formals(f)), c(all.names(body(f)), "...")), character(), info = name)
  }
  for (name in exports) {
    expect_error(get(name)(as_long(girls, ages), nonsense = 1), "argument .?nonsense", info = name)
  }
  expect_fails(read_curves("heights.csv", nonsense = 1), "`nonsense`.*layout")
  expect_fails(read_curves(as_long(girls, ages), sheet = 1), "`sheet`")
  expect_fails(nfpca(girls, n_components = 3), "`n_components`.*nharm")
  expect_fails(nfpca(girls, epochs = 3), "`epochs`.*hidden_units")
})

test_that("an argument that has no use beside the others is refused", {
  withr::local_pdf(NULL)
  calls <- alist(
    columns = fpca(girls, columns = c("id", "t", "y")),
    argvals = fpca(list(Ly = list(1), Lt = list(1)), argvals = ages),
    lambda = fpca(temperature, lambda = 10),
    basis = nfpca(temperature, basis = year),
    basis = compare_fpca(temperature, basis = year),
    lambda = mfpca(temperature, rep(1:7, 5), lambda = 10),
    basis = fpca_regression(temperature, 1:35, basis = year),
    argvals = predict(fit, argvals = ages),
    subjects = residuals(fit, subjects = 1:54),
    visits = outliers(fit, visits = 1:54),
    argvals = bootstrap_fpca(fit, argvals = ages),
    argvals = score_covariance(fit, argvals = ages),
    calibration = prediction_bands(fit, calibration = boys, type = "curve"),
    newdata = augment(fit, boys, data = girls),
    steps = modes(fit, steps = 1, percentiles = 50),
    visits = compare_groups(fit, adult > 165, visits = 1:54),
    conf.level = tidy(groups, "means", conf.level = 0.9),
    conf.level = tidy(regression, conf.int = FALSE, conf.level = 0.9),
    at = confint(regression, "covariates", at = 3),
    simultaneous = confint(regression, "covariates", simultaneous = TRUE),
    type = predict(regression, type = "class"),
    covariates = augment(regression, covariates = data.frame(later = 1:54)),
    include_curves = write_model(regression, tempfile(), include_curves = TRUE),
    landmarks = predict(registration, landmarks = 1:10),
    groups = plot(fit, groups = adult > 165),
    curves = plot(fit, "scores", curves = 1),
    components = plot(fit, "variance", components = 1)
  )
  for (k in seq_along(calls)) {
    expect_fails(eval(calls[[k]]), paste0("^", names(calls)[k], " .*has no use"))
  }
  expect_fails(fpca(temperature, rangeval = c(0, 400)), "defined from 0 to 365")
  expect_fails(fpca(daily, 2, year, argvals = days, rangeval = c(0, 400)), "beyond the basis")
})

test_that("components choose the harmonics that are drawn", {
  expect_equal(unique(fit_figure(fit, "harmonics", 2, NULL, NULL)$layers$lines$key), "PC2")
  local_mocked_bindings(plot.pca.fd = function(x, harm) stop("harm ", harm), .package = "fda")
  expect_error(plot(fit, components = 2), "harm 2")
})

test_that("tidy gives the level asked for, or says how to get it", {
  band <- tidy(regression, conf.level = 0.5)
  expect_equal(band$conf.low, confint(regression, level = 0.5)$lower)
  expect_equal(band$upper_simultaneous, confint(regression, level = 0.5, simultaneous = TRUE)$upper)
  terms <- tidy(regression, "covariates", conf.int = TRUE, conf.level = 0.5)
  expect_equal(terms$conf.high, confint(regression, "covariates", 0.5)$upper)
  expect_lt(terms$conf.high, tidy(regression, "covariates")$conf.high)
  expect_named(tidy(regression, conf.int = FALSE), c("variable", "t", "estimate"))

  expect_equal(tidy(groups, conf.level = 0.95), tidy(groups))
  seed <- groups$test$seed
  half <- compare_groups(fit, adult > 165, level = 0.5, n_permutations = 99, seed = seed)
  for (matrix in c("difference", "regions", "scores")) {
    expect_equal(tidy(groups, matrix, conf.level = 0.5), tidy(half, matrix))
  }

  expect_equal(tidy(resampled, conf.level = 0.95), tidy(resampled))
  expect_fails(tidy(resampled, conf.level = 0.5), "bootstrap_fpca\\(\\) again with level = 0.5")
  expect_fails(tidy(bands, conf.level = 0.5), "prediction_bands\\(\\) again")
})
