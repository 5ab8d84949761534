"""The time of a default `NonlinearFPCA` fit: beside the authors' package, and as the data grow."""

import argparse
import resource
import time
from pathlib import Path

import numpy as np
from nfunnn_peer import run_peer
from real_curves import read_sets, split

import pyfnpca as fn
from pyfnpca.linear import quiet

GRID = np.linspace(0, 1, 101)
# The authors' package does not choose its own number of splines. Other sets get 20.
PEER_SPLINES = {"yoga_train": 30, "ecg5000_train": 30, "italy_power": 16, "Chinatown": 16}


def timed(job, *arguments):
    start = time.process_time()
    return job(*arguments), time.process_time() - start


def beside_peer(name, data, n_splines):
    ours = [timed(fn.NonlinearFPCA(random_state=seed).fit, data)[1] for seed in range(3)]
    with quiet():
        linear = timed(fn.FPCA(2).fit, data)[1]
    peer = run_peer(data.values, data.values, n_splines=n_splines)[0]
    seconds = np.mean(ours)
    print(f"{name}: {seconds:.2f} s (FPCA {linear:.2f}), peer {peer:.1f} s, {seconds / peer:.3f}")


def growth():
    test = fn.simulate_case(4, 10_000, random_state=1)
    for n_curves in 1_000, 100_000:
        data = fn.simulate_case(4, n_curves).observations
        model, seconds = timed(fn.NonlinearFPCA().fit, data)
        error = fn.rmse(model.reconstruct(test.observations, GRID), test.truth(GRID))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
        print(f"{n_curves} curves: {seconds:.1f} s, test RMSE {error:.4f}, peak {peak:.2f} GB")
    for n_curves in 10_000, 100_000:
        print(f"Scoring {n_curves} curves: {timed(model.transform, data[:n_curves])[1]:.2f} s")

    rng, t = np.random.default_rng(0), np.linspace(0, 1, 1000)
    places = rng.normal(np.linspace(0.1, 0.9, 8), 0.02, (1000, 8))
    peaks = np.exp(-(((t[:, None, None] - places) / 0.03) ** 2)).sum(axis=2).T
    model, seconds = timed(fn.NonlinearFPCA(8).fit, peaks + rng.normal(0, 0.05, peaks.shape))
    shares = f"{model.variance_explained_:.1%} against {model.linear_.variance_explained_:.1%}"
    print(f"K=8, 1000 curves of 1000 points: {seconds:.1f} s, explaining {shares}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["peer", "growth"])
    parser.add_argument("folder", type=Path, nargs="?", help="holds the real sets, if wanted")
    arguments = parser.parse_args()
    fn.NonlinearFPCA().fit(fn.simulate_case(4, 100).observations)  # late imports are not timed
    if arguments.study == "growth":
        growth()
    else:
        beside_peer("Case 4", fn.simulate_case(4).observations, 10)
        for name, data in read_sets(arguments.folder).items() if arguments.folder else ():
            beside_peer(name, split(data)[0], PEER_SPLINES.get(name, 20))
