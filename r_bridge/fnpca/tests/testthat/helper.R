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

expect_draws <- function(code) {
  withr::local_pdf(NULL)
  grDevices::dev.control("enable")
  layout <- graphics::par("mfrow")
  testthat::expect_no_warning(code)
  testthat::expect_gt(length(grDevices::recordPlot()[[1]]), 2)
  testthat::expect_equal(graphics::par("mfrow"), layout)
}
