"""compare_groups: how often it rejects at 5%, and how often its 95% bands hold the truth."""

import argparse
import warnings

import numpy as np
import pandas as pd

import pyfnpca as fn

T = np.linspace(0, 1, 30)
RANKS = np.arange(1, 11)
HARMONICS = np.sqrt(2) * np.cos(np.pi * np.outer(RANKS - 1, T))
EFFECT = np.exp(-(((T - 0.6) / 0.15) ** 2))
DESIGNS = {
    "20 and 20": {},
    "10 and 50, the 10 thrice as spread": {"sizes": (10, 50), "spreads": (3, 1)},
    "10 and 50, the 50 thrice as spread": {"sizes": (10, 50), "spreads": (1, 3)},
    "5 and 30, the 5 twice as spread": {"sizes": (5, 30), "spreads": (2, 1)},
    "15 and 45, the 15 rougher": {"sizes": (15, 45), "decays": (0, 2)},
    "15 and 45, skewed, the 15 twice as spread": {
        "sizes": (15, 45),
        "spreads": (2, 1),
        "is_skewed": True,
    },
    "10, 20 and 40, spread 3, 2 and 1": {"sizes": (10, 20, 40), "spreads": (3, 2, 1)},
    "12 and 24 with 1 to 5 curves each": {"sizes": (12, 24), "most_curves": 5},
    "15 before and after": {"sizes": (15, 15), "is_paired": True, "spreads": (1, 2)},
    "25 before, 18 of them after": {"sizes": (25, 18), "is_paired": True},
    "12 at three times": {"sizes": (12, 12, 12), "is_paired": True},
    "sparse, 40 and 40": {"sizes": (40, 40), "n_points": (5, 5)},
    "sparse, 25 and 75, the 25 sparser and spread": {
        "sizes": (25, 75),
        "spreads": (2, 1),
        "n_points": (4, 8),
    },
    "sparse, 30 before and after": {"sizes": (30, 30), "is_paired": True, "n_points": (6, 6)},
}


def simulate(
    rng,
    effect,
    sizes=(20, 20),
    spreads=(1, 1, 1),
    decays=(1, 1, 1),
    most_curves=1,
    n_points=None,
    is_paired=False,
    is_skewed=False,
):
    """The last group's mean is raised by `effect`. A subject's curves are much alike."""
    groups = np.repeat(range(len(sizes)), sizes)
    subjects = np.concatenate(list(map(range, sizes))) if is_paired else np.arange(len(groups))
    counts = rng.integers(1, most_curves + 1, len(groups))
    groups, subjects = groups.repeat(counts), subjects.repeat(counts)
    shape = len(groups), len(RANKS)
    shared = rng.gamma(4, 0.5, shape) - 2 if is_skewed else rng.normal(size=shape)
    scores = (shared[subjects] + 0.5 * rng.normal(size=shape)) / RANKS ** np.take(decays, groups)[
        :, None
    ]
    values = np.take(spreads, groups)[:, None] * scores @ HARMONICS + np.sin(4 * T)
    values += np.outer(groups == groups.max(), effect) + rng.normal(0, 0.3, values.shape)
    if n_points:
        ranks = rng.random(values.shape).argsort(axis=1)
        values[ranks >= np.take(n_points, groups)[:, None]] = np.nan
    return fn.Observations(values, T, subjects=subjects), groups


def one_run(seed, design):
    rng = np.random.default_rng(seed)
    null, real = (
        fn.compare_groups(
            *simulate(rng, size * EFFECT, **design), n_permutations=199, random_state=rng
        )
        for size in (0, 1.5)
    )
    last = max(real.sizes)
    truth = np.outer([b == last for _, b in real.pairs], 1.5 * np.interp(real.t, T, EFFECT))
    near, wide = (
        (b.lower <= truth) & (truth <= b.upper)
        for b in (real.difference, real.difference_simultaneous)
    )
    return null.p_value <= 0.05, real.p_value <= 0.05, near.mean(), wide.all()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--sparse-runs", type=int, default=40)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"{'':46} level  power  pointwise  simultaneous")
    for name, design in DESIGNS.items():
        if runs := arguments.sparse_runs if "n_points" in design else arguments.runs:
            rates = pd.DataFrame([one_run(seed, design) for seed in range(runs)]).mean()
            print(f"{name:46}", *(f"{rate:.3f} " for rate in rates), flush=True)
