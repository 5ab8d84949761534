# ---
# jupyter:
#   title: Where linear FPCA fails
#   kernelspec: {name: python3, language: python, display_name: Python 3}
# ---

# %% [markdown]
# # Where linear FPCA fails
#
# The nFunNN paper simulates five families of curves. Each curve is fixed by two numbers, *a* and
# *b*, so two scores ought to describe it. Linear FPCA can only find that description if the
# family is flat.
#
# | Case | Curve |
# |---|---|
# | 1 | *a* sin 2π*t* + *b* cos 2π*t* |
# | 2 | *b* sin *at* |
# | 3 | *b* cos *at* |
# | 4 | Case 1 + Case 2 |
# | 5 | Case 1 + Case 3 |

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pyfnpca as fn

# We use only the span of the harmonics here, so ties between them do no harm.
warnings.simplefilter("ignore", fn.UnidentifiedWarning)

training = {case: fn.simulate_case(case, 1000, random_state=case) for case in range(1, 6)}
test = {case: fn.simulate_case(case, 1000, random_state=10 + case) for case in training}

figure, axes = plt.subplots(1, 5, figsize=(13, 2.8), layout="constrained")
for ax, (case, sample) in zip(axes, training.items(), strict=True):
    fn.plots.curves(sample.observations[:30], ax=ax).set(title=f"Case {case}", ylabel="")

# %% [markdown]
# ## Errors on new curves
#
# We fit 1,000 noisy curves, reconstruct 1,000 others, and compare with their noise-free truth.
# The noise has a standard deviation of 0.1 at 51 points, so even the true formula, with two
# numbers to estimate, would leave an error of 0.1 √(2/51) = 0.02. The last column counts the
# linear components that come within 5% of the nonlinear error.

# %%
t = np.linspace(0, 1, 101)
models = {case: fn.NonlinearFPCA(2).fit(training[case].observations) for case in training}


def error(model, case):
    return fn.rmse(model.reconstruct(test[case].observations, t), test[case].truth(t))


def linear_components_to_match(case):
    target = 1.05 * error(models[case], case)
    fits = (fn.FPCA(k).fit(training[case].observations) for k in range(2, 7))
    return next((fit.n_components_ for fit in fits if error(fit, case) <= target), "none up to 6")


pd.DataFrame(
    {
        "case": case,
        "linear": error(model.linear_, case),
        "nonlinear": error(model, case),
        "stayed linear": model.is_linear_,
        "linear components to match": linear_components_to_match(case),
    }
    for case, model in models.items()
).set_index("case").round(3)

# %% [markdown]
# Case 1 is flat, and the nonlinear model has nothing to add. In the others it is far nearer the
# truth with the same two scores. More linear components also take in more noise, so they may
# never catch up. This is one run of each case.
#
# ## The learnt surface
#
# To see why, we draw Case 4 in the coordinates of its first three linear components. The curves
# lie on a twisted sheet. Two linear components flatten it onto the plane at height zero. The
# nonlinear model's two scores run along the sheet itself: the mesh is its decoder, on a grid of
# scores.

# %%
model, new = models[4], test[4]
view = fn.FPCA(3).fit(training[4].observations)
angles, radii = np.meshgrid(np.linspace(0, 2 * np.pi, 61), np.linspace(0, 2.4, 9))
disc = np.stack([radii * np.cos(angles), radii * np.sin(angles)], axis=-1)
mesh = view.transform(model.to_curves(disc.reshape(-1, 2) * model.scores_.std(axis=0)))
inside = np.linalg.norm(model.scores_ / model.scores_.std(axis=0), axis=1) < radii.max()

figure = plt.figure(figsize=(11, 5), layout="constrained")
for panel, azimuth in enumerate((-60, 15), 1):
    ax = figure.add_subplot(1, 2, panel, projection="3d", azim=azimuth, elev=18)
    ax.plot_wireframe(*mesh.T.reshape(3, *radii.shape), color="grey", linewidth=0.5, ccount=30)
    ax.scatter(*view.scores_[inside].T, c=view.scores_[inside, 2], s=5, cmap="coolwarm")
    ax.set(xlabel="PC1", ylabel="PC2", zlabel="PC3")
    ax.set_box_aspect(None, zoom=0.9)

# %% [markdown]
# The scores of new curves follow the two numbers that made them. They are a smooth change of
# coordinates, and are not *a* and *b* themselves: no method could know those from the curves.

# %%
scores = model.transform(new.observations)
figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
for ax, name, latent in zip(axes, "ab", new.latent.T, strict=True):
    figure.colorbar(ax.scatter(*scores.T, c=latent, s=6), label=f"True {name}")
    ax.set(xlabel="Score 1", ylabel="Score 2")

# %% [markdown]
# The scores come in order, and each has its share of the variance. Here *a* and *b* matter about
# equally, so another sample could turn the two scores, as it could two tied harmonics.

# %%
model.explained_variance_ratio_.round(2)

# %% [markdown]
# ## What it means for one curve
#
# Here are the new curves at the 50th, 90th and 99th percentile of the linear model's residuals.

# %%
ranked = np.argsort(model.linear_.residuals(new.observations))
axes = fn.plots.reconstructions(
    model, new.observations[ranked[[500, 900, 990]]], beside=model.linear_
)

# %% [markdown]
# ## Where the nonlinear model fails
#
# A network knows the surface only where it has seen curves. `beyond_range` flags the new curves
# that lie outside.

# %%
difference = model.reconstruct(new.observations, t) - new.truth(t)
each = pd.DataFrame(
    {
        "beyond range": model.beyond_range(new.observations),
        "residual": model.residuals(new.observations),
        "error": np.sqrt(np.mean(difference**2, axis=1)),
    }
)
print(f"The five worst curves:\n{each.nlargest(5, 'error').round(3)}")
each.groupby("beyond range")["error"].agg(["count", "median", "max"]).round(3)

# %% [markdown]
# The typical curve is near the floor of 0.02, and a few are far worse. The flag need not catch
# them all. Their residuals, which need no truth, stand out against the noise of 0.1, so look at
# both before relying on one curve's scores.
