"""The time of every public call, on small, large, rough, gappy and sparse curves.

Each call runs in a process of its own environment, with no thread variable set. Give `--against`
another checkout to get ratios to that in the same run, or `--one-thread` for ratios to one thread.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

ROOT = Path(__file__).parents[1]
THREAD_VARIABLES = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"
# Curves, points, whether they are rough, and the share of the values that is missing.
INPUTS = {
    "200 x 100": (200, 100, False, 0),
    "2000 x 100": (2_000, 100, False, 0),
    "200 x 1000": (200, 1_000, False, 0),
    "rough": (200, 600, True, 0),
    "rough, 5% missing": (200, 600, True, 0.05),
    "sparse": (200, 100, False, 0.92),
    "50 x 1440": (50, 1_440, True, 0),
}


def simulate(fn, n_curves, n_times, is_rough, missing):
    """Peaks that move, four to a subject."""
    rng, t = np.random.default_rng(7), np.linspace(0, 1, n_times)
    subjects = np.arange(n_curves) // 4
    places, heights = (
        rng.normal(size=(2, n_curves, 1)) / 2 + rng.normal(size=(2, n_curves, 1))[:, subjects]
    )
    values = (1 + 0.2 * heights) * np.exp(-(((t - 0.5 - 0.06 * places) / 0.15) ** 2))
    values += rng.normal(0, 0.05, values.shape)
    values += is_rough * rng.normal(0, 0.4 / np.sqrt(n_times), values.shape).cumsum(axis=1)
    values[rng.random(values.shape) < missing] = np.nan
    return fn.Observations(values, t), subjects, heights[:, 0] + rng.normal(size=n_curves)


def calls(fn, data, subjects, outcome, folder):
    """Each gives what it needs, untimed, and then the call itself."""
    nested = fn.Observations(data.values, data.t, subjects=subjects)
    table, page = folder / "curves.csv", folder / "report.html"
    pd.DataFrame(data.values, columns=data.t).to_csv(table, index_label="id")

    def linear():
        return fn.FPCA(2).fit(data)

    def nonlinear():
        return fn.NonlinearFPCA(2).fit(data)

    def mixed():
        known = fn.Observations(data.values, data.t, subjects=subjects, covariates={"x": outcome})
        return fn.FunctionalMixedModel("x").fit(known).coef_band()

    def command():
        arguments = "fit", table, "-qfo", folder / "out"
        subprocess.run(
            [sys.executable, "-m", "pyfnpca", *arguments], capture_output=True, check=True
        )

    alone = {
        "SVD": lambda: np.linalg.svd(np.nan_to_num(data.values), full_matrices=False),
        "read_curves": lambda: fn.read_curves(table),
        "smooth": lambda: fn.smooth(data),
        "FPCA": linear,
        "NonlinearFPCA": nonlinear,
        "MultilevelFPCA": lambda: fn.MultilevelFPCA().fit(nested),
        "FunctionalMixedModel": mixed,
        "ElasticFPCA": lambda: fn.ElasticFPCA().fit(data),
        "register": lambda: fn.register(data),
        "compare_groups": lambda: fn.compare_groups(data, outcome > 0),
        "FunctionalRegression": lambda: fn.FunctionalRegression().fit(data, outcome),
        "compare": lambda: fn.compare(data),
        "pyfnpca fit": command,
    }
    after = {
        "transform": lambda model: model.transform(data),
        "score": lambda model: model.score(data),
        "prediction_bands": lambda model: model.prediction_bands(data),
        "outliers": lambda model: model.outliers(data),
        "bootstrap": lambda model: fn.bootstrap(model, data),
        "write_report": lambda model: fn.write_report(page, model, data),
    }
    found = {name: (lambda: None, lambda _, call=call: call()) for name, call in alone.items()}
    for fit in linear, nonlinear:
        found |= {f"{fit.__name__} {name}": (fit, call) for name, call in after.items()}
    return found


def measure(arguments):
    """Prints a line of JSON for each call, with the best of up to three times."""
    import pyfnpca as fn

    warnings.simplefilter("ignore")
    for shape in filter(re.compile(arguments.inputs).search, INPUTS):
        with tempfile.TemporaryDirectory() as folder:
            found = calls(fn, *simulate(fn, *INPUTS[shape]), Path(folder))
            for name in filter(re.compile(arguments.calls).search, found):
                (prepare, call), times = found[name], []
                try:
                    while len(times) < 3 and sum(times) < 3:
                        ready, start = prepare(), time.perf_counter()
                        call(ready)
                        times.append(time.perf_counter() - start)
                except (AttributeError, TypeError, ValueError):  # not in this checkout, or refused
                    continue
                print(json.dumps([name, shape, min(times)]), flush=True)


def import_seconds(statement, environment):
    code = (
        f"import time; start = time.perf_counter(); {statement}; print(time.perf_counter() - start)"
    )
    run = [sys.executable, "-P", "-c", code]
    return min(float(subprocess.check_output(run, env=environment)) for _ in range(3))


def measured(root, n_threads=None):
    environment = {k: v for k, v in os.environ.items() if k not in THREAD_VARIABLES}
    environment |= {"PYTHONPATH": str(root)} | dict.fromkeys(
        THREAD_VARIABLES if n_threads else (), "1"
    )
    run = [sys.executable, __file__, *sys.argv[1:], "--measure"]
    rows = list(map(json.loads, subprocess.check_output(run, env=environment).splitlines()))
    for statement in "import pyfnpca", "import pandas, sklearn.base":
        rows.append([statement, "", import_seconds(statement, environment)])
    return pd.DataFrame(rows, columns=["call", "input", "s"]).set_index(["call", "input"]).s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", default="", help="a pattern that the calls' names match")
    parser.add_argument("--inputs", default="", help="the same for the inputs")
    parser.add_argument("--against", type=Path, metavar="CHECKOUT")
    parser.add_argument("--one-thread", action="store_true")
    parser.add_argument("--measure", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.measure:
        return measure(arguments)
    table = measured(ROOT).to_frame()
    if arguments.against:
        table["to that checkout"] = table.s / measured(arguments.against.resolve())
    if arguments.one_thread:
        table["to one thread"] = table.s / measured(ROOT, 1)
    print(table.round(3).to_string())


if __name__ == "__main__":
    main()
