# ---
# jupyter:
#   title: Growth curves from a few visits
#   kernelspec: {name: python3, language: python, display_name: Python 3}
# ---

# %% [markdown]
# # Completing growth curves from a few visits
#
# The Berkeley Growth Study (Tuddenham and Snyder; fda's `growth`) measured 93 children 31 times
# between the ages of 1 and 18. Most studies are not so lucky. We keep five random visits a child
# and try to recover the rest, which we can then check.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pyfnpca as fn
import r_bridge

full = r_bridge.load_dataset("growth")
rng = np.random.default_rng(0)


def keep_visits(n_visits):
    """A mask of each child's own random visits."""
    return rng.random(full.shape).argsort(axis=1) < n_visits


kept = keep_visits(5)
child, visit = np.nonzero(kept)
table = pd.DataFrame({"id": full.ids[child], "age": full.t[visit], "cm": full.values[kept]})
sparse = fn.Observations.from_long(table, t="age", value="cm", domain=full.domain)
fn.plots.curves(sparse).set(xlabel="Age")
table.head(6)

# %% [markdown]
# ## Components from scattered points
#
# Five points cannot be smoothed into a growth curve. Together, though, the children cover all
# ages and many pairs of ages, and that is enough to estimate a mean and a covariance. The call is
# the same as for complete curves. The dashed lines come from all 31 visits.

# %%
model, reference = fn.FPCA(3).fit(sparse), fn.FPCA(3).fit(full)
ages = np.linspace(*full.domain, 200)
estimates, targets = model.harmonics_(ages), reference.harmonics_(ages)
signs = np.sign(np.sum(estimates * targets, axis=1))

ax = fn.plots.harmonics(model)
for line, target in zip(ax.lines[1:], signs[:, None] * targets, strict=True):
    ax.plot(ages, target, "--", color=line.get_color(), linewidth=1)
ax.set(xlabel="Age")
agreement = signs * np.corrcoef(model.scores_.T, reference.scores_.T).diagonal(3)
print(f"Correlation with the scores from all visits: {agreement.round(2)}")

# %% [markdown]
# The first harmonic is overall height. The second sets the years of the growth spurt against the
# final height, which largely tells girls from boys. Later components are smaller, and five visits
# say less about them.
#
# ## Completing the curves
#
# A child's scores are their expected values, given the child's visits. The crosses are the visits
# that the model never saw.

# %%
rows = [0, 1, 2, 50, 51, 52]
bands = model.prediction_bands(sparse[rows], ages)
axes = fn.plots.reconstructions(model, sparse[rows], bands=bands)
for ax, row in zip(axes, rows, strict=True):
    ax.plot(full.t[~kept[row]], full.values[row, ~kept[row]], "kx", markersize=3)
    ax.set(xlabel="Age")

# %% [markdown]
# The bands open up where a child has no visits near, above all after the last one. They hold 90%
# of single measurements, so a child whose spurt is unusually late can leave them for years.
#
# How good are the completions? A fair rival uses the population too: the mean curve, shifted by
# the child's average distance from it.
# We judge all methods on the hidden visits alone.

# %%
hidden = np.where(kept, np.nan, full.values)
mean = model.mean_(full.t)
shifts = np.nanmean(np.where(kept, full.values - mean, np.nan), axis=1, keepdims=True)
nonlinear = fn.NonlinearFPCA(3).fit(sparse)
completions = {
    "the mean curve": mean + 0 * shifts,
    "the shifted mean": mean + shifts,
    "FPCA": model.reconstruct(sparse, full.t),
    "NonlinearFPCA": nonlinear.reconstruct(sparse, full.t),
}
errors = pd.Series({name: fn.rmse(values, hidden) for name, values in completions.items()})
bands = model.prediction_bands(sparse, full.t)
covered = ((bands.lower <= hidden) & (hidden <= bands.upper))[~kept]
print(f"FPCA's error is {errors['FPCA'] / errors['the shifted mean']:.2f} of the shifted mean's.")
print(f"Its 90% bands hold {covered.mean():.0%} of the {covered.size:,} hidden visits.")
print(f"The nonlinear model stayed linear: {nonlinear.is_linear_}")
errors.round(2).to_frame("RMSE (cm)")

# %% [markdown]
# ## How many visits are enough?
#
# We repeat the exercise with three draws for each number of visits. A wide table with NaN in the
# gaps does as well as a long one. The dashed line is what three components miss even when they
# see every visit.

# %%
# Completion uses only the span of the harmonics, so ties between them do no harm.
warnings.simplefilter("ignore", fn.UnidentifiedWarning)


def completion_error(n_visits):
    kept = keep_visits(n_visits)
    gaps = fn.Observations(np.where(kept, full.values, np.nan), full.t)
    completed = fn.FPCA(3).fit(gaps).reconstruct(gaps)
    return fn.rmse(completed, np.where(kept, np.nan, full.values))


counts = [3, 5, 8, 12, 20]
errors = np.array([[completion_error(count) for _ in range(3)] for count in counts])
figure, ax = plt.subplots(figsize=(6, 4))
ax.plot(counts, errors, "o", color="tab:blue", alpha=0.5)
ax.plot(counts, errors.mean(axis=1), color="tab:blue")
ax.axhline(fn.rmse(reference.reconstruct(full), full.values), color="grey", linestyle="--")
ax.set(xlabel="Visits a child", ylabel="RMSE at hidden visits (cm)", ylim=(0, None), xticks=counts)
for count, error in zip(counts, errors.mean(axis=1), strict=True):
    print(f"{count:2} visits: {error:.2f} cm")

# %% [markdown]
# The first few visits are worth the most. One caution: we hid visits at random. If children drop
# out for reasons that their recorded heights do not show, such as a later illness, the completed
# curves will be biased, and nothing in the data will reveal it.
