"""Fit a memory-mapped file several times larger than the memory that the process may allocate.

The limit is Linux's RLIMIT_DATA. It counts the heap, not the file's pages, which the system can
drop at any time.
"""

import argparse
import multiprocessing
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from linear_speed import T, curves, ours

MEGABYTE = 2**20


def fit_within(path, limit):
    resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
    mapped = np.load(path, mmap_mode="r")
    try:
        np.array(mapped)
    except MemoryError:
        start = time.perf_counter()
        return ours(mapped), time.perf_counter() - start
    raise RuntimeError("The file fits in memory, so the limit is too high or is not enforced.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--curves", type=int, default=1_000_000)
    parser.add_argument("--megabytes", type=int, default=500)
    arguments = parser.parse_args()
    values = curves(arguments.curves)
    with (
        tempfile.TemporaryDirectory() as folder,
        multiprocessing.get_context("spawn").Pool(1) as pool,
    ):
        path = Path(folder) / "curves.npy"
        np.save(path, values)
        scores, seconds = pool.apply(fit_within, (path, arguments.megabytes * MEGABYTE))
    print(
        f"{len(values):,} curves of {len(T)} points, {values.nbytes / MEGABYTE:,.0f} MB, within "
        f"{arguments.megabytes} MB: {seconds:.1f} s. The scores differ from those in memory by "
        f"{np.abs(scores - ours(values)).max():.0e}."
    )
