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
# ## What one nonlinear score captures
#
# Suppose that each station may have just one number. Below, each grey dot is a station's winter and
# summer, and a line joins it to what the model makes of that number.

# %%
nonlinear = fn.NonlinearFPCA(1).fit(weather)
figure, axes = plt.subplots(1, 2, figsize=(10, 4.6), layout="constrained")
for ax in fn.plots.bend(nonlinear, weather, (15, 196), ax=axes):
    ax.set(xlabel="Mid-January (°C)", ylabel="Mid-July (°C)")
print(nonlinear.verdict_)

# %% [markdown]
# A linear score can only say "warmer all year", so its fits lie on a straight line. It gives the
# Pacific coast, which has the mildest winters, the hottest summers, and it gives the high Arctic a
# summer that it does not have. The nonlinear score runs along an arch: from the Arctic, through the
# interior with its hot summers, to the coast with its cool ones.
#
# The same shows in the whole curves along each score. The linear ones never cross. The nonlinear
# one for the mildest stations passes under the others in summer.

# %%
figure, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained", sharey=True)
for ax, model, name in zip(
    axes, (nonlinear.linear_, nonlinear), ("Linear", "Nonlinear"), strict=True
):
    fn.plots.modes(model, ax=ax).set(title=name, xlabel="Day", ylabel="°C")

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
# The bend pays with one score. A second linear score buys more, and with two or three there is
# little left for a bend to add. With 35 stations the standard errors are large, and one remote
# station left out can decide a fold.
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
