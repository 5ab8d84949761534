# Puts the Python core into the package where git checked the link inst/python/pyfnpca out as text,
# as it does on Windows. pkgbuild runs this before a build, and `configure` before an install.

has_core <- function(folder) file.exists(file.path(folder, "pyfnpca", "__init__.py"))

# remotes installs from a copy of this folder alone, and notes in DESCRIPTION where it came from.
remote <- as.list(read.dcf("DESCRIPTION", c("RemoteType", "RemoteUrl", "RemoteSha"))[1, ])

cloned <- function() {
  folder <- tempfile()
  system2("git", c("clone", "-qn", "--", shQuote(c(remote$RemoteUrl, folder))))
  system2("git", c("-C", shQuote(folder), "checkout", shQuote(remote$RemoteSha), "--", "pyfnpca"))
  folder
}

if (!has_core("inst/python")) {
  roots <- c("../..", if (remote$RemoteType %in% "local") paste0(remote$RemoteUrl, c("/../..", "")))
  root <- Find(has_core, roots)
  if (is.null(root) && !has_core("inst/copy") && remote$RemoteType %in% c("xgit", "git2r")) {
    root <- cloned()
  }
  if (!is.null(root)) {
    unlink("inst/copy", recursive = TRUE)
    dir.create("inst/copy")
    invisible(file.copy(file.path(root, "pyfnpca"), "inst/copy", recursive = TRUE))
  }
  if (!has_core("inst/copy")) {
    stop(
      "fnpca's Python code was not found. In the whole repository, run ",
      "remotes::install_local(\"r_bridge/fnpca\").",
      call. = FALSE
    )
  }
}
