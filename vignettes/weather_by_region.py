# ---
# jupyter:
#   title: Canadian temperatures by region and latitude
#   kernelspec: {name: python3, language: python, display_name: Python 3}
# ---

# %% [markdown]
# # Canadian temperatures by region and latitude
#
# How much of a station's year follows from where it lies? The data are the mean daily temperatures
# of 35 weather stations, from R's fda (Ramsay and Silverman 2005).

# %%
import matplotlib.pyplot as plt

import pyfnpca as fn
from r_bridge import load_dataset

weather = load_dataset("CanadianWeather")
_, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
fn.plots.curves(weather, groups="region", ax=left)
fn.plots.curves(weather, groups="latitude", ax=right)
plt.show()

# %% [markdown]
# The north is colder, but the regions differ in latitude too. One model tells the two apart. We
# take the Atlantic as the reference and count degrees from 50 north, so that the intercept is the
# year of an Atlantic station at that latitude.

# %%
formula = 'C(region, Treatment("Atlantic")) + I(latitude - 50)'
model = fn.FunctionalMixedModel(formula).fit(weather)
fn.plots.coefficient(model)
model.anova().round(3)

# %% [markdown]
# Each term matters beyond the other. A degree further north costs most in winter, and least in
# summer. At the same latitude, the Pacific coast has a much milder winter than the Atlantic, and
# the interior a warmer spring. The Arctic's bands are wide, since it has three stations, and all
# lie far from the others.
#
# A contrast says on which days two kinds of place differ.

# %%
coast = model.contrast(
    {"region": "Pacific", "latitude": 50}, {"region": "Continental", "latitude": 50}
)
fn.plots.contrast(coast).set_title("Pacific minus Continental")
coast.regions.round(3)

# %% [markdown]
# ## What place leaves
#
# The components of the raw curves mix place with everything else. Those of the model describe how
# a station departs from what its region and latitude predict.

# %%
left_over = model.within_.eigenvalues_.sum() / fn.FPCA(2).fit(weather).eigenvalues_.sum()
print(f"Region and latitude leave {left_over:.0%} of the variance.")
fn.plots.perturbations(model)
fn.plots.scores(model, groups="region")
plt.show()

# %% [markdown]
# The first score is mostly a winter that is milder or harsher than its place suggests. The tests
# take the stations as independent. Neighbours share their weather, so the bands are somewhat too
# narrow.
