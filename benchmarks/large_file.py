"""Run `pyfnpca fit` on a file several times larger than the memory that the process may have.

The file holds curves with known components. The limit is Linux's RLIMIT_DATA, so an allocation
past it fails. The scratch folder needs about four times the file's size.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow
from pyarrow import csv, parquet

import pyfnpca as fn

TIMES = np.linspace(0, 1, 1000)
CURVES_A_BATCH = 2000


def write_curves(path: Path, size: float) -> np.ndarray:
    """Write Case 1 curves until the file has this many bytes, and return their latent values."""
    names = ["id", *map(str, TIMES)]
    schema = pyarrow.schema([("id", "int64"), *((name, "float64") for name in names[1:])])
    if path.suffix == ".csv":
        writer = csv.CSVWriter(path, schema)
    else:
        writer = parquet.ParquetWriter(path, schema, use_dictionary=False, compression=None)
    latent = []
    with writer:
        while path.stat().st_size < size:
            batch = fn.simulate_case(
                1, CURVES_A_BATCH, n_points=len(TIMES), random_state=len(latent)
            )
            ids = len(latent) * CURVES_A_BATCH + np.arange(CURVES_A_BATCH)
            writer.write(pyarrow.table([ids, *batch.observations.values.T], schema=schema))
            latent.append(batch.latent)
    return np.concatenate(latent)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--format", choices=("csv", "parquet"), default="csv")
    parser.add_argument("--method", choices=("linear", "nonlinear"), default="linear")
    parser.add_argument("--file-gb", type=float, default=2.4)
    parser.add_argument("--memory-gb", type=float, default=0.6)
    parser.add_argument(
        "--scratch", help="a folder on disk; the system's temporary one unless given"
    )
    arguments = parser.parse_args()
    limit = int(arguments.memory_gb * 1e9)
    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        path, results = Path(scratch, f"curves.{arguments.format}"), Path(scratch, "results")
        latent = write_curves(path, arguments.file_gb * 1e9)
        start = time.perf_counter()
        command = ["fit", path, "-o", results, "--method", arguments.method]
        subprocess.run(
            [sys.executable, "-m", "pyfnpca", *command],
            # Each thread's stack and buffers would count against the limit.
            env={**os.environ, "OMP_NUM_THREADS": "1"},
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (limit, limit)),
            check=True,
        )
        seconds, usage = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
        size = path.stat().st_size
        scores = pd.read_csv(results / "scores.csv", index_col="id").to_numpy()
    agreement = min(abs(np.corrcoef(scores[:, k], latent[:, k])[0, 1]) for k in range(2))
    print(f"\n{len(latent):,} curves of {len(TIMES)} points: a file of {size / 1e9:.2f} GB")
    print(f"Limit {limit / 1e9:.2f} GB; peak resident memory {usage.ru_maxrss * 1024 / 1e9:.2f} GB")
    print(f"{seconds:.0f} s, of which {usage.ru_utime + usage.ru_stime:.0f} s on the processor")
    print(f"The scores' least correlation with the true ones: {agreement:.5f}")


if __name__ == "__main__":
    main()
