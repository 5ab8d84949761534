"""The problems that both sides solve: fda's data sets, and random ones from consecutive seeds."""

from dataclasses import dataclass, field
from functools import cache

import numpy as np

import pyfnpca as fn
import r_bridge

N_NAMED, N_RANDOM = 15, 110
N_CASES = N_NAMED + N_RANDOM
FAMILIES = (
    "bspline",
    "fourier",
    "bspline",
    "monomial",
    "bspline",
    "polygonal",
    "fourier",
    "exponential",
    "bspline",
    "power",
    "constant",
)


def relative(ours, theirs):
    """The largest difference, as a share of fda's largest entry."""
    assert np.shape(ours) == np.shape(theirs)
    return np.abs(np.subtract(ours, theirs)).max() / (np.abs(theirs).max() or 1)


@dataclass
class Case:
    name: str
    data: fn.Observations
    basis: fn.Basis
    lam: float = 0.0
    penalty: fn.Operator | int | None = None
    weights: np.ndarray | None = None
    settings: dict = field(default_factory=dict)
    tolerance: float = 1e-10

    @property
    def group(self):
        if self.name.startswith("seed"):
            return "random"
        return "ill-conditioned in fda" if self.tolerance > 1e-10 else f"named, {self.basis.kind}"

    def smooth(self):
        return fn.smooth(self.data, self.basis, self.lam, self.penalty, weights=self.weights)


@cache
def named_cases():
    temperature = r_bridge.load_dataset("CanadianWeather")
    rain = r_bridge.load_dataset("CanadianWeather", "log10precip")
    both = r_bridge.load_dataset("CanadianWeather", ["Temperature.C", "Precipitation.mm"])
    growth, gait = r_bridge.load_dataset("growth"), r_bridge.load_dataset("gait")
    year, cycle = fn.FourierBasis((0, 365), 65), fn.FourierBasis((0, 1), 19)
    splines = fn.BSplineBasis((0, 365), 25)
    ages = fn.BSplineBasis((1, 18), order=6, breaks=growth.t)
    kinked = fn.BSplineBasis((1, 18), breaks=[1, 3, 7, 11, 11, 13, 15, 18])

    def case(name, data, basis, lam=0.0, penalty=None, tolerance=1e-10, **settings):
        settings.setdefault("n_components", 4)
        return Case(name, data, basis, lam, penalty, None, settings, tolerance)

    return [
        case("temperature", temperature, year),
        case("temperature, penalised harmonics", temperature, year, harmonic_lam=1e5),
        case("temperature, uncentred", temperature, year, 1e2, center=False),
        case("temperature, splines", temperature, splines, 1e2, harmonic_lam=1e3),
        case(
            "temperature, smaller harmonic basis",
            temperature,
            year,
            harmonic_basis=fn.FourierBasis((0, 365), 11),
        ),
        case("precipitation", r_bridge.load_dataset("CanadianWeather", "Prec"), year, 1e6),
        case("log precipitation", rain, year, 1e6, harmonic_lam=1e4),
        case("log precipitation, splines", rain, splines, 1e3),
        case("temperature with precipitation", both, year, 1e4),
        case("growth", growth, fn.BSplineBasis((1, 18), 12), 0.1, n_components=3),
        case("growth, order 6", growth, ages, 0.1, 4, 1e-6, n_components=3, harmonic_lam=0.1),
        # fda's penalty matrices are only good to 1e-8 when a knot is repeated.
        case("growth, repeated knot", growth, kinked, 0.1, tolerance=1e-6, n_components=3),
        case("gait", gait, cycle, 1e-11),
        case("gait, penalised harmonics", gait, cycle, harmonic_lam=1e-9),
        case("gait, splines", gait, fn.BSplineBasis((0, 1), 10), 1e-6),
    ]


