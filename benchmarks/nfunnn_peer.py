"""The authors' package, nfunnn 0.0.1, as a peer in a Python of its own (`make peer`).

Imported, this file offers `run_peer`. Run by the peer's Python, it does one fit.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

PEER_PYTHON = Path(__file__).parents[1] / ".peers/nfunnn/bin/python"


def run_peer(train, test, n_components=2, n_splines=10):
    """The seconds of a fit, and both sets' reconstructions at 101 equally spaced times."""
    if not PEER_PYTHON.exists():
        sys.exit("The peer is not installed. Run `make peer` first.")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job.npz")
        np.savez(path, train=train, test=test, settings=[n_components, n_splines])
        subprocess.run([PEER_PYTHON, "-W", "ignore", __file__, path], check=True)
        with np.load(path) as result:
            return float(result["seconds"]), result["train"], result["test"]


def fit(path):
    from nFunNN.main import nFunNN_CR, nFunNNmodel

    job = dict(np.load(path))
    n_components, size = map(int, job["settings"])

    def train(epochs):
        grid = np.linspace(0, 1, 101)
        return nFunNNmodel(job["train"], grid, size, size, 20, n_components, 20, 0.001, 100, epochs)

    train(1)  # so that late imports are not timed
    start = time.process_time()
    model = train(1500)
    seconds = time.process_time() - start
    fits = {name: nFunNN_CR(model, job[name], size).detach().numpy() for name in ("train", "test")}
    np.savez(path, seconds=seconds, **fits)


if __name__ == "__main__":
    fit(sys.argv[1])
