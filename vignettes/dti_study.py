# ---
# jupyter:
#   title: From repeated scans to a group difference and a prediction
#   kernelspec: {name: python3, language: python, display_name: Python 3}
# ---

# %% [markdown]
# # From repeated scans to a group difference and a prediction
#
# Diffusion tensor imaging measures fractional anisotropy (FA), a sign of healthy white matter, at
# 93 places along the corpus callosum. 42 controls were scanned once. 100 people with multiple
# sclerosis were scanned several times, and took the PASAT, a test of attention, at each visit.
#
# The data come from R's refund (Goldsmith et al. 2011). The MRI/DTI data were collected at Johns
# Hopkins University and the Kennedy-Krieger Institute.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.dummy import DummyRegressor
from sklearn.model_selection import GroupKFold, cross_val_predict

import pyfnpca as fn
from r_bridge.refund import load_dti

scans, visits = load_dti()
diagnosis = (
    visits["case"].map({0: "control", 1: "MS"}).astype(pd.CategoricalDtype(["control", "MS"]))
)
fn.plots.curves(scans, groups=diagnosis).set(xlabel="Place along the tract")
print(scans, "of", len(set(scans.subjects)), "subjects")

# %% [markdown]
# ## How much of a scan is the person?
#
# The scans carry their `subjects`, so `MultilevelFPCA` can split the patients' variation into what
# sets one patient apart from another, and what changes from one visit to the next.

# %%
patients = scans[visits["case"].to_numpy() == 1]
levels = fn.MultilevelFPCA(n_between=2, n_within=2).fit(patients)
lower, upper = levels.between_share_interval()
print(f"Between patients: {levels.between_share_:.0%} of the variance ({lower:.0%} to {upper:.0%})")
fn.plots.perturbations(levels)
plt.show()

# %% [markdown]
# Most of it is the person. At both levels the first component raises or lowers the whole tract,
# but far less within a patient. So a patient's second scan mostly repeats the first, and 340 scans
# are worth much less than 340 patients would be. Everything below counts subjects.
#
# ## Do patients differ from controls?

# %%
result = fn.compare_groups(scans, diagnosis)
print(result)
fn.plots.groups(result)
result.regions.round(3)

# %% [markdown]
# FA is lower in patients along nearly all of the tract. The simultaneous band allows for having
# looked at 93 places, so the stretches in the table can be reported as found.
#
# ## Does the tract predict the test score?
#
# The outcome and the covariate are matched to the scans by their index.

# %%
model = fn.FunctionalRegression().fit(patients, visits["pasat"], covariates=visits[["sex"]])
print(f"No effect of the tract: p = {model.p_value_:.3g}")
fn.plots.coefficient(model).set(xlabel="Place along the tract")
model.covariate_table().round(2)

# %% [markdown]
# Higher FA goes with a better score. The band is wide: FA at neighbouring places rises and falls
# together, so the data can hardly say which part of the tract matters. To see how well the model
# predicts for a new patient, we hold out whole patients.

# %%
score = visits["pasat"].dropna()
folds = list(GroupKFold(5).split(score, groups=patients.subjects))
models = {"the mean score": DummyRegressor(), "the tract": fn.FunctionalRegression()}
errors = {
    name: cross_val_predict(m, patients, score, cv=folds) - score for name, m in models.items()
}
pd.Series({name: np.sqrt(np.mean(e**2)) for name, e in errors.items()}, name="RMSE").round(2)

# %% [markdown]
# The tract helps, but only a little: most of what sets patients' scores apart lies elsewhere.