def random_basis(rng, family, domain):
    start, end = domain
    if family in ("bspline", "polygonal"):
        inner = np.cumsum(rng.uniform(1, 2, rng.integers(4, 10)))
        inner = start + (end - start) * inner[:-1] / inner[-1]
        if family == "polygonal":
            return fn.PolygonalBasis([start, *inner, end])
        order = int(rng.integers(2, 7))
        drop = [0] if rng.random() < 0.2 else []
        return fn.BSplineBasis(domain, order=order, breaks=[start, *inner, end], drop=drop)
    if family == "fourier":
        return fn.FourierBasis(domain, int(rng.integers(5, 16)))
    if family == "monomial":
        return fn.MonomialBasis(domain, 3)
    if family == "exponential":
        return fn.ExponentialBasis(domain, np.array([0, -3, 2]) / (end - start))
    if family == "power":
        return fn.PowerBasis(domain, [-1, 0.5, 2])
    return fn.ConstantBasis(domain)


def random_penalty(rng, basis):
    """An operator that fda gets right for the basis, and a lambda at which it matters."""
    highest = min(basis.order - 2, 3) if basis.kind == "bspline" else 3
    order = int(rng.integers(0, highest + 1))
    general = fn.Operator(rng.normal(size=order) / np.ptp(basis.domain) ** np.arange(order, 0, -1))
    choices = {
        "monomial": [0, 1, 2],
        "power": [0, 2],
        "polygonal": [0, 1],
        "exponential": [0, general],
        "constant": [0],
    }.get(basis.kind, [order] if basis.drop else [order, general])
    operator = [None, *choices][rng.integers(len(choices) + 1)]
    roughness = np.trace(basis.penalty(operator)) / np.trace(basis.gram())
    return operator, 10 ** rng.uniform(-2, 0.5) / (roughness or 1.0)


def random_case(seed):
    rng = np.random.default_rng(seed)
    family = FAMILIES[seed % len(FAMILIES)]
    width = 10 ** rng.uniform(-0.3, 0.7)
    local = family in ("bspline", "fourier", "polygonal")
    start = width * (rng.uniform(-2, 2) if local else rng.uniform(0.1, 0.3))
    domain = (start, start + width)
    basis = random_basis(rng, family, domain)
    n, n_times = int(rng.integers(15, 40)), int(rng.integers(40, 70))
    t = start + width * (np.arange(n_times) + rng.uniform(0.1, 0.9, n_times)) / n_times
    # pca.fd fails on several variables in a constant basis, or in one with dropped functions.
    several = rng.random() < 0.25 and basis.n_basis > 1 and not basis.drop
    variables = (int(rng.integers(2, 4)),) if several else ()
    waves = np.cos(np.outer(np.arange(8), np.pi * (t - start) / width) + rng.normal(size=(8, 1)))
    amplitudes = (1 + rng.normal(size=(n, *variables, 8))) * 0.7 ** np.arange(8)
    values = np.moveaxis(amplitudes @ waves, -1, 1) + 0.1 * rng.normal(
        size=(n, n_times, *variables)
    )
    data = fn.Observations(values * 10 ** rng.uniform(-2, 3), t, domain=domain)

    penalty, lam = random_penalty(rng, basis)
    harmonic_basis = basis
    if local and not variables and rng.random() < 0.4:
        harmonic_basis = random_basis(rng, rng.choice(["bspline", "fourier"]), domain)
    harmonic_penalty, harmonic_lam = random_penalty(rng, harmonic_basis)
    settings = {
        "n_components": int(min(rng.integers(1, 5), basis.n_basis, harmonic_basis.n_basis)),
        "harmonic_basis": harmonic_basis,
        "harmonic_lam": harmonic_lam * (rng.random() < 0.7),
        "harmonic_penalty": harmonic_penalty,
        "center": bool(rng.random() < 0.75),
    }
    weights = rng.uniform(0.2, 3, n_times) if rng.random() < 0.3 else None
    lam *= n_times / width * (rng.random() < 0.8)
    return Case(f"seed {seed}, {family}", data, basis, lam, penalty, weights, settings)


@cache
def all_cases():
    return named_cases() + [random_case(seed) for seed in range(N_RANDOM)]
