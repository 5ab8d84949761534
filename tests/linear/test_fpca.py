import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import pyfnpca as fn

GRID = np.linspace(0, 1, 101)
BASIS = fn.BSplineBasis((0, 1), 10)


def random_curves(seed, n=25):
    return fn.Curves(BASIS, np.random.default_rng(seed).normal(size=(n, 10)).cumsum(axis=1))


def squared_norms(coefs):
    return np.sum(coefs * (coefs @ BASIS.gram()), axis=1)


@parametrize_with_checks([fn.FPCA()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_brownian_bridge_has_its_known_components():
    model = fn.FPCA(3).fit(fn.brownian_bridge(4000, n_points=101))
    values, functions = fn.brownian_bridge_eigenpairs(3, GRID)
    assert_allclose(model.eigenvalues_[:3], values, rtol=0.07)
    harmonics = model.harmonics_(GRID)
    signs = np.sign(np.sum(harmonics * functions, axis=1))[:, None]
    assert fn.rmse(signs * harmonics, functions) < 0.05


@given(seed=st.integers(0, 1000), count=st.integers(1, 6))
def test_harmonics_are_orthonormal_and_no_other_span_is_better(seed, count):
    curves = random_curves(seed)
    model = fn.FPCA(count).fit(curves)
    harmonics, centred = model.harmonics_.coefs, curves.coefs - model.mean_.coefs
    assert_allclose(harmonics @ BASIS.gram() @ harmonics.T, np.eye(count), atol=1e-10)
    covariance = model.scores_.T @ model.scores_ / len(curves)
    assert_allclose(covariance, np.diag(model.eigenvalues_[:count]), atol=1e-10)
    error = squared_norms(curves.coefs - model.to_curves(model.scores_).coefs).mean()
    assert error == pytest.approx(model.eigenvalues_[count:].sum())
    assert model.variance_explained_ == pytest.approx(1 - error / squared_norms(centred).mean())
    rival = harmonics + np.random.default_rng(seed).normal(0, 0.01, harmonics.shape)
    weights = np.linalg.solve(rival @ BASIS.gram() @ rival.T, rival @ BASIS.gram() @ centred.T)
    assert squared_norms(centred - weights.T @ rival).mean() > error


def test_default_smoothing_does_not_bias_the_components():
    errors = []
    for run in range(5):
        train, test = (fn.simulate_case(1, random_state=[run, part]) for part in (0, 1))
        model = fn.FPCA(2).fit(train.observations)
        errors.append(fn.rmse(model.reconstruct(test.observations, GRID), test.truth(GRID)))
    assert np.mean(errors) <= 0.0205


def waves(u):
    return np.array([3 * np.sin(2 * np.pi * u), 2 * np.cos(2 * np.pi * u)])


def peaks(u):
    return np.exp(-(((u - np.c_[[0.3, 0.7]]) / 0.006) ** 2)) * np.c_[[3, 2]]


@pytest.mark.parametrize(
    ("n_curves", "n_points", "noise", "shapes"),
    [
        (100, 5, 0.1, waves),
        (30, 10_000, 0.1, waves),
        (100, 600, 0.1, peaks),
        (4, 51, 0.1, waves),
        (30, 51, 3, waves),
    ],
)
def test_defaults_do_no_worse_than_unsmoothed_components(n_curves, n_points, noise, shapes):
    rng, t = np.random.default_rng(0), np.linspace(0, 0.9, n_points)
    truth = rng.normal(size=(n_curves + 100, 2)) @ shapes(t)
    train, test = np.split(truth + rng.normal(0, noise, truth.shape), [n_curves])
    mean = train.mean(axis=0)
    axes = np.linalg.svd(train - mean, full_matrices=False)[2][:2]
    plain = fn.rmse(mean + (test - mean) @ axes.T @ axes, truth[n_curves:])
    model = fn.FPCA(2, t=t).fit(train)
    # Integrals weigh five points unequally, which costs a little against equal weights.
    assert fn.rmse(model.reconstruct(test), truth[n_curves:]) < plain * (1 + (n_points == 5) / 4)
    assert model.noise_variance_[0] ** 0.5 == pytest.approx(noise, rel=0.2)


def test_times_in_tight_clusters_give_tame_harmonics():
    rng = np.random.default_rng(0)
    t = np.sort(rng.normal(np.repeat([0, 0.2, 0.5, 0.7, 0.9], 15), 1e-4))
    truth = rng.normal(size=(100, 2)) @ waves(t)
    model = fn.FPCA(2, t=t).fit(truth + rng.normal(0, 0.1, truth.shape))
    assert fn.rmse(model.inverse_transform(model.scores_), truth) < 0.05
    assert np.abs(model.harmonics_(np.linspace(t[0], t[-1], 200))).max() < 2.5


@pytest.mark.parametrize("irregular", [False, True])
def test_a_wider_domain_does_not_spoil_the_fit(irregular):
    simulation = fn.simulate_case(1, 100, n_points=30, irregular=irregular)
    model = fn.FPCA(2).fit(simulation.observations.on_domain((-1, 3)))
    assert fn.rmse(model.inverse_transform(model.scores_, GRID), simulation.truth(GRID)) < 0.08
    assert_allclose(model.harmonics_([-1, 3]), model.harmonics_([0, 1]), atol=0.05)


@pytest.mark.parametrize("missing", [0, 0.001, 0.6])
@pytest.mark.parametrize(("scale", "offset", "stretch"), [(1e-12, 0, 1e6), (1, 1e8, 1e-6)])
def test_units_origins_and_row_order_do_not_matter(missing, scale, offset, stretch):
    data = fn.simulate_case(4, 60, n_points=21).observations
    values = np.where(np.random.default_rng(0).random(data.shape) < missing, np.nan, data.values)
    expected = fn.FPCA(3).fit(values).reconstruct(values)
    changed = offset + scale * values[::-1]
    found = fn.FPCA(3, t=stretch * (data.t - 5)).fit(changed).reconstruct(changed)
    assert_allclose((found[::-1] - offset) / scale, expected, atol=1e-3)


def test_a_share_of_variance_sets_the_count():
    shares = fn.FPCA(5).fit(random_curves(0)).explained_variance_ratio_.cumsum()
    counts = [
        fn.FPCA(shares[2] + step).fit(random_curves(0)).n_components_ for step in (-1e-6, 1e-6)
    ]
    assert counts == [3, 4]


def test_a_complete_curve_on_another_grid_gets_its_exact_scores():
    training = fn.simulate_case(1, 30, noise=0).observations
    for data in training, fn.smooth(training).curves:
        model = fn.FPCA(2).fit(data)
        unusual = fn.Curves(BASIS, random_curves(1).coefs + 5)
        exact = model.transform(unusual)
        for t in np.linspace(0, 1, 77), np.linspace(0, 1, 200) ** 1.3:
            assert_allclose(model.transform(fn.Observations(unusual(t), t)), exact, atol=0.01)


def test_cross_validation_picks_a_harmonic_penalty_that_helps():
    basis, rng = fn.BSplineBasis((0, 1), 40), np.random.default_rng(0)
    truth = np.sqrt(2) * np.sin(np.pi * GRID)
    values = rng.normal(size=(20, 1)) * truth + rng.normal(0, 2, (20, 101))
    plain, chosen = (fn.FPCA(1, basis=basis, lam=0, harmonic_lam=lam) for lam in (0, "cv"))
    errors = [
        fn.rmse(np.abs(model.fit(values).harmonics_(GRID)[0]), truth) for model in (plain, chosen)
    ]
    assert errors[1] < 0.6 * errors[0]
    stretched = fn.FPCA(1, basis=fn.BSplineBasis((0, 10), 40), lam=0, harmonic_lam="cv")
    assert stretched.fit(values[::-1]).harmonic_lam_ == pytest.approx(1e4 * chosen.harmonic_lam_)


def test_cross_validation_leaves_exact_harmonics_alone():
    data = fn.simulate_case(1, 30, noise=0).observations
    assert fn.FPCA(2, harmonic_lam="cv").fit(data).harmonic_lam_ == 0


def test_warns_of_tied_eigenvalues_but_not_of_distinct_ones_nor_in_its_own_folds():
    latent = np.random.default_rng(0).normal(size=(300, 3))
    shapes = np.sin(np.outer([1, 2, 3], np.pi * GRID))
    with pytest.warns(fn.UnidentifiedWarning, match="PC2, PC3"):
        model = fn.FPCA(3).fit(latent * [3, 1, 1] @ shapes)
    assert model.unidentified_ == (1, 2)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model.held_out_folds()
        assert fn.FPCA(3).fit(latent * [4, 2, 1] @ shapes).unidentified_ == ()
        fn.FPCA(3, rotation="varimax").fit(latent * [3, 1, 1] @ shapes)


@pytest.mark.parametrize("irregular", [False, True])
def test_pipeline_and_grid_search_take_observations(irregular):
    simulation = fn.simulate_case(1, 60, n_points=9, irregular=irregular)
    pipeline = make_pipeline(fn.FPCA(), LinearRegression())
    search = GridSearchCV(pipeline, {"fpca__n_components": [1, 2]}, cv=3, error_score="raise")
    search.fit(simulation.observations, simulation.latent[:, 1])
    assert search.best_params_ == {"fpca__n_components": 2}
    assert search.best_score_ > 0.99


def test_score_prefers_the_true_number_of_components():
    search = GridSearchCV(fn.FPCA(), {"n_components": [1, 2, 8]}, cv=3, error_score="raise")
    assert search.fit(fn.simulate_case(1, 90).observations).best_params_ == {"n_components": 2}


def test_hidden_errors_are_the_same_on_the_fast_path():
    data = fn.simulate_case(4, 30).observations
    model, values = fn.FPCA(3).fit(data), data.values.copy()
    values[0, 0] = np.nan
    assert_allclose(model.hidden_errors(values)[1:], model.hidden_errors(data)[1:])
    assert_allclose(model.residuals(values)[1:], model.residuals(data)[1:])


def test_unsorted_times_ids_and_the_callers_data_are_kept():
    data, order = fn.simulate_case(4, 20).observations, np.random.default_rng(0).permutation(51)
    frame = pd.DataFrame(data.values[:, order], list("abcdefghijklmnopqrst"), data.t[order])
    before = frame.copy()
    model = fn.FPCA(2).fit(frame)
    assert_array_equal(model.ids_, frame.index)
    assert_allclose(
        model.reconstruct(frame.values), fn.FPCA(2).fit(data).reconstruct(data)[:, order]
    )
    pd.testing.assert_frame_equal(frame, before)


def test_a_failed_fit_leaves_the_model_as_it_was():
    model = fn.FPCA(2).fit(random_curves(0))
    with pytest.raises(ValueError, match="All curves are the same"):
        model.fit(np.ones((5, 20)))
    assert_allclose(model.transform(random_curves(0)), model.scores_)


NOISE = np.random.default_rng(0).normal(size=(6, 20))


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({"n_components": 6}, NOISE, "exceeds the rank.*at most 5"),
        ({"n_components": 3}, fn.simulate_case(1, 30, noise=0).observations, "at most 2"),
        ({"n_components": 0}, NOISE, "at least 1"),
        ({"n_components": 2.5}, NOISE, "share between 0 and 1"),
        ({"lam": "cv"}, NOISE, '"auto", "gcv" or'),
        ({"harmonic_lam": "gcv"}, NOISE, '"cv" or'),
        ({"rotation": "promax"}, NOISE, "varimax"),
        ({"center": "no"}, NOISE, "True or False"),
        ({"variable_weights": "equal"}, NOISE, '"variance" or 1 positive'),
        ({"t": [0, 1]}, NOISE, "2 times need"),
        ({"basis": BASIS, "t": np.arange(20)}, NOISE, "outside the domain"),
        ({}, NOISE[:1], "at least 2 curves"),
        ({}, NOISE[:, :1], "two or more different times"),
        ({}, NOISE * np.nan, "No curve has a value"),
        ({}, 1e8 + 0 * NOISE + NOISE[0], "All curves are the same"),
        ({}, np.dstack([NOISE, NOISE * np.nan]), "Variable 1 has no values"),
        ({}, pd.DataFrame({"id": [1, 1], "t": [0, 1], "y": [2, 3]}), "from_long"),
        ({"basis": fn.BSplineBasis((0, 1), 3000)}, np.ones((2, 9, 3)), "past the limit"),
        ({"basis": fn.BSplineBasis((0, 1), 3000)}, np.ones((2, 50_000)), "past the limit"),
        (
            {"basis": fn.BSplineBasis((0, 1), 501)},
            np.where(NOISE > 1, np.nan, NOISE),
            "limit of 500",
        ),
    ],
)
def test_bad_fits(settings, data, message):
    with pytest.raises(ValueError, match=message):
        fn.FPCA(**settings).fit(data)


