import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import pyfnpca as fn
from pyfnpca.model.process import GaussianProcess

GRID = np.linspace(0, 1, 101)


def sparse_case(case, n_curves, n_points=8, seed=0):
    return fn.simulate_case(case, n_curves, n_points=n_points, irregular=True, random_state=seed)


def long_table(data):
    curve, t, values = data.points()
    return pd.DataFrame({"id": data.ids[curve], "t": t, "y": values[:, 0]})


def test_eight_points_a_curve_recover_case_1():
    model, test = fn.FPCA(2).fit(sparse_case(1, 1000).observations), sparse_case(1, 1000, seed=1)
    assert fn.rmse(model.reconstruct(test.observations, GRID), test.truth(GRID)) <= 0.06
    assert model.noise_variance_[0] ** 0.5 == pytest.approx(0.1, rel=0.1)
    assert_allclose(model.eigenvalues_[:2], [4.5, 2], rtol=0.1)


def test_the_mixed_model_keeps_components_beyond_the_count():
    simulation = sparse_case(4, 400)
    curves = (
        fn.FPCA(1)
        .fit(simulation.observations)
        .components.representation.curves(simulation.observations)
    )
    assert fn.rmse(curves(GRID), simulation.truth(GRID)) < 0.16


def test_extreme_curves_are_not_mistaken_for_noise():
    model = fn.FPCA(2).fit(sparse_case(5, 1000, seed=[3, 0]).observations)
    assert model.noise_variance_[0] ** 0.5 == pytest.approx(0.1, rel=0.1)


def test_warns_of_components_that_the_points_do_not_support():
    with pytest.warns(fn.UnidentifiedWarning, match="support only 2 component"):
        model = fn.FPCA(3).fit(sparse_case(1, 200).observations)
    assert model.unidentified_ == (2,)


def test_a_new_subject_is_scored_inside_the_domain_and_named_outside():
    frame = long_table(sparse_case(1, 60, 5).observations).eval("t = 10 * t")
    model = fn.FPCA(2).fit(fn.Observations.from_long(frame, domain=(0, 10)))
    new = pd.DataFrame({"id": "Ann", "t": [1, 4.5, 8]}).eval("y = 2 * sin(0.62832 * t)")
    completed = model.reconstruct(fn.Observations.from_long(new), [2.5, 7.5])
    assert_allclose(completed, [[2, -2]], atol=0.15)
    late = fn.Observations.from_long(new.assign(t=[1, 4.5, 11]))
    with pytest.raises(ValueError, match=r"Time 11 of curve 'Ann' .* \[0, 10\].*wider domain"):
        model.transform(late)
    wider = fn.FPCA(2).fit(fn.Observations.from_long(frame, domain=(0, 12)))
    assert np.isfinite(wider.transform(late)).all()


def test_lost_tails_keep_every_subject_in_wide_and_long_tables():
    simulation = fn.simulate_case(1, 80, n_points=20)
    values, t = simulation.observations.values.copy(), simulation.observations.t
    for row, kept in enumerate(np.random.default_rng(0).integers(4, 20, 40)):
        values[row, kept:] = np.nan
    wide = fn.Observations(values, t)
    model = fn.FPCA(2).fit(wide)
    from_long = fn.FPCA(2).fit(fn.Observations.from_long(long_table(wide)))
    assert model.scores_.shape == (80, 2)
    assert_allclose(model.scores_, from_long.scores_, atol=1e-10)
    assert fn.rmse(model.reconstruct(wide), simulation.truth(t)) < 0.08


def test_subjects_with_one_point_are_scored():
    data = sparse_case(1, 100, 4).observations
    points = data.points()
    data = data.hide((points.curve == 0) | ((points.curve < 30) & (points.ranks() > 0)))
    model = fn.FPCA(2).fit(data)
    assert np.isnan(model.scores_[0]).all()
    assert_allclose(model.transform(data[5]), model.scores_[5:6], atol=1e-9)
    assert np.median(model.residuals(data)[1:30]) < 0.1


@pytest.mark.parametrize("share", [0.0005, 0.05])
def test_a_few_gaps_barely_change_a_dense_fit(share):
    values = fn.simulate_case(4, 80).observations.values
    gapped = np.where(np.random.default_rng(0).random(values.shape) < share, np.nan, values)
    full, model = fn.FPCA(4).fit(values), fn.FPCA(4).fit(gapped)
    assert_allclose(model.eigenvalues_[:3], full.eigenvalues_[:3], rtol=0.01)
    assert fn.rmse(model.reconstruct(gapped), full.reconstruct(values)) < 0.025


