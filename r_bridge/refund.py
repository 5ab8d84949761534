"""R's refund, as a source of data and a peer. conda-forge builds it for an older R than ours, so it
runs in a process of its own, from the environment that `make refund` builds."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pyfnpca import Observations
from pyfnpca.inference.units import subject_groups

from .session import MissingRError

_RSCRIPT = Path(sys.prefix).parent / ".peers/refund/bin/Rscript"
_DTI = """
data(DTI, package = "refund")
table <- data.frame(DTI[c("ID", "visit", "case", "sex", "pasat")], DTI$cca)
write.csv(table, "dti.csv", row.names = FALSE)
"""
_FACE = """
for (k in c(0, seq_along(Sys.glob("*.in")) - 1)) {  # the first call only loads code
  table <- as.matrix(read.table(paste0(k, ".in")))
  visit <- ave(table[, 1], table[, 1], FUN = seq_along)
  time <- system.time(fit <- refund::mfpca.face(table[, -1], table[, 1], visit, twoway = FALSE))
  write(c(sum(time[1:2]), sapply(fit$evalues, sum)), paste0(k, ".numbers"))
  for (level in 1:2) write(fit$efunctions[[level]], paste0(k, ".", level), ncol(table) - 1)
}
"""
_PFFR = """
library(refund)
for (k in c(0, seq_along(Sys.glob("*.y")) - 1)) {  # the first call only loads code
  data <- read.csv(paste0(k, ".x"))
  data$id <- factor(data$id)
  data$Y <- as.matrix(read.table(paste0(k, ".y")))
  terms <- setdiff(names(data), c("Y", "id"))
  formula <- reformulate(c(terms, if (anyDuplicated(data$id)) "s(id, bs = 're')"), "Y")
  t <- seq(0, 1, length.out = ncol(data$Y))
  splines <- list(bs = "ps", k = scan("size", quiet = TRUE), m = c(2, 1))
  time <- system.time({
    fit <- pffr(formula, t, data, algorithm = "bam", bs.yindex = splines, bs.int = splines)
    capture.output(found <- coef(fit, n1 = length(t), n2 = 2)$smterms)
  })
  values <- sapply(paste0(terms, "(t)"), function(name) found[[name]]$value)
  write(values, paste0(k, ".coefs"), length(t))
  write(sum(time[1:2]), paste0(k, ".seconds"))
}
"""
_SINGLE_FACE = """
Y <- as.matrix(read.table("values"))
fit <- try(refund::fpca.face(Y, knots = min(35, ncol(Y) - 6), pve = 0.9999), silent = TRUE)
if (!inherits(fit, "try-error")) {
  write(fit$mu, "mean", 1)
  write(fit$evalues, "eigenvalues", 1)
  write(fit$efunctions, "harmonics", ncol(Y))
  write(fit$scores, "scores", nrow(Y))
}
"""


def _run(script: str, folder: str) -> None:
    if not _RSCRIPT.exists():
        raise MissingRError("refund is not installed. Run `make refund`.")
    (Path(folder) / "script.R").write_text(script)
    # The variables of our own R would make this one load the wrong packages.
    environment = {"PATH": f"{_RSCRIPT.parent}:/usr/bin:/bin", "OMP_NUM_THREADS": "1"}
    subprocess.run([_RSCRIPT, "script.R"], cwd=folder, env=environment, check=True)


def load_dti() -> tuple[Observations, pd.DataFrame]:
    """Fractional anisotropy along the corpus callosum, and each scan's case, sex and test score.

    The MRI/DTI data were collected at Johns Hopkins University and the Kennedy-Krieger Institute.
    """
    with tempfile.TemporaryDirectory() as folder:
        _run(_DTI, folder)
        table = pd.read_csv(Path(folder) / "dti.csv")
    table.index = table["ID"].astype(str) + "/" + table["visit"].astype(str)
    values = table.iloc[:, 5:]
    t = np.arange(1, values.shape[1] + 1)
    scans = Observations(values, t, variables="FA", subjects=table["ID"], visits=table["visit"])
    return scans, table[["case", "sex", "pasat"]]


def fpca_face(values: Any, count: int) -> tuple[Any, Any, Any] | None:
    """For curves at equal steps on [0, 1]: their fits by `count` components, those harmonics, and
    all eigenvalues. None if refund fails."""
    with tempfile.TemporaryDirectory() as folder:
        np.savetxt(f"{folder}/values", values, "%.9g")
        _run(_SINGLE_FACE, folder)
        if not Path(folder, "scores").exists():
            return None
        mean, eigenvalues, harmonics, scores = (
            np.loadtxt(f"{folder}/{name}", ndmin=2)
            for name in ("mean", "eigenvalues", "harmonics", "scores")
        )
    curves, size = mean.T + scores[:count].T @ harmonics[:count], len(mean)
    return curves, harmonics[:count] * np.sqrt(size), eigenvalues[:, 0] / size


def pffr(samples: Sequence[Observations], n_splines: int) -> list[tuple[Any, float]]:
    """For curves at equal steps: their numeric covariates' coefficient functions, and CPU seconds.

    Subjects with several curves get random functions.
    """
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "size").write_text(f"{n_splines}\n")
        for k, data in enumerate(samples):
            table = pd.DataFrame(data.covariates).assign(id=subject_groups(data.labels))
            table.to_csv(f"{folder}/{k}.x", index=False)
            np.savetxt(f"{folder}/{k}.y", data.values, "%.9g")
        _run(_PFFR, folder)
        return [
            (np.loadtxt(f"{folder}/{k}.coefs", ndmin=2), float(np.loadtxt(f"{folder}/{k}.seconds")))
            for k in range(len(samples))
        ]


def mfpca_face(samples: Sequence[Observations]) -> list[dict[str, Any]]:
    """For each sample: the harmonics `between` and `within` as rows, the `share`, CPU `seconds`."""
    with tempfile.TemporaryDirectory() as folder:
        for k, data in enumerate(samples):
            subjects = pd.factorize(data.subjects)[0] + 1
            np.savetxt(f"{folder}/{k}.in", np.column_stack([subjects, data.values]), "%.9g")
        _run(_FACE, folder)
        results = []
        for k in range(len(samples)):
            seconds, upper, lower = np.loadtxt(f"{folder}/{k}.numbers")
            between, within = (np.loadtxt(f"{folder}/{k}.{level}", ndmin=2) for level in (1, 2))
            share = upper / (upper + lower)
            results.append(
                {"between": between, "within": within, "share": share, "seconds": seconds}
            )
    return results
