"""Plots, in the data's units.

Every function takes `ax`: axes to draw on (one for each panel), an empty `Figure` to size and
divide, or None for a new pyplot figure. It returns the axes: one, or an array for several panels.
Several variables get a row of panels each.
"""

from .components import bands, eigenvalues, harmonics, modes, perturbations
from .diagnostics import bend, comparison, loss, outliers
from .studies import coefficient, contrast, groups
from .subjects import curves, reconstructions, scores
from .timing import registration, timing_modes

__all__ = [
    "bands",
    "bend",
    "coefficient",
    "comparison",
    "contrast",
    "curves",
    "eigenvalues",
    "groups",
    "harmonics",
    "loss",
    "modes",
    "outliers",
    "perturbations",
    "reconstructions",
    "registration",
    "scores",
    "timing_modes",
]
