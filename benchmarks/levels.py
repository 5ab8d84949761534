"""How often 95% statements hold and 5% tests reject, on random studies, with widths and power."""

import argparse
import sys
import warnings
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from studies import REAL_SETS, Design, coefficient, draw, latent, with_effects

import pyfnpca as fn
from pyfnpca.inference.intervals import Interval

ONE_SAMPLE = {
    **{f"{n}": Design((n,)) for n in (6, 12, 30, 200)},
    **{f"{n}, skewed": Design((n,), skew=0.5) for n in (6, 12, 30)},
    **{f"{n}, very skewed": Design((n,), skew=1) for n in (12, 50)},
    "12 with 1 to 5 curves": Design((12,), most_curves=5),
    "20, each copied thrice": Design((20,), copies=3),
    "100 of 8 points": Design((100,), n_points=8),
    **{f"150 in sequence, {a}": Design((150,), correlation=a) for a in (0, 0.3, 0.7, 0.9)},
}
GROUPS = {
    **{f"{n} and {n}": Design((n, n)) for n in (6, 20, 100)},
    "10 and 50, the 10 thrice as spread": Design((10, 50), (3, 1)),
    "5 and 30, the 5 twice as spread": Design((5, 30), (2, 1)),
    "10, 20 and 40, spread 3, 2 and 1": Design((10, 20, 40), (3, 2, 1)),
    "15 and 45, skewed, the 15 twice as spread": Design((15, 45), (2, 1), 0.5),
    "The same, very skewed": Design((15, 45), (2, 1), 1),
    "12 and 24 with 1 to 5 curves": Design((12, 24), most_curves=5),
    "20 and 20, each copied thrice": Design((20, 20), copies=3),
    "7 pairs": Design((7, 7), is_paired=True),
    "15 pairs, skewed, twice as spread after": Design((15, 15), (1, 2), 0.5, is_paired=True),
    "25 before, 18 of them after": Design((25, 18), is_paired=True),
    "12 at three times": Design((12, 12, 12), is_paired=True),
    "40 and 40 of 6 points": Design((40, 40), n_points=6),
    **{f"75 then 75 in sequence, {a}": Design((75, 75), correlation=a) for a in (0, 0.7, 0.9)},
    "Weekends of 150 days, 0.7": Design((107, 43), correlation=0.7, is_weekly=True),
}
FOUR = {"fewest_curves": 4, "most_curves": 4}
MIXED = {
    **{f"{2 * n} with one curve": Design((n, n)) for n in (6, 100)},
    **{f"{2 * n} with four": Design((n, n), **FOUR) for n in (4, 25)},
    "8 with 2 to 20, slopes not named": Design((4, 4), fewest_curves=2, most_curves=20, slopes=0.5),
    "30 with 1 to 8, slopes not named": Design((15, 15), most_curves=8, slopes=0.5),
    "8 with 5 to 20, slopes named": Design(
        (4, 4), fewest_curves=5, most_curves=20, slopes=0.5, random="x + idle"
    ),
    "10 and 40, skewed, the 10 twice as spread": Design((10, 40), (2, 1), 0.5),
    "60 with 1 to 4 of 8 points": Design((30, 30), most_curves=4, n_points=8),
    "150 in sequence, 0.7": Design((75, 75), correlation=0.7),
    "60 with one curve, binomial": Design((30, 30), family="binomial"),
    "20 with four, binomial": Design((10, 10), **FOUR, family="binomial"),
    "150 of 10 points, binomial": Design((75, 75), n_points=10, family="binomial"),
    "20 with four, overdispersed counts": Design((10, 10), **FOUR, family="poisson"),
    "40 with one curve, gamma": Design((20, 20), family="gamma"),
}
REGRESSIONS = {
    **{f"{n}": Design((n,)) for n in (12, 30, 100, 200)},
    "50, skewed": Design((50,), skew=0.5),
    "30 with 1 to 5 curves": Design((30,), most_curves=5),
    "150 of 8 points": Design((150,), n_points=8),
    "150 in sequence, 0.7": Design((150,), correlation=0.7),
}


def holds(interval, truth):
    return (interval.lower <= truth) & (truth <= interval.upper)


def half_width(interval):
    return np.mean(interval.upper - interval.lower) / 2


