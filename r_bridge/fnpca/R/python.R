# Finding a Python with the libraries that the core needs, and loading the core.

# Named by the module that each one provides.
requirements <- c(
  numpy = "numpy>=2", scipy = "scipy>=1.15", pandas = "pandas>=2.2",
  sklearn = "scikit-learn>=1.6", tqdm = "tqdm>=4.66", formulaic = "formulaic>=1.2"
)
# Only some calls need these.
extras <- c(
  torch = "torch>=2.4", chardet = "chardet>=7.4", openpyxl = "openpyxl>=3.1",
  pyarrow = "pyarrow>=16", jinja2 = "jinja2>=3.1", matplotlib = "matplotlib>=3.8"
)

loaded <- new.env()

core <- function(module = NULL) {
  if (is.null(loaded$core)) {
    # bootstrap.R makes the copy, where the link was lost.
    loaded$core <- import_core(system.file(c("python", "copy"), package = "fnpca"))
  }
  if (is.null(module)) loaded$core else python_module(paste0("pyfnpca.", module))
}

python_module <- function(name) reticulate::import(name, convert = FALSE)

import_core <- function(folders) {
  folder <- folders[file.exists(file.path(folders, "pyfnpca", "__init__.py"))][1]
  if (is.na(folder)) {
    fnpca_error(
      "This copy of fnpca lacks its Python code, because the checkout lost the symbolic link ",
      "inst/python/pyfnpca. Install it with remotes::install_local(), or clone again with ",
      "`git clone -c core.symlinks=true`."
    )
  }
  python <- tryCatch(reticulate::py_config(), error = function(e) {
    fnpca_error(
      "reticulate could not set up a Python: ", conditionMessage(e), "\nRestart R with the ",
      "environment variable RETICULATE_PYTHON set to the path of a Python 3.11 or later. ",
      "reticulate's own Python needs the internet the first time."
    )
  })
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

# What keeps a module from meeting its requirement, or "".
module_fault <- function(name, requirement) {
  if (!has_module(name)) {
    return(paste("lacks", name))
  }
  tryCatch(
    {
      version <- python_text(python_module(name)$`__version__`)
      release <- numeric_version(regmatches(version, regexpr("^\\d+(\\.\\d+)*", version)))
      is_old <- release < sub(".*>=", "", requirement)
      if (is_old) paste0("has ", name, " ", version, " where fnpca needs ", requirement) else ""
    },
    python.builtin.Exception = function(e) {
      paste0("has ", name, ", which failed to load (", python_message(e), ")")
    }
  )
}

require_modules <- function(wanted, advice = NULL) {
  faults <- mapply(module_fault, names(wanted), wanted)
  if (any(nzchar(faults))) {
    python <- reticulate::py_exe()
    fnpca_error(
      "The Python at ", python, " ", paste(faults[nzchar(faults)], collapse = ", and "),
      ". In a terminal, run\n  ", shQuote(python), " -m pip install ",
      paste(shQuote(wanted[nzchar(faults)]), collapse = " "), "\nand restart R. Or restart it ",
      "with RETICULATE_PYTHON set to \"managed\", so that reticulate installs it.", advice
    )
  }
}

# reticulate's own Python gets an extra at its first use, after the `notice`.
require_extras <- function(names, notice = NULL, advice = NULL) {
  core()
  if (!all(vapply(names, has_module, TRUE)) && isTRUE(reticulate::py_config()$ephemeral)) {
    if (!is.null(notice)) message(notice)
    reticulate::py_require(unname(extras[names]))
    python_module("importlib")$invalidate_caches()
  }
  require_modules(extras[names], advice)
}

require_torch <- function() {
  require_extras(
    "torch",
    notice = paste(
      "The nonlinear model needs torch, which reticulate now installs, once. On Linux that takes",
      "about 5 GB. To avoid it, interrupt, and restart R with RETICULATE_PYTHON set to a Python",
      "that has torch's small CPU build."
    ),
    advice = paste(
      "\nOnly the nonlinear model needs torch: fpca() works without it. If R's own torch package",
      "is loaded (nFunNN loads it), restart R without it."
    )
  )
}
