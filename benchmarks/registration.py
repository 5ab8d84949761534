"""`register` beside fdasrsf and fda's `register.fd`, on curves with known warps (docs/timing.md).

`peers` needs fdasrsf, which is no dependency of the package, and `peers` and `growth` need R.
Times are CPU seconds. The peers get curves smoothed by GCV, which their times leave out.
"""

import argparse
import time
import tracemalloc

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from warped_families import FAMILIES, FINE, simulate, spread_left

import pyfnpca as fn
import r_bridge


def timed(function, *arguments):
    start = time.process_time()
    return function(*arguments), time.process_time() - start


def ours(data):
    result = fn.register(data)
    result.aligned(FINE)
    return FINE, result.warps(FINE)


def srsf(t, smooth):
    import fdasrsf

    model = fdasrsf.fdawarp(smooth(t).T.copy(), t)
    model.srsf_align(parallel=False, verbose=False)
    return t, model.gam.T


def register_fd(t, smooth):
    """With its default criterion, to the mean, and warps from seven splines."""
    from rpy2 import robjects

    run = robjects.r("""function(x) {
        start <- fda::fd(matrix(0, 7, ncol(x$coefs)), fda::create.bspline.basis(c(0, 1), 7))
        warps <- fda::fdPar(start, 2, 1e-4)
        utils::capture.output(result <- fda::register.fd(fda::mean.fd(x), x, warps, dbglev = 0))
        fda::eval.fd(seq(0, 1, length.out = 101), result$warpfd)
    }""")
    return np.linspace(0, 1, 101), np.array(run(r_bridge.to_r(smooth))).T


def peers(arguments):
    rows = []
    for noise in arguments.noise:
        for family in arguments.families:
            t, values, peaks = simulate(family, arguments.curves, noise, arguments.seed)
            smooth = fn.smooth(values).curves
            methods = {
                "ours": (ours, values),
                "ours, smoothed": (ours, smooth),
                "fdasrsf": (srsf, t, smooth),
            }
            if family in arguments.register_fd:
                methods["register.fd"] = register_fd, t, smooth
            for name, job in methods.items():
                warps, seconds = timed(*job)
                rows.append((family, noise, name, spread_left(*warps, peaks), seconds))
                print(*rows[-1], flush=True)
    table = pd.DataFrame(rows, columns=["family", "noise", "method", "spread", "seconds"])
    table = table.pivot(index=["family", "noise"], columns="method")
    table["speed-up"] = table["seconds", "fdasrsf"] / table["seconds", "ours"]
    print(table.round(3).to_string())


def invented(arguments):
    """The warps' root mean square distance from the identity, where only heights differ."""
    rows = []
    for family in arguments.families:
        for noise in arguments.noise:
            for seed in range(arguments.seed, arguments.seed + 2):
                exact, values = (simulate(family, 40, z, seed, False)[1] for z in (0, noise))
                shocks = np.random.default_rng(seed).normal(0, noise, (40, 201))
                inputs = {"white": values, "smoothed": fn.smooth(values).curves}
                inputs["AR(0.9)"] = exact + lfilter([0.19**0.5], [1, -0.9], shocks)[:, 100:]
                for kind, data in inputs.items():
                    rows.append((kind, np.sqrt(np.mean((ours(data)[1] - FINE) ** 2))))
    distances = pd.DataFrame(rows, columns=["noise", "distance"]).groupby("noise").distance
    summary = distances.agg(runs="size", largest="max", over_1_percent=lambda x: sum(x > 0.01))
    print(summary.round(4))


def size(arguments):
    for n in 100, 1_000, 10_000:
        values = simulate("three peaks", n, 0.05)[1]
        tracemalloc.start()
        seconds = timed(lambda values: fn.register(values).aligned, values)[1]
        print(
            f"{n} curves: {seconds:.2f} s, peak {tracemalloc.get_traced_memory()[1] / 1e6:.0f} MB"
        )
        tracemalloc.stop()


def growth(arguments):
    heights, ages = r_bridge.load_dataset("growth"), np.linspace(8, 18, 101)
    basis = fn.BSplineBasis(heights.domain, order=6, breaks=heights.t)
    velocities = fn.smooth(heights, basis, 0.1, 4).curves(ages, 1)
    for name, values in {
        "girls": velocities[39:],
        "boys": velocities[:39],
        "all": velocities,
    }.items():
        model = fn.ElasticFPCA().fit(fn.Observations(values, ages))
        correlation = np.corrcoef(model.scores_[:, 2], values.argmax(axis=1))[0, 1]
        print(
            f"{name}: correlation {correlation:.3f}; "
            f"peak of the mean {values.mean(axis=0).max():.2f}, "
            f"aligned {model.template_(ages).max():.2f}, "
            f"of a child {values.max(axis=1).mean():.2f}; timing {model.timing_share_:.0%}"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (peers, invented, size, growth)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("--curves", type=int, default=30)
    parser.add_argument("--seed", type=int, default=10)
    parser.add_argument("--noise", type=float, nargs="+", default=[0, 0.05, 0.15])
    parser.add_argument("--families", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    parser.add_argument("--register-fd", nargs="*", default=list(FAMILIES)[:2], help="its families")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)
