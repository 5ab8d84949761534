"""Smoothing plus four components of many curves: against the peers, and as the data grow."""

import argparse
import time
import tracemalloc
import warnings

import numpy as np

import pyfnpca as fn
from pyfnpca.basis.demmler_reinsch import DemmlerReinsch

T = np.linspace(0, 1, 365)
N_SPLINES, N_COMPONENTS, LAMBDA = 65, 4, 1e-6
clock = time.perf_counter


def curves(n_curves):
    rng = np.random.default_rng(0)
    shapes = np.sin(np.outer(np.arange(1, 9), np.pi * T)) / np.arange(1, 9)[:, None]
    values = np.empty((n_curves, len(T)))
    for part in np.array_split(values, 1 + n_curves // 10_000):
        part[:] = rng.normal(size=(len(part), 8)) @ shapes + rng.normal(0, 0.1, part.shape)
    return values


def ours(values):
    basis = fn.BSplineBasis((0, 1), N_SPLINES)
    return fn.FPCA(N_COMPONENTS, t=T, basis=basis, lam=LAMBDA).fit(values).scores_


def ours_by_default(values):
    return fn.FPCA(N_COMPONENTS, t=T).fit(values).scores_


def fdatools_scores(values):
    import fdatools

    smooth = fdatools.smooth(values.T, T, basis=fdatools.BSpline((0, 1), N_SPLINES), lam=LAMBDA)
    return fdatools.FPCA(N_COMPONENTS).fit(smooth.fd).scores


def skfda_scores(values):
    import skfda
    from skfda.misc.operators import LinearDifferentialOperator
    from skfda.misc.regularization import L2Regularization
    from skfda.preprocessing.dim_reduction import FPCA
    from skfda.preprocessing.smoothing import BasisSmoother

    smoother = BasisSmoother(
        skfda.representation.basis.BSplineBasis((0, 1), N_SPLINES),
        smoothing_parameter=LAMBDA,
        regularization=L2Regularization(LinearDifferentialOperator(2)),
        return_basis=True,
    )
    return FPCA(N_COMPONENTS).fit_transform(smoother.fit_transform(skfda.FDataGrid(values, T)))


def fda_seconds(values):
    """Timed inside R, so that passing the data over is not counted."""
    import r_bridge

    r_bridge.load_dataset("gait")  # starts R and loads fda
    from rpy2 import robjects

    run = robjects.r(f"""function(values) {{
        y <- matrix(values, {len(T)})
        basis <- fda::create.bspline.basis(c(0, 1), {N_SPLINES})
        times <- seq(0, 1, length.out = {len(T)})
        system.time({{
            smooth <- fda::smooth.basis(times, y, fda::fdPar(basis, 2, {LAMBDA}))
            fda::pca.fd(smooth$fd, {N_COMPONENTS})
        }})
    }}""")
    user, system, elapsed = run(robjects.FloatVector.from_memoryview(memoryview(values.ravel())))[
        :3
    ]
    return user + system if clock is time.process_time else elapsed


def timed(method, values, repeats):
    """The least seconds, and the scores."""
    method(values[:500])
    seconds = []
    for _ in range(repeats):
        DemmlerReinsch.of.cache_clear()  # a user's first fit does not find it filled
        start = clock()
        scores = method(values)
        seconds.append(clock() - start)
    return min(seconds), scores


def extra_memory(method, values):
    tracemalloc.start()
    method(values)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / values.nbytes


def against_peers(peers):
    values = curves(100_000)
    seconds, scores = timed(ours, values, 7)
    print(f"pyfnpca: {seconds:.3f} s, extra memory {extra_memory(ours, values):.2f} of the input")
    default = timed(ours_by_default, values, 7)[0]
    memory = extra_memory(ours_by_default, values)
    print(
        f"by default: {default:.3f} s, {default / seconds:.2f} times as long, memory {memory:.2f}"
    )
    for name, method, repeats in ("fdatools", fdatools_scores, 7), ("skfda", skfda_scores, 1):
        if name in peers:
            theirs, other = timed(method, values, repeats)
            gap = np.abs(np.abs(other) - np.abs(scores)).max()
            print(f"{name}: {theirs:.3f} s, ratio {seconds / theirs:.3f}, scores within {gap:.0e}")
    if "fda" in peers:
        theirs = fda_seconds(values)
        print(f"fda: {theirs:.3f} s, ratio {seconds / theirs:.3f}")


def growth():
    values = curves(1_000_000)
    for n_curves in 10_000, 100_000, 1_000_000:
        seconds = timed(ours, values[:n_curves], 3)[0]
        print(f"{n_curves:>9,} curves: {seconds:.3f} s, {1e6 * seconds / n_curves:.2f} s a million")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", nargs="*", default=["fdatools", "skfda", "fda"])
    parser.add_argument("--no-growth", action="store_true", help="skip the run that needs 3 GB")
    parser.add_argument("--cpu-time", action="store_true", help="for one thread on a busy machine")
    arguments = parser.parse_args()
    if arguments.cpu_time:
        clock = time.process_time
    warnings.simplefilter("ignore")
    against_peers(arguments.peers)
    if not arguments.no_growth:
        growth()
