"""Draw the README's figure: `python benchmarks/readme_figure.py docs/reconstructions.png`."""

import sys

import numpy as np
from matplotlib.figure import Figure

import pyfnpca as fn

model = fn.NonlinearFPCA(2).fit(fn.simulate_case(4).observations)
new = fn.simulate_case(4, 200, random_state=1).observations
ranked = np.argsort(model.linear_.residuals(new))
figure = Figure(figsize=(10, 2.9), layout="constrained")
fn.plots.reconstructions(model, new[ranked[[100, 150, 190]]], beside=model.linear_, ax=figure)
figure.savefig(sys.argv[1], dpi=100)
