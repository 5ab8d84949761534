"""Inputs that fda 6.3.0 gets wrong. The right answers come from first principles, so no R runs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate

import pyfnpca as fn

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")


def random_curves(basis, n=30, variables=()):
    coefs = np.random.default_rng(0).normal(size=(n, *variables, basis.n_basis))
    return fn.Curves(basis, np.moveaxis(coefs * 0.7 ** np.arange(basis.n_basis), -1, 1))


def midpoints(domain, count=20_000):
    step = np.ptp(domain) / count
    return domain[0] + step * (np.arange(count) + 0.5), step


def assert_matches_pca_on_a_fine_grid(curves, **settings):
    t, step = midpoints(curves.domain)
    centred = (curves(t) - curves.mean()(t)).reshape(len(curves), -1) * np.sqrt(step)
    values, vectors = np.linalg.eigh(centred @ centred.T)
    model = fn.FPCA(2, **settings).fit(curves)
    assert_allclose(model.eigenvalues_[:2], values[:-3:-1] / len(curves), rtol=1e-6)
    assert_allclose(abs(model.scores_), abs(vectors * np.sqrt(abs(values)))[:, :-3:-1], atol=1e-5)


def test_fast_cosines_have_norm_one():
    assert_allclose(fn.FourierBasis((0, 1), 65).gram(), np.eye(65), atol=1e-13)


def test_narrow_spline_has_its_norm():
    basis = fn.BSplineBasis((0, 1), breaks=[0, *np.linspace(0.3, 0.3004, 5), 1])
    assert basis.gram()[4, 4] == pytest.approx(1e-4 * 151 / 315, rel=1e-9)


@pytest.mark.parametrize(
    "basis",
    [
        fn.FourierBasis((0, 2), 7, period=1),
        fn.BSplineBasis((0, 2), 4),
        fn.BSplineBasis((0, 1), breaks=[0, 0.3, 0.3, 0.6, 0.6, 1]),
        fn.BSplineBasis((0, 1), 5, order=1),
    ],
    ids=["two periods", "no interior knot", "two repeated knots", "order 1"],
)
def test_awkward_bases(basis):
    assert_matches_pca_on_a_fine_grid(random_curves(basis))


def test_several_variables_with_another_harmonic_basis():
    curves = random_curves(fn.BSplineBasis((0, 1), 6), variables=(2,))
    # Its knots include the data's, so nothing is lost.
    assert_matches_pca_on_a_fine_grid(curves, harmonic_basis=fn.BSplineBasis((0, 1), 9))


@pytest.mark.parametrize(
    ("basis", "operator"),
    [
        (fn.BSplineBasis((0, 1), 8), 3),
        (fn.BSplineBasis((0, 1), 8, drop=[0]), [0.3, -0.2]),
        (fn.MonomialBasis((0.5, 2), 4), [0.3, -0.2]),
        (fn.PowerBasis((0.5, 2), [-1, 0.5, 2]), 1),
        (fn.ExponentialBasis((0.5, 2), [0, -1, 1]), 2),
        (fn.PolygonalBasis([0, 0.2, 0.5, 1]), [0.3]),
        (fn.ConstantBasis((0, 2)), [0.3]),
    ],
    ids=lambda item: getattr(item, "kind", ""),
)
def test_penalties(basis, operator):
    operator, (t, step) = fn.Operator(operator), midpoints(basis.domain)
    values = basis(t, operator)
    assert_allclose(basis.penalty(operator), values.T @ values * step, rtol=1e-6, atol=1e-9)
    h = step / 4
    for deriv in range(operator.order):
        slopes = (basis(t + h, deriv) - basis(t - h, deriv)) / (2 * h)
        assert_allclose(basis(t, deriv + 1), slopes, rtol=1e-5, atol=1e-5)


def test_constant_basis_smooths_to_each_curves_average():
    values = np.random.default_rng(0).normal(size=(4, 9))
    curves = fn.smooth(values, fn.ConstantBasis((0, 1)), lam=0).curves
    assert_allclose(curves.coefs[:, 0], values.mean(axis=1))


def test_one_missing_value_is_left_out():
    truth, t = random_curves(fn.BSplineBasis((0, 1), 6)), np.linspace(0, 1, 20)
    values = truth(t)
    values[3, 7] = np.nan
    smoothed = fn.smooth(fn.Observations(values, t), truth.basis, lam=0)
    assert_allclose(smoothed.curves.coefs, truth.coefs, atol=1e-10)


def test_more_harmonics_than_the_rank_is_an_error():
    with pytest.raises(ValueError, match="rank"):
        fn.FPCA(3).fit(random_curves(fn.BSplineBasis((0, 1), 8), n=3))


def test_varimax_does_not_depend_on_amplitude():
    # A long domain makes the harmonics small.
    small, large = (
        fn.FPCA(3, rotation="varimax").fit(random_curves(fn.BSplineBasis((0, end), 8)))
        for end in (1e8, 1)
    )
    assert abs(large.rotation_ - np.eye(3)).max() > 0.1
    assert_allclose(small.rotation_, large.rotation_, atol=1e-8)


def test_varimax_of_one_component_changes_nothing():
    curves = random_curves(fn.BSplineBasis((0, 1), 8))
    rotated = fn.FPCA(1, rotation="varimax").fit(curves)
    assert_allclose(rotated.scores_, fn.FPCA(1).fit(curves).scores_)


def test_varimax_shares_of_several_variables_keep_the_cross_terms():
    curves = random_curves(fn.BSplineBasis((0, 1), 8), variables=(2,))
    model = fn.FPCA(3, rotation="varimax").fit(curves)
    shares = model.scores_.var(axis=0) / model.eigenvalues_.sum()
    assert_allclose(model.explained_variance_ratio_, shares)


def test_derivative_of_a_cubic_spline_integrates_back():
    curves, t = random_curves(fn.BSplineBasis((0, 1), 8)), np.linspace(0, 1, 2001)
    rise = integrate.cumulative_simpson(curves(t, deriv=1), x=t, initial=0)
    assert_allclose(rise, curves(t) - curves([0]), atol=1e-8)
