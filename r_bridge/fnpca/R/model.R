# A fitted Python model as plain R data, and back.

as_result <- function(model, input = NULL) {
  kind <- as_r(model$kind)
  result <- if (kind == "FPCA") linear_result(model) else nonlinear_result(model, kind)
  result$variance_explained <- as_r(model$variance_explained_)
  result$dated <- as_r(model$dated_)
  result$input <- input
  class(result) <- c("fnpca", oldClass(result))
  path <- tempfile()
  on.exit(unlink(path))
  model$save(path, include_curves = TRUE)
  attach_model_file(result, path)
}

linear_result <- function(model) {
  result <- from_record(as_r(core("linear.exchange")$to_components(model)))
  result$method <- "linear"
  result$harmlambda <- as_r(model$harmonic_lam_)
  result
}

nonlinear_result <- function(model, kind) {
  result <- list(
    scores = named_scores(model$scores_, model$ids_),
    center = from_core(model$center_),
    loss = as.vector(as_r(model$loss_history_)),
    method = if (kind == "NFunNN") "published" else "nonlinear"
  )
  if (kind != "NFunNN") {
    result$is_linear <- as_r(model$is_linear_)
    result$verdict <- as_r(model$verdict_)
    result$linear_variance_explained <- as_r(model$linear_$variance_explained_)
  }
  result
}

is_pca_fd <- function(object) inherits(object, "pca.fd")

as_model <- function(object) {
  if (!inherits(object, "fnpca") && !is_pca_fd(object)) {
    fnpca_error("Expected a result of fpca() or nfpca(), not ", class(object)[1], ".")
  }
  if (!is_pca_fd(object)) require_torch()
  path <- tempfile()
  on.exit(unlink(path))
  model <- if (extract_model_file(object, path)) core()$load(path)
  # varmx.pca.fd replaces the harmonics but keeps the file, so the object has the last word.
  if (is_pca_fd(object)) model <- core("linear.exchange")$from_components(as_record(object), model)
  model
}

curve_names <- function(ids) id_text(record_ids(as_r(ids$tolist())))

named_scores <- function(scores, ids) {
  scores <- as_r(scores)
  dimnames(scores) <- list(curve_names(ids), paste0("PC", seq_len(ncol(scores))))
  scores
}

# pca.fd keeps each variable's part of a score apart.
training_scores <- function(object) {
  if (length(dim(object$scores)) == 3) rowSums(object$scores, dims = 2) else object$scores
}

scores_fd <- function(model, scores) {
  record <- as_r(core("core.records")$to_record(model$to_curves(unname(scores))))
  record$ids <- rownames(scores)
  from_record(record)
}

#' Move a model between R and Python
#'
#' The file is the one that Python's `model.save()` writes and `pyfnpca.load()` opens. To keep a
#' model within R, [saveRDS()] is enough.
#'
#' @param object A result of [fpca()], [nfpca()] or [fda::pca.fd()].
#' @param path The file, by convention ending in `.npz`.
#' @param include_curves Whether to store the measurements of up to 2,000 training curves. Without
#'   them, [prediction_bands()] and [outliers()] of the model that is read need `calibration`.
#' @return `read_model()` gives a result like that of [fpca()] or [nfpca()], less the training
#'   data. `write_model()` gives `path`, invisibly.
#' @examples
#' path <- tempfile(fileext = ".npz")
#' write_model(fpca(growth$hgtf, argvals = growth$age), path)
#' predict(read_model(path), growth$hgtm[, 1:3])
#' @export
write_model <- function(object, path, include_curves = FALSE) {
  with_core(as_model(object)$save(path.expand(path), include_curves = isTRUE(include_curves)))
  invisible(path)
}

#' @rdname write_model
#' @export
read_model <- function(path) {
  path <- path.expand(path)
  with_core({
    if (as_r(core("core.archive")$read_archive(path)[[1L]]$get("kind")) != "FPCA") require_torch()
    as_result(core()$load(path))
  })
}
