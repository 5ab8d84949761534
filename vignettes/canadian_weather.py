# ---
# jupyter:
#   title: Canadian weather
#   kernelspec: {name: python3, language: python, display_name: Python 3}
# ---

# %% [markdown]
# # A year of temperatures at 35 Canadian stations
#
# fda's `CanadianWeather` (Ramsay and Silverman) gives each station's temperature on every day of
# the year, averaged over 1960 to 1994. We look for the few ways in which stations differ, ask
# whether a nonlinear model describes them better, and put the scores to work.

# %%
import warnings

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.cluster import KMeans
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import silhouette_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline

import pyfnpca as fn
import r_bridge

weather = r_bridge.load_dataset("CanadianWeather")
print(weather)

# %% [markdown]
# ## Smoothing
#
# The year repeats, so the basis is Fourier. We leave the curves unpenalised: the components pool
# 35 stations, which averages out much of what a penalty would remove.

# %%
year = fn.FourierBasis(weather.domain, 65)
curves = fn.smooth(weather, year, lam=0).curves
fn.plots.curves(curves).set(xlabel="Day", ylabel="°C")

spread = curves(weather.t).std(axis=0)
print(f"Smoothing leaves residuals of {fn.rmse(curves(weather.t), weather.values):.2f} °C.")
print(f"Stations differ most on day {spread.argmax() + 1} (sd {spread.max():.1f} °C)", end=" ")
print(f"and least on day {spread.argmin() + 1} (sd {spread.min():.1f} °C).")

# %% [markdown]
# ## Linear components
#
# The penalty on harmonic acceleration smooths the harmonics and spares any annual sine wave. Each
# panel moves the mean by two standard deviations of one component.

# %%
penalty = {"harmonic_lam": 1e5, "harmonic_penalty": fn.Operator.harmonic_acceleration(365)}
linear = fn.FPCA(4, **penalty).fit(curves)
axes = fn.plots.perturbations(linear, size=2)

# %% [markdown]
# The first component is warmth all year, and above all in winter. The second sets winter against
# summer, which is the difference between a coast and an interior. The third moves the seasons
# earlier or later, and the fourth sets midwinter and midsummer against spring and autumn.

# %%
uncertainty = fn.bootstrap(linear, curves)
fn.plots.eigenvalues(linear, uncertainty)
uncertainty.table().query("quantity != 'eigenvalue'").round(3)

# %% [markdown]
# Two components hold nearly all the variance, even at the lower end of its interval. The
# bootstrap treats stations as independent. Neighbours share their weather, so the true intervals
# are wider.
#
# ## Scores

# %%
figure, axes = plt.subplots(1, 2, figsize=(11, 5), layout="constrained", width_ratios=(3, 2))
fn.plots.scores(linear, ax=axes[0])
ax = fn.plots.scores(linear, components=(0, 2), n_labels=8, ax=axes[1])

# %% [markdown]
# The first two scores are uncorrelated but not unrelated. They form a U, with the Arctic at one
# tip, the Pacific coast at the other and the prairies between them. A nonlinear model could
# follow that bend.
#
# ## Varimax
#
# A rotation keeps the same four-dimensional space, and gives each harmonic a part of the year.

# %%
rotated = fn.FPCA(4, rotation="varimax", **penalty).fit(curves)
fn.plots.harmonics(rotated).set(xlabel="Day")
change = np.abs(rotated.reconstruct(curves) - linear.reconstruct(curves)).max()
print(f"The reconstructions change by at most {change:.0e} °C.")

# %% [markdown]
# ## The same as fda?
#
# `check_parity` runs `pca.fd` on the same curves twice: as it is, and with its approximate
# integrals replaced by exact ones. The table holds relative differences.

# %%
parity = r_bridge.check_parity(curves, linear)
print(parity.attrs["verdict"])
parity.set_index("quantity")

# %% [markdown]
# ## The nonlinear fit
#
# The model bends only if the leading scores predict the rest of a station that is left out, and 35
# stations are few to show that. The modes are its curves along each score.

