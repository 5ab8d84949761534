# Loading the bundled core, and calling it so that it behaves like R.

# Named by the module that each one provides.
requirements <- c(
  numpy = "numpy>=2", scipy = "scipy>=1.13", pandas = "pandas>=2.2",
  sklearn = "scikit-learn>=1.6", tqdm = "tqdm>=4.66"
)
torch_requirement <- "torch>=2.4"

loaded <- new.env()

fnpca_error <- function(...) stop(errorCondition(paste0(...), class = "fnpca_error"))

core <- function(module = NULL) {
  if (is.null(loaded$core)) {
    loaded$core <- import_core(system.file("python", package = "fnpca"))
  }
  if (is.null(module)) loaded$core else python_module(paste0("pyfnpca.", module))
}

python_module <- function(name) reticulate::import(name, convert = FALSE)

import_core <- function(folder) {
  if (!file.exists(file.path(folder, "pyfnpca", "__init__.py"))) {
    fnpca_error(
      "This copy of fnpca lacks its Python code, because the checkout lost the symbolic link ",
      "inst/python/pyfnpca. Clone again with `git clone -c core.symlinks=true`, or replace that ",
      "link with a copy of the repository's pyfnpca folder. Then install fnpca again."
    )
  }
  python <- reticulate::py_config()
  if (python$version < "3.11") {
    fnpca_error(
      "fnpca needs Python 3.11 or later, but ", python$python, " is ", python$version, ". ",
      "Restart R with RETICULATE_PYTHON set to a newer one, or to \"managed\" for reticulate's own."
    )
  }
  require_modules(requirements)
  module <- reticulate::import_from_path("pyfnpca", folder, convert = FALSE)
  version <- tryCatch(as_r(module$`__version__`), error = function(e) "unknown")
  if (version != utils::packageDescription("fnpca")$Version) {
    fnpca_error(
      "Another pyfnpca (version ", version, ") is already imported in this session's Python. ",
      "Restart R, and use fnpca before importing it."
    )
  }
  module
}

has_module <- function(name) !is.null(as_r(python_module("importlib.util")$find_spec(name)))

require_modules <- function(wanted) {
  absent <- wanted[!vapply(names(wanted), has_module, TRUE)]
  if (length(absent)) {
    python <- reticulate::py_exe()
    fnpca_error(
      "The Python at ", python, " lacks ", toString(names(absent)), ". In a terminal, run\n  ",
      paste(shQuote(python), "-m pip install", paste(shQuote(absent), collapse = " ")),
      "\nor restart R with RETICULATE_PYTHON set to \"managed\", so that reticulate installs it."
    )
  }
}

require_torch <- function() {
  core()
  if (!has_module("torch") && isTRUE(reticulate::py_config()$ephemeral)) {
    message(
      "The nonlinear model needs torch, which reticulate now installs, once. On Linux that takes ",
      "about 5 GB. To avoid it, interrupt, and restart R with RETICULATE_PYTHON set to a Python ",
      "that has torch's small CPU build."
    )
    reticulate::py_require(torch_requirement)
    python_module("importlib")$invalidate_caches()
  }
  require_modules(c(torch = torch_requirement))
  tryCatch(python_module("torch"), error = function(e) {
    fnpca_error(
      "The nonlinear model needs Python's torch, which failed to load: ", python_message(e),
      "\nfpca() works without it. If R's own torch package is loaded (nFunNN loads it), restart R ",
      "without it. Otherwise reinstall torch in ", reticulate::py_exe(), "."
    )
  })
  invisible()
}

as_r <- function(x) reticulate::py_to_r(x)

python_message <- function(condition) {
  if (!inherits(condition, "python.builtin.BaseException")) {
    conditionMessage(condition)
  } else if (inherits(condition, "pyfnpca.core.errors.Message")) {
    as_r(condition$spelled(as.list(r_terms)))
  } else if (inherits(condition, "python.builtin.OSError") && !is.null(as_r(condition$filename))) {
    paste0(as_r(condition$filename), ": ", as_r(condition$strerror), ".")
  } else {
    as_r(reticulate::import_builtins(convert = FALSE)$str(condition))
  }
}

# R's names for the terms in the core's messages.
r_terms <- c(
  n_components = "nharm", random_state = "seed", harmonic_lam = "harmlambda", lam = "lambda",
  variable_weights = "weights", center = "centerfns", domain = "rangeval", t = "argvals",
  cv = "folds", None = "NULL", "NaN" = "NA", row = "column", column = "row",
  "sample(s)." = "curve(s).", "feature(s)." = "time(s).", FPCA = "fpca()",
  NonlinearFPCA = "nfpca()", Observations = "a matrix with argvals",
  "True or False" = "TRUE or FALSE", "screen=False" = "screen = FALSE"
)

in_r_terms <- function(names) ifelse(names %in% names(r_terms), r_terms[names], names)

# Evaluates `code`, turning Python's errors, warnings and progress into R's conditions.
with_core <- function(code) {
  listener <- core("core.progress")$listener
  token <- listener$set(function(text) message(as_r(text)))
  catcher <- python_module("warnings")$catch_warnings(record = TRUE)
  caught <- catcher$`__enter__`()
  on.exit({
    catcher$`__exit__`(NULL, NULL, NULL)
    listener$reset(token)
  })
  result <- tryCatch(
    code,
    python.builtin.Exception = function(e) fnpca_error(python_message(e))
  )
  texts <- vapply(as_r(caught), function(each) python_message(each$message), "")
  for (text in unique(texts)) warning(warningCondition(text, class = "fnpca_warning"))
  result
}

# R writes 4 where Python needs an integer.
as_setting <- function(x) {
  if (inherits(x, c("basisfd", "Lfd"))) {
    return(to_core(x))
  }
  if (is.atomic(x) && anyNA(x)) {
    fnpca_error("A setting cannot be NA.")
  }
  is_whole <- is.numeric(x) && all(x == round(x) & abs(x) <= .Machine$integer.max)
  if (is_whole) as.integer(x) else x
}

# NULL draws the seed from R's generator, which set.seed() governs.
as_seed <- function(seed) if (is.null(seed)) sample.int(1e9, 1) else as_setting(seed)

to_core <- function(x) core("core.records")$from_record(as_record(x))

from_core <- function(x) from_record(as_r(core("core.records")$to_record(x)))
