"""The defaults of `FPCA` on noisy, spiked and repeated measurements."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

import pyfnpca as fn
from pyfnpca.linear import quiet

T = np.linspace(0, 1, 51)


def rank_two(n_curves, noise, seed, t=T):
    """Two independent measurements of the same curves, whose first share is 0.8; and the truth."""
    rng = np.random.default_rng(seed)
    z = rng.normal(size=(n_curves, 2)) * [2, 1]
    truth = z[:, :1] * np.sin(np.pi * t) + z[:, 1:] * np.sin(2 * np.pi * t)
    return *(truth + noise * rng.normal(size=(2, *truth.shape))), truth


def counts(runs):
    for shape in (200, 51), (1000, 51), (1000, 365):
        samples = (
            fn.simulate_case(1, shape[0], n_points=shape[1], noise=1, random_state=seed)
            for seed in range(runs)
        )
        right = sum(fn.FPCA(0.95).fit(each.observations).n_components_ == 2 for each in samples)
        print(f"{shape}: 2 components in {right} of {runs}")


def shares(runs):
    for noise in 1, 2:
        samples = [rank_two(200, noise, seed)[0] for seed in range(runs)]
        results = [fn.bootstrap(fn.FPCA(2).fit(x), x, 200) for x in samples]
        share, lower, upper = np.array([r.explained_variance_ratio for r in results])[..., 0].T
        covered = np.mean((lower < 0.8) & (upper > 0.8))
        print(f"Noise {noise}: mean share {share.mean():.3f}, covered {covered:.0%}")


def spikes(runs):
    def error(values, t, seed):
        ids = np.repeat(np.arange(len(values)), values.shape[1])
        table = pd.DataFrame({"id": ids, "t": t.ravel(), "y": values.ravel()})
        new, _, truth = rank_two(300, 0.1, [seed, 1])
        model = fn.FPCA(2).fit(fn.Observations.from_long(table, domain=(0, 1)))
        return fn.rmse(model.reconstruct(fn.Observations(new, T), T), truth)

    for name, n_points in ("-999 in dense curves", 51), ("10 sd among 8 points", 8):
        ratios = []
        for seed in range(runs // 10):
            own = np.random.default_rng(seed).uniform(size=(200, 8))
            t = np.tile(T, (200, 1)) if n_points == 51 else own
            spiked = (clean := rank_two(200, 0.1, seed, t)[0]).copy()
            spiked[7, 3] = -999 if n_points == 51 else clean[7, 3] + 10 * clean.std()
            ratios.append(error(spiked, t, seed) / error(clean, t, seed))
        print(f"{name}: at most {max(ratios):.3f} of the clean fit's error")


def many_spikes(runs):
    """Their sizes rise from nothing, so no gap parts them from the noise."""
    laws = {"uniform": lambda u: 60 * u, "exponential": lambda u: -20 * np.log(u)}
    for name, law in (laws | {"log-uniform": lambda u: 400**u}).items():
        ratios = []
        for seed in range(runs):
            rng, (values, new, truth) = np.random.default_rng([seed, 2]), rank_two(200, 0.3, seed)
            clean, hit = fn.FPCA(2).fit(values), rng.integers(1, 201)
            values[range(hit), rng.integers(51, size=hit)] += truth.std() * law(rng.random(hit))
            errors = [fn.rmse(m.reconstruct(new), truth) for m in (fn.FPCA(2).fit(values), clean)]
            ratios.append(errors[0] / errors[1])
        print(f"{name} spikes: median and worst error", np.quantile(ratios, [0.5, 1]).round(2))


def heavy_tails(runs):
    laws = {"Student's 3": lambda rng: rng.standard_t(3, (60, 200))}
    for name, law in (laws | {"lognormal": lambda rng: rng.lognormal(size=(60, 200))}).items():
        fits = (fn.FPCA(1).fit(law(np.random.default_rng([seed, 3]))) for seed in range(4 * runs))
        print(f"{name}: {np.mean([len(fit.set_aside_) > 0 for fit in fits]):.1%} lose a value")


def bands(runs):
    for growth in 5, 20:
        noise = np.linspace(0.5 / growth, 0.5, len(T))
        new, again, _ = rank_two(2000, noise, [0, 1])
        models = (fn.FPCA(2).fit(rank_two(200, noise, seed)[0]) for seed in range(runs // 10))
        results = (model.prediction_bands(new) for model in models)
        covered = np.array([np.mean((b.lower < again) & (again < b.upper), 0) for b in results])
        print(
            f"Noise grows {growth}-fold: {covered.mean(0).min():.0%} to {covered.mean(0).max():.0%}"
            f" by time on average, {covered.min():.0%} to {covered.max():.0%} in single fits"
        )


def real_sets(folder):
    paths = [*folder.glob("ucr/*.csv"), *folder.glob("*_train.csv"), *folder.glob("*_long.csv")]
    sets = [fn.read_curves(path) for path in paths]
    count = sum(len(fn.FPCA(1).fit(data).set_aside_) for data in sets)
    print(f"{count} of {sum(data.size for data in sets):,} values set aside in {len(sets)} sets")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="holds the real sets, if wanted")
    parser.add_argument("--runs", type=int, default=100)
    arguments = parser.parse_args()
    with quiet():
        for study in counts, shares, spikes, many_spikes, heavy_tails, bands:
            study(arguments.runs)
        if arguments.folder:
            real_sets(arguments.folder)