def test_bad_use_of_a_fitted_model():
    both = fn.Observations(np.dstack([NOISE, NOISE**2]), np.arange(20), variables=["a", "b"])
    model = fn.FPCA(2).fit(both)
    for call, message in [
        (lambda: model.transform(NOISE), "2 variable"),
        (lambda: model.transform(both.values[:, :5]), "expecting 20"),
        (
            lambda: model.transform(fn.Observations(both.values, both.t, variables=["b", "a"])),
            "order",
        ),
        (lambda: model.transform(both[:0]), "no curves"),
        (lambda: model.inverse_transform([[1, 2, 3]]), "not n x 2"),
        (lambda: model.reconstruct(both, [25]), "Time 25 is outside"),
        (lambda: model.modes(2), "component is 2"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("level", [0, 0.1, 1e4])
@pytest.mark.parametrize("missing", [0, 0.002, 0.2])
def test_a_constant_variable_is_not_scaled_up(level, missing):
    values = fn.simulate_case(1, 40, n_points=12).observations.values
    both = np.dstack([values, np.full_like(values, level)])
    both[np.random.default_rng(0).random(both.shape) < missing] = np.nan
    model = fn.FPCA(2, variable_weights="variance").fit(both)
    assert_allclose(model.variable_shares_[:, 0], 1, atol=1e-6)


def test_named_columns_are_matched_by_name(tmp_path):
    values = fn.simulate_case(1, 20, n_points=5).observations.values
    frame = pd.DataFrame(values, columns=["dawn", "morning", "noon", "evening", "night"])
    model = fn.FPCA(2).fit(frame)
    model.save(tmp_path / "model.npz")
    for each in (model, fn.load(tmp_path / "model.npz")):
        assert_allclose(each.transform(frame.sort_index(axis=1)), model.scores_)


def test_a_model_of_dates_asks_for_dates():
    data = fn.simulate_case(1, 20, n_points=9).observations
    model = fn.FPCA(2).fit(fn.Observations(data.values, pd.date_range("2024", periods=9)))
    with pytest.raises(ValueError, match="dates, from 2024-01-01"):
        model.transform(data)


def test_partial_fit_matches_named_columns_by_name():
    values = fn.simulate_case(1, 20, n_points=5).observations.values
    frame = pd.DataFrame(values, columns=list("edcba"))
    model = fn.FPCA(2).partial_fit(frame[:10]).partial_fit(frame[10:].sort_index(axis=1))
    assert_allclose(model.mean_.coefs, fn.FPCA(2).fit(frame).mean_.coefs)
