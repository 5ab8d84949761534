year <- fda::create.fourier.basis(c(0, 365), 65)
days <- fda::day.5
daily <- fda::CanadianWeather$dailyAv[, , "Temperature.C"]
temperature <- fda::smooth.basis(days, daily, year)$fd
girls <- fda::growth$hgtf
boys <- fda::growth$hgtm
ages <- fda::growth$age

as_long <- function(x, t) data.frame(id = colnames(x)[col(x)], t = t[row(x)], y = c(x))

# One bump at a random place: a family that no linear component describes.
bump_times <- seq(0, 1, length.out = 30)
bumps <- withr::with_seed(1, {
  places <- stats::setNames(stats::runif(80, 0.25, 0.75), paste0("bump", 1:80))
  exp(-outer(bump_times, places, "-")^2 / 0.02) + stats::rnorm(2400, sd = 0.02)
})

bump_fit <- local({
  fit <- NULL
  function() {
    if (is.null(fit)) fit <<- suppressMessages(nfpca(bumps, 1, bump_times))
    fit
  }
})

# Runs `f` in a new R process that has this same copy of fnpca attached.
in_new_r <- function(f, ..., start = callr::r) {
  environment(f) <- globalenv()
  start(
    function(path, f, ...) {
      if (dir.exists(file.path(path, "Meta"))) {
        library(fnpca, lib.loc = dirname(path))
      } else {
        pkgload::load_all(path, helpers = FALSE, quiet = TRUE)
      }
      f(...)
    },
    list(getNamespaceInfo("fnpca", "path"), f, ...)
  )
}

# Both ways of drawing a result.
expect_plots <- function(x, ...) {
  expect_draws(plot(x, ...))
  testthat::skip_if_not_installed("ggplot2")
  built <- testthat::expect_no_warning(ggplot2::ggplot_build(ggplot2::autoplot(x, ...)))
  testthat::expect_gt(nrow(built$data[[1]]), 0)
}

expect_fails <- function(code, text) testthat::expect_error(code, text, class = "fnpca_error")

# A result is whole only if it points at nothing in Python.
expect_plain <- function(x) {
  serialize(x, NULL, refhook = function(reference) stop("It holds a ", class(reference)[1]))
  testthat::succeed()
}

# Rank 2 with noise of sd 0.3: 40 subjects with 3 visits each, of whom the last 20 are treated.
study <- withr::with_seed(3, local({
  t <- seq(0, 1, length.out = 21)
  subjects <- rep(paste0("s", 1:40), each = 3)
  own <- stats::rnorm(40, sd = 2)[rep(1:40, each = 3)]
  truth <- sqrt(2) * (outer(sin(2 * pi * t), own) + outer(cos(2 * pi * t), stats::rnorm(120)))
  x <- truth + stats::rnorm(length(truth), sd = 0.3)
  colnames(x) <- paste(subjects, 1:3, sep = "/")
  long <- data.frame(id = subjects[col(x)], visit = (c(col(x)) - 1) %% 3 + 1, t = t, y = c(x))
  list(t = t, subjects = subjects, own = own, truth = truth, x = x, long = long)
}))

expect_draws <- function(code) {
  withr::local_pdf(NULL)
  grDevices::dev.control("enable")
  layout <- graphics::par("mfrow")
  testthat::expect_no_warning(code)
  testthat::expect_gt(length(grDevices::recordPlot()[[1]]), 2)
  testthat::expect_equal(graphics::par("mfrow"), layout)
}
