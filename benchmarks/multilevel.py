"""MultilevelFPCA beside refund's mfpca.face: errors, time and growth."""

import argparse
import time
import tracemalloc
import warnings

import numpy as np
import pandas as pd
from repeated_families import FAMILIES, T, simulate

import pyfnpca as fn
from r_bridge.refund import mfpca_face

DESIGNS = {
    "1 to 5 curves": {},
    "3 curves": {"curves": (3, 3)},
    "1 to 5 curves of 8 points": {"n_points": 8},
}


def squared_error(found, truth):
    """Summed over the first two harmonics, each with unit norm and its better sign."""
    found, truth = (x[:2] / np.linalg.norm(x[:2], axis=1, keepdims=True) for x in (found, truth))
    return 2 * (2 - np.abs(np.sum(found * truth[: len(found)], axis=1)).sum())


def timed(data):
    start = time.process_time()
    return fn.MultilevelFPCA().fit(data), time.process_time() - start


def accuracy(runs, designs=DESIGNS):
    rows = []
    for design in designs:
        for family in FAMILIES:
            samples = [simulate(family, 150, seed, **DESIGNS[design]) for seed in range(runs)]
            for sample, peer in zip(samples, mfpca_face([s.data for s in samples]), strict=True):
                model, seconds = timed(sample.data)
                ours = model.between_.harmonics_(T), model.within_.harmonics_(T)
                errors = [
                    squared_error(found, truth)
                    for pair in (ours, (peer["between"], peer["within"]))
                    for found, truth in zip(pair, sample[1:3], strict=True)
                ]
                rows.append((design, family, *errors, seconds, peer["seconds"]))
    names = ["design", "family", "between", "within", "peer between", "peer within", "s", "peer s"]
    table = pd.DataFrame(rows, columns=names).groupby(["design", "family"], sort=False).mean()
    ours, theirs = table["between"] + table["within"], table.iloc[:, 2:4].sum(axis=1)
    return table.assign(error_ratio=ours / theirs, time_ratio=table["s"] / table["peer s"])


def growth():
    rows = []
    for n_points in None, 8:
        for n_subjects in 1_000, 10_000:
            data = simulate("oblique levels", n_subjects, 0, (3, 3), n_points).data
            tracemalloc.start()
            seconds = timed(data)[1]
            megabytes = tracemalloc.get_traced_memory()[1] / 1e6
            tracemalloc.stop()
            seconds = seconds if n_points else timed(data)[1]  # tracing slows a short fit
            peer = np.nan if n_points else mfpca_face([data])[0]["seconds"]
            rows.append((n_points or len(T), len(data), seconds, megabytes, peer))
    return pd.DataFrame(rows, columns=["points", "curves", "s", "MB", "peer s"])


if __name__ == "__main__":
    parts = {
        "complete": lambda: accuracy(10, list(DESIGNS)[:2]),
        "sparse": lambda: accuracy(2, list(DESIGNS)[2:]),
        "growth": growth,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="+", choices=list(parts))
    warnings.simplefilter("ignore")
    for part in parser.parse_args().parts:
        print(parts[part]().round(3).to_string(), flush=True)
