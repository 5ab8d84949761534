"""The simulation study of the nFunNN paper: errors against the true curves at 101 times."""

import argparse

import numpy as np
import pandas as pd
from nfunnn_peer import run_peer

import pyfnpca as fn
from pyfnpca.linear import quiet
from pyfnpca.simulate import CASES, case_formula

GRID = np.linspace(0, 1, 101)
# L, J = R and K: the paper's own setting, then each varied alone.
TUNING = [(10, 20, 2), (15, 20, 2), (20, 20, 2), (10, 10, 2), (10, 15, 2), (10, 20, 3), (10, 20, 4)]


def draw(case, run, n_train=1000):
    sizes = enumerate((n_train, 1000))
    return [fn.simulate_case(case, n, random_state=[case, run, part]) for part, n in sizes]


def reconstructions(model, samples):
    model.fit(samples[0].observations)
    return [model.reconstruct(sample.observations, GRID) for sample in samples]


def floor(sample):
    """Least squares on the true formula, from the true latent values."""
    data, latent = sample.observations, sample.latent.copy()
    for _ in range(30):
        values = case_formula(sample.case, latent, data.t)
        slopes = [
            (case_formula(sample.case, latent + h, data.t) - values) for h in 1e-6 * np.eye(2)
        ]
        slopes = np.stack(slopes, axis=2) / 1e-6
        normal = slopes.mT @ slopes + 0.1 * np.eye(2)
        latent += np.linalg.solve(normal, slopes.mT @ (data.values - values)[..., None])[..., 0]
    return case_formula(sample.case, latent, GRID)


def nonlinear(samples, run):
    model = fn.NonlinearFPCA(random_state=run)
    projected = reconstructions(model, samples)
    encoded = [model.inverse_transform(model.encode(s.observations), GRID) for s in samples]
    return {"NonlinearFPCA": projected, "NonlinearFPCA, encoder alone": encoded}


METHODS = {
    "floor": lambda samples, run: {"floor": [floor(sample) for sample in samples]},
    "linear": lambda samples, run: {"FPCA": reconstructions(fn.FPCA(), samples)},
    "nonlinear": nonlinear,
    "published": lambda samples, run: {
        "NFunNN": reconstructions(fn.NFunNN(random_state=run), samples)
    },
    "peer": lambda samples, run: {
        "nfunnn 0.0.1": run_peer(*(sample.observations.values for sample in samples))[1:]
    },
}


def errors(fits, samples):
    parts = zip(("training", "test"), fits, samples, strict=True)
    return {
        f"{name} {measure.__name__}": measure(fit, sample.truth(GRID))
        for name, fit, sample in parts
        for measure in (fn.rmse, fn.rrmse)
    }


def main_table(methods, runs):
    for case in CASES:
        for run in range(runs):
            samples = draw(case, run)
            for method in methods:
                for name, fits in METHODS[method](samples, run).items():
                    yield {"case": case, "model": name, **errors(fits, samples)}


def tuning_table(methods, runs):
    for run in range(runs):
        for case in 1, 2, 4:
            samples = draw(case, run, 2000)
            for size, units, k in TUNING:
                shared = {"n_splines": size, "random_state": run}
                models = {
                    "published": fn.NFunNN(k, encoder_units=units, decoder_units=units, **shared),
                    "nonlinear": fn.NonlinearFPCA(k, hidden_units=units + units % 2, **shared),
                }
                for model in (models[method] for method in methods if method in models):
                    name = f"{type(model).__name__} L={size} J=R={units} K={k}"
                    fits = reconstructions(model, samples)
                    yield {"case": case, "model": name, **errors(fits, samples)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=10)
    parser.add_argument("--methods", nargs="+", choices=METHODS, default=list(METHODS)[:3])
    parser.add_argument("--tuning", action="store_true", help="vary L, J = R and K instead")
    parser.add_argument("--log", type=argparse.FileType("w"), help="write each run's row here")
    arguments = parser.parse_args()
    study, rows = tuning_table if arguments.tuning else main_table, []
    with quiet():
        for row in study(arguments.methods, arguments.runs):
            rows.append(row)
            if arguments.log:
                print(*row.values(), sep=",", file=arguments.log, flush=True)
    groups = pd.DataFrame(rows).groupby(["model", "case"], sort=False)
    table = groups.mean().assign(
        **groups["test rmse"].agg(["median", "max"]).add_prefix("test rmse ")
    )
    print(table.sort_index().round(4).to_string())