# %%
nonlinear = fn.NonlinearFPCA(2).fit(weather)
fn.plots.modes(nonlinear)
print(f"Stayed linear: {nonlinear.is_linear_}")
print(f"Variance explained: {nonlinear.variance_explained_:.1%}", end=", ")
print(f"against {nonlinear.linear_.variance_explained_:.1%} for two linear components.")

# %% [markdown]
# On the training curves a more flexible model cannot lose. A fair comparison leaves stations out
# of the fit, and hides from their scores the days that it predicts.

# %%
comparison = fn.compare(weather, n_components=(1, 2, 3, 4))
fn.plots.comparison(comparison)
print(comparison.attrs["recommendation"])
comparison.round(3)

# %%
errors = comparison.set_index(["n_components", "method"])
for k in (1, 2, 3):
    gain = errors.rmse[k, "linear"] - errors.rmse[k, "nonlinear"]
    one_more = errors.rmse[k, "linear"] - errors.rmse[k + 1, "linear"]
    print(
        f"K={k}: bending changes the error by {-gain:+.2f} °C, and one more linear component by "
        f"{-one_more:+.2f} °C (the linear error's se is {errors.se[k, 'linear']:.2f})."
    )

# %% [markdown]
# Where the nonlinear model stays linear, the two errors are equal. With 35 stations the standard
# errors are large, and one remote station left out can decide a fold. Differences within them are
# no ground for the more complex model.
#
# ## Predicting precipitation
#
# Can a station's temperature curve tell how wet it is? We regress the log of annual precipitation
# on the scores. The pipeline refits the components in each fold, so the held-out stations have no
# part in them.

# %%
# A regression uses only the span of the harmonics, so ties between them do no harm.
warnings.simplefilter("ignore", fn.UnidentifiedWarning)

rain = r_bridge.load_dataset("CanadianWeather", "Precipitation.mm")
log_rain = np.log10(rain.values.sum(axis=1))
folds = KFold(5, shuffle=True, random_state=0)
predictors = {
    "the mean alone": make_pipeline(fn.FPCA(1), DummyRegressor()),
    "2 linear scores": make_pipeline(fn.FPCA(2), LinearRegression()),
    "2 nonlinear scores": make_pipeline(fn.NonlinearFPCA(2), LinearRegression()),
    "4 linear scores": make_pipeline(fn.FPCA(4), LinearRegression()),
}
predicted = pd.DataFrame(
    {
        name: cross_val_predict(each, weather, log_rain, cv=folds)
        for name, each in predictors.items()
    }
)
squared = predicted.sub(log_rain, axis=0) ** 2
skill = pd.DataFrame({"rmse": np.sqrt(squared.mean())})
skill["se"] = squared.sem() / (2 * skill["rmse"])
skill["typical factor"] = 10 ** skill["rmse"]

best = skill["rmse"].idxmin()
figure, ax = plt.subplots(figsize=(5, 4.5))
ax.plot(predicted[best], log_rain, "o")
ax.axline((2.7, 2.7), slope=1, color="grey", linewidth=0.8)
ax.set(xlabel=f"Predicted from {best}", ylabel="Annual precipitation (log10 mm)")
print(f"{best} remove {1 - squared[best].mean() / squared['the mean alone'].mean():.0%}", end=" ")
print("of the held-out squared error. Being the best of three flatters that a little.")
skill.round(3)

# %% [markdown]
# ## Clustering
#
# Scores are in the curves' own units, so distances between them approximate distances between
# curves, and k-means needs no scaling.

# %%
clusters = KMeans(4, n_init=20, random_state=0).fit_predict(linear.scores_)
figure, axes = plt.subplots(1, 2, figsize=(11, 4.5), layout="constrained")
fn.plots.curves(curves, groups=clusters, ax=axes[0]).set(xlabel="Day", ylabel="°C")
fn.plots.scores(linear, groups=clusters, n_labels=10, ax=axes[1])
for cluster in range(4):
    print(f"{cluster}: {', '.join(curves.ids[clusters == cluster])}")
print(f"Mean silhouette: {silhouette_score(linear.scores_, clusters):.2f}")

# %% [markdown]
# The clusters are bands along the first score, from the far north to the mild coasts. They are
# cuts through a continuum, with no wide gap between them, so they serve as a summary and are no
# evidence of four distinct climates.
