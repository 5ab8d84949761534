"""The covariance surface, score covariances, and bands for the curve itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn

T = np.linspace(0, 1, 41)
HARMONICS = np.sqrt(2) * np.sin(np.outer([1, 2], np.pi * T))


def simulated(n, n_points, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(n, 2)) * [2, 1] @ HARMONICS
    values = truth + rng.normal(0, 0.5, truth.shape)
    values[rng.random(truth.shape).argsort(axis=1) >= n_points] = np.nan
    return truth, fn.Observations(values, T)


@pytest.mark.parametrize("n_points", [5, 41])
def test_bands_and_score_covariances_cover_the_truth_of_new_curves(n_points):
    model = fn.FPCA(2).fit(simulated(300, n_points)[1])
    truth, new = simulated(1000, n_points, seed=1)
    bands = model.curve_bands(new, level=0.9)
    assert_allclose(bands.estimate, model.reconstruct(new))
    assert 0.86 < np.mean((bands.lower < truth) & (truth < bands.upper)) < 0.96
    true_scores = model.transform(fn.smooth(fn.Observations(truth, T), lam=1e-9).curves)
    errors = (true_scores - model.transform(new))[..., None]
    distances = errors.mT @ np.linalg.solve(model.score_covariance(new), errors)
    assert distances.mean() == pytest.approx(2, rel=0.2)  # chi-squared


def test_the_surface_is_that_of_the_eigenvalues_and_holds_no_noise():
    truth, data = simulated(300, 8)
    model = fn.FPCA(1).fit(data)
    surface = model.covariance()
    assert np.trapezoid(np.diag(surface), T) == pytest.approx(model.eigenvalues_.sum(), rel=1e-2)
    assert np.abs(surface - np.cov(truth.T)).mean() < 0.05 * truth.var(axis=0).max()


def test_the_surface_of_several_variables_is_their_cross_covariance():
    coefs = np.random.default_rng(0).normal(size=(30, 6, 2))
    curves = fn.Curves(fn.BSplineBasis((0, 1), 6), coefs)
    centred = curves(T) - curves(T).mean(axis=0)
    surface = fn.FPCA(2, variable_weights=[1, 9]).fit(curves).covariance(T)
    assert_allclose(surface, np.einsum("nsu,ntv->stuv", centred, centred) / 30, atol=1e-10)


def test_empty_curves_get_nan_and_derivatives_are_refused():
    data = simulated(50, 41)[1]
    model, new = fn.FPCA(2).fit(data), np.vstack([data.values[0], np.nan * T])
    with pytest.warns(fn.DataWarning, match="no value"):
        results = model.score_covariance(new), model.curve_bands(new).upper
    assert all(np.isfinite(each[0]).all() and np.isnan(each[1]).all() for each in results)
    with pytest.raises(ValueError, match="deriv=0"):
        fn.FPCA(2, deriv=1).fit(data).curve_bands(data)