def test_a_given_lambda_smooths_gapped_curves_as_it_does_complete_ones():
    values = fn.simulate_case(1, 50).observations.values
    gapped = np.where(np.random.default_rng(0).random(values.shape) < 0.1, np.nan, values)
    expected = fn.FPCA(2, lam=0.05).fit(values).eigenvalues_[:2]
    assert expected[1] < 0.8 * fn.FPCA(2).fit(values).eigenvalues_[1]
    assert_allclose(fn.FPCA(2, lam=0.05).fit(gapped).eigenvalues_[:2], expected, rtol=0.02)
    model = fn.FPCA(2, lam=0.05).fit(values)
    for partial in gapped, np.where(np.arange(51) < 30, values, np.nan):
        assert_allclose(model.transform(partial), model.scores_, atol=0.1)


def test_one_variable_completes_another_in_its_own_units():
    first = fn.simulate_case(1, 100, n_points=20)
    t, rng = first.observations.t, np.random.default_rng(0)
    second = 1000 * first.latent[:, :1] * t
    values = np.dstack([first.observations.values, second + rng.normal(0, 300, second.shape)])
    values[rng.random(values.shape) < 0.5] = np.nan
    values[:10, :, 1] = np.nan
    model = fn.FPCA(2, variable_weights="variance").fit(values)
    assert_allclose(model.noise_variance_**0.5, [0.1, 300], rtol=0.12)
    assert fn.rmse(model.reconstruct(values)[:10, :, 1], second[:10]) < 60


def test_dates_are_times():
    frame = long_table(sparse_case(1, 40).observations)
    dated = frame.assign(t=pd.Timestamp("2020-01-01") + pd.to_timedelta(frame.t * 100, unit="D"))
    days = frame.assign(t=(dated.t - pd.Timestamp(0)) / pd.Timedelta(days=1))
    assert_allclose(days.t, 18_262 + 100 * frame.t, rtol=0, atol=1e-10)
    plain, model = (fn.FPCA(2).fit(fn.Observations.from_long(table)) for table in (days, dated))
    middle = model.inverse_transform(model.scores_, pd.to_datetime(["2020-02-20"]))
    assert_allclose(middle, plain.inverse_transform(plain.scores_, [18_312]), atol=1e-10)


@pytest.mark.parametrize("n_curves", [8, 200])
@pytest.mark.parametrize("as_curves", [False, True])
@pytest.mark.parametrize("noise", [0, 0.1])
def test_completion_stays_tame_after_noise_free_training(n_curves, as_curves, noise):
    training = fn.simulate_case(4, n_curves, noise=0).observations
    model = fn.FPCA(5).fit(fn.smooth(training).curves if as_curves else training)
    test = fn.simulate_case(4, 100, noise=noise, random_state=1)
    first_half = test.observations.at_times(test.observations.t < 0.5)
    truth = test.truth(GRID[50:])
    error = fn.rmse(model.reconstruct(first_half, GRID[50:]), truth)
    assert error < (0.6 if n_curves == 8 else 0.35) * truth.std()


def test_a_prediction_is_the_conditional_expectation_of_a_typical_curve():
    basis, rng = fn.BSplineBasis((0, 1), 8), np.random.default_rng(0)
    model = GaussianProcess(basis, rng.normal(size=8), rng.normal(size=(8, 8)), np.array([0.04]))
    t = np.array([0.1, 0.35, 0.6, 0.9])
    covariance = model.factor @ model.factor.T
    observed = basis(t) @ covariance @ basis(t).T + 0.04 * np.eye(4)
    values = stats.multivariate_normal(basis(t) @ model.mean, observed).rvs(20, random_state=0)
    gain = covariance @ basis(t).T @ np.linalg.inv(observed)
    expected = model.mean + (values - basis(t) @ model.mean) @ gain.T
    data = fn.Observations(values, t, domain=(0, 1))
    assert fn.rmse(model.predict(data).coefs, expected) < 0.03 * expected.std()
    # Curves solved one by one, as if their times differed, agree with those solved together.
    assert_allclose(model.predict(data[:3]).coefs, model.predict(data).coefs[:3])


@pytest.mark.parametrize("level", [0, 3])
def test_constant_sparse_values_are_refused(level):
    table = long_table(sparse_case(1, 20, 3).observations).assign(y=level)
    with pytest.raises(ValueError, match="no variation"):
        fn.FPCA(1).fit(fn.Observations.from_long(table))


def test_warns_that_one_point_for_every_curve_gives_only_a_mean():
    with pytest.warns(fn.UnidentifiedWarning, match="No curve has two points"):
        fn.FPCA(1).fit(sparse_case(1, 40, 1).observations)
