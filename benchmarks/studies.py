"""Random studies whose truth is known: the curves of `problems`, in a given design."""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
import pandas as pd
from problems import SHAPES, covariance_factor
from scipy import special
from scipy.signal import lfilter

import pyfnpca as fn

# No choice was made on the last three.
REAL_SETS = "italy_power", "ecg5000_train", "medfly_eggs", "ucr/Strawberry"
REAL_SETS += "ucr/MedicalImages", "ucr/DistalPhalanxTW", "gunpoint_agespan"


@dataclass(frozen=True)
class Design:
    sizes: tuple = (20,)  # each group's number of subjects
    spreads: tuple = (1, 1, 1)
    skew: float = 0  # the values are lognormal, with this standard deviation of their logarithm
    most_curves: int = 1  # of a subject in a group
    between: float = 0.8  # the share of the variance that a subject's curves have in common
    is_paired: bool = False
    n_points: int | None = None  # that each curve keeps
    correlation: float | None = None  # of consecutive curves
    is_weekly: bool = False  # the second group is two days of each seven
    copies: int = 1
    fewest_curves: int = 1
    slopes: float = 0  # the deviation of subjects' own effects of x, beside the curves' 1
    family: str = "gaussian"  # if not, the curves and effects are on its link's scale
    random: str | None = None  # what the user says of those
    real: str | None = None  # the path of a table whose curves are the population


@dataclass(frozen=True)
class Study:
    design: Design
    t: np.ndarray
    covariance: np.ndarray  # the mean is 0
    truth: np.ndarray
    errors: np.ndarray  # NaN where nothing was measured
    subjects: np.ndarray
    groups: np.ndarray

    @property
    def weights(self):
        return np.convolve(np.diff(self.t), [0.5, 0.5])

    def data(self, effect=0, covariates=None):
        is_serial = self.design.correlation is not None
        has_subjects = self.design.is_paired or self.design.most_curves > 1
        values = self.truth + self.errors + effect
        subjects = self.subjects if has_subjects else None
        return fn.Observations(
            values, self.t, subjects=subjects, covariates=covariates, serial=is_serial
        )

    def eigenpairs(self):
        roots = np.sqrt(self.weights)
        values, vectors = np.linalg.eigh(roots[:, None] * self.covariance * roots)
        return values[::-1], vectors.T[::-1] / roots


@cache
def _population(path):
    """Its curves, at times where a fifth or more leave the median, and their fitted covariance."""
    values = fn.read_curves(path).values
    values = np.unique(values[:, :: 1 + values.shape[1] // 80], axis=0)
    values = values[:, np.mean(values == np.median(values, axis=0), axis=0) < 0.8]
    values = (values - values.mean(axis=0)) / np.sqrt(values.var(axis=0).mean())
    t = np.linspace(0, 1, values.shape[1])
    return values, t, fn.FPCA(1, t=t).fit(values).covariance(t)


def coefficient(t, rng):
    """A wave, a peak or a step."""
    place, kind = rng.uniform(0.2, 0.8), rng.integers(3)
    wave = np.cos(np.pi * rng.uniform(0, 6) * t + rng.uniform(0, 6))
    return [wave, np.exp(-(((t - place) / rng.uniform(0.05, 0.2)) ** 2)), (t > place) - 0.3][kind]


def with_effects(study, rng):
    """The data, and the true coefficients of x, group, idle and age.

    x and idle vary within subjects, and age is skewed and higher in the second group. x and group
    have effects of 1 to 10 standard errors, and the others none.
    """
    design, subjects, n = study.design, study.subjects, len(study.subjects)
    count = subjects.max() + 1
    x, idle = latent(replace(design, between=0.2), subjects, 2, rng).T
    age = rng.lognormal(0, 0.5, count)[subjects] + study.groups / 2
    known = pd.DataFrame({"x": x, "group": study.groups, "idle": idle, "age": age})
    errors = np.sqrt([1 / n + design.slopes**2 / count, np.sum(np.divide(1, design.sizes))])
    coefs = [coefficient(study.t, rng) * error * 10 ** rng.random() for error in errors]
    coefs = np.vstack([*coefs, np.zeros((2, len(study.t)))])
    level = coefficient(study.t, rng)
    effects = known.to_numpy() @ coefs + 3 * level
    for column in (x, idle) if design.slopes else ():
        own = rng.multivariate_normal(0 * study.t, study.covariance, count, method="eigh")
        effects += design.slopes * column[:, None] * own[subjects]
    if design.family == "gaussian":
        return study.data(effects, known), coefs
    eta = study.truth + effects - 2 * level
    if design.family == "binomial":
        values = 1.0 * (rng.random(eta.shape) < special.expit(eta))
    else:
        values = rng.gamma(3, np.exp(eta + 1) / 3)
        values = values if design.family == "gamma" else rng.poisson(values)
    return replace(study, truth=values, errors=0 * study.errors).data(0, known), coefs


def latent(design, subjects, size, rng):
    """Standard normal rows."""
    shared, own = (rng.normal(size=(n, size)) for n in (subjects.max() + 1, len(subjects)))
    rows = np.sqrt(design.between) * shared[subjects] + np.sqrt(1 - design.between) * own
    if a := design.correlation:
        rows[1:] *= np.sqrt(1 - a * a)
        return lfilter([1], [1, -a], rows, axis=0)
    return rows


def draw(design, rng):
    groups = np.repeat(range(len(design.sizes)), design.sizes)
    if design.is_weekly:
        groups = (np.arange(len(groups)) % 7 >= 5).astype(int)
    subjects = np.arange(len(groups))
    if design.is_paired:
        subjects = np.concatenate(list(map(range, design.sizes)))
    counts = rng.integers(design.fewest_curves, design.most_curves + 1, len(groups))
    groups, subjects = groups.repeat(counts), subjects.repeat(counts)
    if design.real:
        population, t, covariance = _population(design.real)
        truth, noise = rng.permutation(population)[subjects], 0
    else:
        t, noise = np.linspace(0, 1, rng.integers(20, 60)), np.exp(rng.uniform(-3, -0.7))
        factor = covariance_factor(rng.choice(SHAPES), t, rng)
        factor /= np.sqrt(np.mean(np.sum(factor**2, axis=1)))
        truth = latent(design, subjects, factor.shape[1], rng) @ factor.T
        covariance = factor @ factor.T
        if s := design.skew:
            sizes = np.sqrt(np.diag(covariance)) + 1e-100
            scale = sizes / np.sqrt(np.expm1(s * s))
            truth = scale * np.expm1(s * truth / sizes - s * s / 2)
            covariance = np.outer(scale, scale) * np.expm1(
                s * s * covariance / sizes / sizes[:, None]
            )
    errors = rng.normal(0, noise, truth.shape)
    if design.n_points:
        errors[rng.random(errors.shape).argsort(axis=1) >= design.n_points] = np.nan
    truth *= np.take(design.spreads, groups)[:, None]
    rows = np.arange(len(truth)).repeat(design.copies)
    return Study(design, t, covariance, truth[rows], errors[rows], subjects[rows], groups[rows])
