"""Curves whose truth is known: the five cases of the nFunNN paper, and the Brownian bridge."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from .core.arrays import Array, non_negative, whole_number
from .core.limits import MAX_POINTS_A_CURVE
from .core.times import as_times
from .data.observations import Observations

CASES = (1, 2, 3, 4, 5)


def case_formula(case: int, latent: Array, t: Array) -> Array:
    """The noise-free curves of a case for n x 2 latent values, at times t (T, or n x T)."""
    first, second = latent[:, :1], latent[:, 1:]
    wave = first * np.sin(2 * np.pi * t) + second * np.cos(2 * np.pi * t)
    if case == 1:
        return wave
    bend = second * (np.sin if case in (2, 4) else np.cos)(first * t)
    return bend if case in (2, 3) else wave + bend


@dataclass(frozen=True)
class Simulation:
    """Noisy `observations`, and the n x 2 `latent` values behind them."""

    case: int
    observations: Observations
    latent: Array

    def truth(self, t: Any) -> Array:
        """The n x len(t) noise-free values."""
        return case_formula(self.case, self.latent, as_times(t))


def simulate_case(
    case: int,
    n_curves: int = 1000,
    *,
    n_points: int = 51,
    noise: float = 0.1,
    irregular: bool = False,
    random_state: Any = 0,
) -> Simulation:
    """Draw curves on [0, 1] from one of the paper's cases. Only Case 1 is linear.

    Args:
        case: 1 to 5.
        n_curves: The number of curves.
        n_points: The number of measurements of each.
        noise: The standard deviation of the measurement error.
        irregular: Whether each curve has its own uniform random times, not an equal grid.
        random_state: A seed or a numpy `Generator`.

    Examples:
        >>> simulate_case(4, 10).observations
        <Observations: 10 curves at 51 times in [0, 1]>
    """
    if case not in CASES:
        raise ValueError(f"case must be one of {CASES}, not {case!r}.")
    shape = (
        whole_number(n_curves, "n_curves"),
        whole_number(n_points, "n_points", 1, MAX_POINTS_A_CURVE),
    )
    rng = np.random.default_rng(random_state)
    latent = rng.normal(size=(n_curves, 2)) * ((3, 2) if case == 1 else (2, 2))
    t = rng.uniform(size=shape) if irregular else np.linspace(0, 1, n_points)
    values = case_formula(case, latent, t) + rng.normal(0, non_negative(noise, "noise"), shape)
    if not irregular:
        return Simulation(case, Observations(values, t, domain=(0, 1)), latent)
    ids = np.repeat(np.arange(n_curves), n_points)
    frame = pd.DataFrame({"id": ids, "t": t.ravel(), "y": values.ravel()})
    return Simulation(case, Observations.from_long(frame, domain=(0, 1)), latent)


def brownian_bridge(
    n_curves: int = 200, *, n_points: int = 201, random_state: Any = 0
) -> Observations:
    """Draw Brownian bridges, exact at equally spaced times in [0, 1]."""
    t = np.linspace(0, 1, whole_number(n_points, "n_points", 3, MAX_POINTS_A_CURVE))
    shape = whole_number(n_curves, "n_curves"), n_points - 1
    steps = np.random.default_rng(random_state).normal(0, np.sqrt(t[1]), shape)
    walk = np.pad(np.cumsum(steps, axis=1), ((0, 0), (1, 0)))
    return Observations(walk - walk[:, -1:] * t, t)


def brownian_bridge_eigenpairs(n_components: int, t: Any) -> tuple[Array, Array]:
    """The eigenvalues `1 / (j pi)^2`, and the eigenfunctions `sqrt(2) sin(j pi t)` as rows."""
    rates = np.pi * np.arange(1, whole_number(n_components, "n_components") + 1)
    return 1 / rates**2, np.sqrt(2) * np.sin(np.outer(rates, as_times(t)))