def bootstrap(design, rng):
    """Harmonics count where the first eigenvalue is twice the second."""
    study = draw(design, rng)
    (values, functions), data = study.eigenpairs(), study.data()
    result = fn.bootstrap(fn.FPCA(1).fit(data), data, 200, t=study.t, random_state=rng)
    first = functions[0] * np.sign(result.harmonics.estimate[0] * study.weights @ functions[0])
    is_clear = 1 if values[0] > 2 * values[1] else np.nan
    return {
        "mean": holds(result.mean, 0).mean(),
        "whole mean": holds(result.mean_simultaneous, 0).all(),
        "harmonic": holds(result.harmonics, first).mean() * is_clear,
        "whole harmonic": holds(result.harmonics_simultaneous, first).all() * is_clear,
        "eigenvalue": holds(result.eigenvalues, values[0]).all(),
        "share": holds(result.explained_variance_ratio, min(values[0] / values.sum(), 1 - 1e-9))[0],
        "width of mean": half_width(result.mean) * np.sqrt(design.sizes[0]),
        "width of harmonic": half_width(result.harmonics) * is_clear,
        "width of eigenvalue": half_width(result.eigenvalues) / values[0],
    }


def groups(design, rng):
    """The effects are 3.5 standard errors everywhere, or 5 at a narrow peak."""
    study = draw(design, rng)
    is_last = study.groups == study.groups.max()
    variance = np.sum(np.square(design.spreads[: len(design.sizes)]) / design.sizes)
    error = np.sqrt(variance * (0.2 if design.is_paired else 1))
    peak = np.exp(-(((study.t - rng.uniform(0.2, 0.8)) / 0.05) ** 2))
    effects = 0 * peak, 3.5 * error + 0 * peak, 5 * error * peak
    null, broad, narrow = (
        fn.compare_groups(study.data(np.outer(is_last, effect)), study.groups, n_permutations=199)
        for effect in effects
    )
    truth = np.outer([second == max(broad.sizes) for _, second in broad.pairs], 3.5 * error)
    return {
        "rejects": null.p_value <= 0.05,
        "power, broad": broad.p_value <= 0.05,
        "power, narrow": narrow.p_value <= 0.05,
        "band": holds(broad.difference, truth).mean(),
        "whole band": holds(broad.difference_simultaneous, truth).all(),
        "width": half_width(broad.difference) / error,
    }


def mixed(design, rng):
    """x and idle vary within subjects, if those have repeats, and group and age between them."""
    data, coefs = with_effects(draw(design, rng), rng)
    model = fn.FunctionalMixedModel(
        "x + group + idle + age", design.random, family=design.family
    ).fit(data)
    rejects = model.anova().p_value <= 0.05
    near, wide = (
        Interval(*np.array(model.coef_band(simultaneous=x))[:, 1:]) for x in (False, True)
    )
    is_given = np.where(np.isnan(near.lower), np.nan, 1)
    whole = (holds(wide, coefs) | np.isnan(is_given)).all(axis=1) * np.fmax.reduce(is_given, axis=1)
    pointwise, errors = np.nanmean(holds(near, coefs) * is_given, axis=1), near.estimate - coefs
    return {
        "rejects, idle": rejects["idle"],
        "rejects, age": rejects["age"],
        "power, x": rejects["x"],
        "power, group": rejects["group"],
        "band, x": pointwise[0],
        "band, group": pointwise[1],
        "whole band, x": whole[0],
        "whole band, group": whole[1],
        "width over error": np.nanmean((near.upper - near.estimate)[0])
        / np.sqrt(np.mean(errors[0] ** 2)),
    }


def regression(design, rng, is_binary=False):
    """The curves explain 20% to 80% of the outcome. A covariate follows them, and has no effect."""
    study = draw(replace(design, sizes=(2 * design.sizes[0],)), rng)
    old, coef = study.subjects < design.sizes[0], coefficient(study.t, rng)
    coef *= rng.uniform(0.5, 2) / np.std(study.truth @ (study.weights * coef))
    signal, data = study.truth @ (study.weights * coef), study.data()
    errors = latent(design, study.subjects, 1, rng)[:, 0]
    if design.skew:
        errors = np.expm1(design.skew * errors - design.skew**2 / 2) / design.skew
    known = pd.DataFrame({"x": signal / signal.std() + 0.5 * rng.normal(size=len(signal))})
    outcomes = [signal + errors, known.x.to_numpy() + errors]
    if is_binary:
        outcomes = [rng.random(len(y)) < special.expit(y - errors) for y in outcomes]
    model, null = (fn.FunctionalRegression().fit(data[old], y[old], known[old]) for y in outcomes)
    band, new = model.coef_band(study.t), model.predict_interval(data[~old], known[~old])
    return {
        "rejects": null.p_value_ <= 0.05,
        "power": model.p_value_ <= 0.05,
        "band": holds(band, coef).mean(),
        "whole band": holds(model.coef_band(study.t, simultaneous=True), coef).all(),
        "covariate": holds(model.covariate_table(), 0).all(),
        "prediction": holds(
            new, (special.expit(signal) if is_binary else outcomes[0])[~old]
        ).mean(),
        "width of band": half_width(band) / np.sqrt(np.mean(coef**2)),
        "width of prediction": half_width(new),
        "error": np.sqrt(np.mean((band.estimate - coef) ** 2) / np.mean(coef**2)),
    }


