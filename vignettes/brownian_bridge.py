# ---
# jupyter:
#   title: The Brownian bridge
#   kernelspec: {name: python3, language: python, display_name: Python 3}
# ---

# %% [markdown]
# # The Brownian bridge: estimates against the truth
#
# A Brownian bridge is a random walk tied to zero at both ends. Its principal components are
# known: the *j*th eigenvalue is 1/(*j*π)², and the *j*th eigenfunction is √2 sin *j*π*t*. So we
# can see how good the estimates are, and whether their stated uncertainty is honest.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pyfnpca as fn

bridges = fn.brownian_bridge(200, n_points=101)
ax = fn.plots.curves(bridges[:5])

# %% [markdown]
# The paths are rough, but they have no measurement error, so there is nothing to smooth away. We
# join the points with straight lines and use no penalty.

# %%
t = bridges.t
settings = {"basis": fn.PolygonalBasis(t), "lam": 0}
true_values, true_functions = fn.brownian_bridge_eigenpairs(10, t)

model = fn.FPCA(3, **settings).fit(bridges)
uncertainty = fn.bootstrap(model, bridges)
ax = fn.plots.eigenvalues(model, uncertainty)
ax.plot(range(1, 11), true_values, "kx", label="truth")
ax.legend()
table = uncertainty.table().query("quantity == 'eigenvalue'").assign(truth=true_values[:3])
table.round(4)

# %% [markdown]
# An eigenfunction's sign is arbitrary, so we turn each true one towards its estimate.


# %%
def aligned_truth(estimates):
    truth = true_functions[: len(estimates)]
    return truth * np.sign(np.sum(truth * estimates, axis=1, keepdims=True))


axes = fn.plots.bands(model, uncertainty)
for ax, truth in zip(axes, [0 * t, *aligned_truth(model.harmonics_(t))], strict=True):
    ax.plot(t, truth, "k--", linewidth=1)

# %% [markdown]
# The dashed lines are the truth. The bands widen from one harmonic to the next, because the
# eigenvalues crowd together and neighbouring harmonics mix more easily.
#
# ## Do the bands cover?
#
# One sample cannot say. We repeat the study 100 times, and count how often each 95% interval
# holds the true eigenvalue and each simultaneous band holds the whole true function.

# %%
# In some of the small samples below, two eigenvalues nearly tie.
warnings.simplefilter("ignore", fn.UnidentifiedWarning)


def holds(interval, truth):
    return (interval.lower - 1e-9 <= truth) & (truth <= interval.upper + 1e-9)


def one_study(seed):
    sample = fn.brownian_bridge(200, n_points=len(t), random_state=seed)
    result = fn.bootstrap(fn.FPCA(3, **settings).fit(sample), sample, 200, random_state=seed)
    band = result.harmonics_simultaneous
    whole_function = holds(band, aligned_truth(band.estimate)).all(axis=1)
    return holds(result.eigenvalues, true_values[:3]), whole_function


coverage = np.mean([one_study(seed) for seed in range(1, 101)], axis=0)
print(f"Coverage runs from {coverage.min():.0%} to {coverage.max():.0%}.", end=" ")
print(f"Chance alone moves a true 95% by {2 * np.sqrt(0.95 * 0.05 / 100):.0%} either way.")
pd.DataFrame(coverage, ["eigenvalue", "harmonic"], ["PC1", "PC2", "PC3"])

# %% [markdown]
# ## How fast do the estimates improve?
#
# Theory says that a harmonic's error falls as 1/√*n*, which is a slope of -0.5 on these axes.


# %%
def harmonic_errors(n_curves, seed):
    sample = fn.brownian_bridge(n_curves, n_points=len(t), random_state=seed)
    estimates = fn.FPCA(3, **settings).fit(sample).harmonics_(t)
    return np.sqrt(np.mean((estimates - aligned_truth(estimates)) ** 2, axis=1))


sizes = [25, 100, 400, 1600, 6400]
errors = np.array([np.mean([harmonic_errors(n, n + i) for i in range(20)], axis=0) for n in sizes])
figure, ax = plt.subplots(figsize=(6, 4))
ax.loglog(sizes, errors, "o-", label=["PC1", "PC2", "PC3"])
ax.set(xlabel="Curves", ylabel="L2 error of the harmonic, mean of 20 samples")
ax.legend()
slopes = np.polyfit(np.log(sizes), np.log(errors), 1)[0]
ratio = np.mean(errors[1:, 2] / errors[1:, 0])
print(f"Slopes: {slopes.round(2)}")
print(
    f"The third harmonic needs about {ratio**2:.0f} times the curves of the first to be as exact."
)
