"""Situations in which users of other FPCA packages were let down. No R runs."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")

T = np.linspace(0, 1, 60)


def noisy_waves(n, noise=0.1, seed=0):
    rng = np.random.default_rng(seed)
    waves = np.cos(np.outer(np.arange(6), 2.5 * T)) * 0.6 ** np.arange(6)[:, None]
    return 3 + rng.normal(size=(n, 6)) @ waves + noise * rng.normal(size=(n, len(T)))


def test_one_curve_scored_alone_and_shifted():
    values = noisy_waves(40)
    model = fn.FPCA(3, t=T).fit(values)
    assert_allclose(model.transform(values[[7]]), model.scores_[[7]], atol=1e-10)
    t, weights = model.harmonics_.basis.quadrature()
    moved = model.transform(values[[7]] + 5) - model.scores_[7]
    assert_allclose(moved[0], 5 * model.harmonics_(t) @ weights, atol=1e-8)


@pytest.mark.parametrize("smoothed", [True, False])
def test_fourier_basis_with_twice_the_period_is_called_redundant(smoothed):
    basis = fn.FourierBasis((0, 1), 41, period=2)
    coefs = np.random.default_rng(0).normal(size=(30, 41))
    data = fn.Curves(basis, coefs) if smoothed else noisy_waves(30)
    with pytest.raises(ValueError, match="redundant"):
        fn.FPCA(2, basis=basis).fit(data)


@pytest.mark.parametrize(
    ("t", "cause"),
    [(np.linspace(0, 1, 6), "6 points"), (np.linspace(0, 0.39, 40), "zero at every")],
)
def test_undetermined_splines_need_a_penalty(t, cause):
    data = fn.Observations(np.outer([1, 2, 4], 1 + t), t, domain=(0, 1))
    basis = fn.BSplineBasis((0, 1), 12)
    for attempt in (
        lambda: fn.smooth(data, basis, 0),
        lambda: fn.FPCA(1, basis=basis, lam=0).fit(data),
    ):
        with pytest.raises(ValueError, match=f"{cause}.*penalty"):
            attempt()
    assert_allclose(fn.smooth(data, basis, 1e-3).curves([1.0])[:, 0], [2, 4, 8])


def test_penalised_harmonics_still_reconstruct_by_projection():
    basis = fn.BSplineBasis((0, 1), 25)
    curves = fn.smooth(fn.Observations(noisy_waves(60, noise=1), T), basis, lam=0).curves
    model = fn.FPCA(4, harmonic_lam=1e-2, harmonic_penalty=2).fit(curves)
    h = model.harmonics_.coefs
    assert_allclose(h @ (basis.gram() + 1e-2 * basis.penalty(2)) @ h.T, np.eye(4), atol=1e-9)
    assert abs(h @ basis.gram() @ h.T - np.eye(4)).max() > 0.1
    residuals = curves.coefs - model.to_curves(model.scores_).coefs
    assert_allclose(residuals @ basis.gram() @ h.T, 0, atol=1e-10)


@pytest.mark.parametrize("n_variables", [1, 2])
def test_varimax_of_three_bumps(n_variables):
    rng = np.random.default_rng(0)
    basis = fn.BSplineBasis((0, 1), 20)
    bumps = np.eye(20)[[4, 9, 14]] / np.sqrt(basis.gram()[9, 9])
    scores = rng.normal(size=(200, 3)) * [3, 2, 1]
    coefs = scores @ bumps
    curves = fn.Curves(basis, coefs if n_variables == 1 else coefs[:, :, None] * [0.6, 0.8])
    plain, rotated = (fn.FPCA(3, rotation=each).fit(curves) for each in (None, "varimax"))
    shares = rotated.explained_variance_ratio_
    assert_allclose(shares, rotated.scores_.var(axis=0) / plain.eigenvalues_.sum())
    assert_allclose(shares, scores.var(axis=0) / scores.var(axis=0).sum(), atol=1e-3)
    assert shares.sum() == pytest.approx(plain.explained_variance_ratio_.sum())
    assert_allclose(rotated.reconstruct(curves), plain.reconstruct(curves), atol=1e-10)


def test_a_variable_in_other_units():
    values = np.stack([noisy_waves(40), noisy_waves(40, seed=1)], axis=2)
    same, inflated = (fn.Observations(values * [1, factor], T) for factor in (1, 1000))
    scaled = fn.FPCA(2, variable_weights="variance")
    assert_allclose(scaled.fit(inflated).scores_, scaled.fit(same).scores_.copy(), atol=1e-6)
    shares = fn.FPCA(2).fit(inflated).variable_shares_
    assert_allclose(shares, [[0, 1], [0, 1]], atol=1e-5)