def logistic(design, rng):
    return regression(design, rng, is_binary=True)


def share(design, rng):
    """The share between subjects is 0.5, 0.8 or 0.95."""
    truth = rng.choice([0.5, 0.8, 0.95])
    data = draw(replace(design, between=truth), rng).data()
    model = fn.MultilevelFPCA(1, 1).fit(data)
    lower, upper = model.between_share_interval()
    return {"interval": lower <= truth <= upper, "width": (upper - lower) / 2}


def peaks(n_curves, seed, rng):
    """A peak that moves and changes its height, in a way that the seed fixes."""
    t, (width, spread) = np.linspace(0, 1, 30), np.random.default_rng(seed).uniform(0.08, 0.16, 2)
    places, heights = rng.normal(size=(2, n_curves, 1))
    values = (1 + 0.15 * heights) * np.exp(-(((t - 0.5 - 0.7 * spread * places) / width) ** 2) / 2)
    return values + rng.normal(0, 0.05, values.shape)


@cache
def population_model(seed):
    return fn.NonlinearFPCA(1).fit(peaks(5_000, seed, np.random.default_rng(seed)))


def modes(design, rng):
    """The truth is the fit to 5,000 curves."""
    seed = int(rng.integers(8))
    data, truth = peaks(design.sizes[0], seed, rng), population_model(seed)
    model = fn.NonlinearFPCA(1).fit(data)
    result = fn.bootstrap(model, data, random_state=rng)
    sign = np.sign(np.corrcoef(model.scores_.T, truth.transform(data).T)[0, 1])
    curves = truth.modes(0, sign * result.steps)(result.t)
    is_given = np.where(np.isnan(result.modes.lower[0, :, 0]), np.nan, 1)
    whole = holds(result.modes_simultaneous, curves)[0].all(axis=1) * is_given
    return {
        "band": np.nanmean(holds(result.modes, curves)[0].mean(axis=1) * is_given),
        "whole band": np.nanmean(whole),
        "given at 2 sd": np.mean(is_given[[0, -1]] == 1),
        "whole at 2 sd": np.nanmean(whole[[0, -1]]),
        "width": np.nanmean(result.modes.upper - result.modes.estimate),
    }


STUDIES = {
    bootstrap: ONE_SAMPLE,
    groups: GROUPS,
    mixed: MIXED,
    regression: REGRESSIONS,
    logistic: {f"{n}": Design((n,)) for n in (50, 200)},
    share: {
        **{f"{n} with 1 to 4 curves": Design((n,), most_curves=4) for n in (10, 30, 200)},
        "60 with 1 to 4 of 8 points": Design((60,), most_curves=4, n_points=8),
    },
    modes: {f"{n}": Design((n,)) for n in (40, 200)},
}
REAL = {
    bootstrap: Design((30,)),
    groups: Design((15, 45), (2, 1)),
    mixed: Design((15, 25)),
    regression: Design((100,)),
}


def run(study, design, seed):
    warnings.simplefilter("ignore")
    return study(design, np.random.default_rng(seed))


def main():
    by_name = {study.__name__: study for study in STUDIES}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=by_name)
    parser.add_argument("--data", type=Path, help="a folder that holds the real sets")
    parser.add_argument("--only", default=".", help="a pattern that the designs' names match")
    parser.add_argument("--runs", type=int, default=400)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    arguments = parser.parse_args()
    study, rows = by_name[arguments.study], {}
    designs = pd.Series(STUDIES[study])
    for name in REAL_SETS if arguments.data and study in REAL else ():
        designs[Path(name).name] = replace(REAL[study], real=arguments.data / f"{name}.csv")
    seeds = range(arguments.seed, arguments.seed + arguments.runs)
    for name, design in designs.filter(regex=arguments.only).items():
        runs = Parallel(arguments.jobs)(delayed(run)(study, design, seed) for seed in seeds)
        table = pd.DataFrame(runs, dtype=float)
        rows[name] = table.mean().where(~table.columns.str.contains("width|error"), table.median())
        print(name, *rows[name].round(3), sep=" | ", file=sys.stderr)
    print(pd.DataFrame(rows).T.round(3).to_string())


if __name__ == "__main__":
    main()
