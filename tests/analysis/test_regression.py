import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import pyfnpca as fn

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")

T = np.linspace(0, 1, 31)
HARMONICS = np.sqrt(2) * np.cos(np.pi * np.outer(range(8), T))
COEF = HARMONICS[0] + 2 * HARMONICS[2]


def study(n_curves, seed=0):
    """Noisy curves, and the integrals of the true ones times the coefficient."""
    rng = np.random.default_rng(seed)
    truth = rng.normal(size=(n_curves, 8)) / np.arange(1, 9) @ HARMONICS + T
    return truth + rng.normal(0, 0.05, truth.shape), np.trapezoid(truth * COEF, T), rng


def test_a_given_k_is_least_squares_on_the_scores():
    values, y, _ = study(60)
    expected = make_pipeline(fn.FPCA(3), LinearRegression()).fit(values, y).predict(values)
    assert_allclose(fn.FunctionalRegression(3).fit(values, y).predict(values), expected, atol=1e-6)


def test_the_coefficient_and_the_covariates_are_recovered(tmp_path):
    values, signal, rng = study(300)
    extra = pd.DataFrame({"age": rng.normal(50, 10, 300), "site": rng.choice(list("abc"), 300)})
    y = 7 + signal + 0.1 * extra["age"] - 2 * (extra["site"] == "c") + rng.normal(0, 0.2, 300)
    fn.FunctionalRegression().fit(values, y, extra).save(tmp_path / "model.npz")
    model = fn.load(tmp_path / "model.npz")
    assert 3 <= model.n_components_ <= 8
    assert fn.rmse(model.coef_(T), COEF[None]) < 0.2
    table = model.covariate_table(0.99)
    assert list(table.index) == ["age", "site=b", "site=c"]
    assert ((table["lower"] < [0.1, 0, -2]) & (table["upper"] > [0.1, 0, -2])).all()
    assert (table["upper"] - table["lower"]).max() < 0.2
    by_hand = model.intercept_ + np.trapezoid(values * model.coef_(T), T)
    by_hand += (
        np.c_[extra["age"], extra["site"] == "b", extra["site"] == "c"] @ model.covariate_coef_
    )
    assert_allclose(model.predict(values, extra[["site", "age"]]), by_hand, atol=0.02)
    assert len(fn.plots.coefficient(model, ax=Figure()).collections) == 2
    with pytest.raises(ValueError, match="has the covariates"):
        model.predict(values)
    with pytest.raises(ValueError, match="level 'z'"):
        model.predict(values, extra.assign(site="z"))


def test_yes_or_no_works_with_scikit_learns_tools():
    values, signal, rng = study(600)
    age = rng.normal(size=600)
    chances = special.expit(signal - signal.mean() + age)
    y = np.where(rng.random(600) < chances, "yes", "no")
    frame = pd.DataFrame(values, columns=T).assign(age=age)
    model = fn.FunctionalRegression(covariate_columns=["age"])
    assert cross_val_score(model, frame, y, cv=2, scoring="roc_auc").min() > 0.75
    assert_array_equal(model.fit(frame, y).classes_, ["no", "yes"])
    assert np.abs(model.predict_proba(frame)[:, 1] - chances).mean() < 0.05
    separated = fn.FunctionalRegression().fit(values[:40], signal[:40] > 1)
    assert separated.score(values, signal > 1) > 0.85


def test_r_squared_is_that_of_refits():
    values, signal, rng = study(10)
    y, model = signal + rng.normal(0, 0.3, 10), fn.FunctionalRegression(2)
    scores = fn.FPCA(2).fit_transform(values)
    held_out = cross_val_predict(LinearRegression(), scores, y, cv=LeaveOneOut())
    assert model.fit(values, y).cv_r2_ == pytest.approx(1 - np.mean((y - held_out) ** 2) / y.var())


def test_levels_alone_get_the_results_of_least_squares():
    rng = np.random.default_rng(3)
    levels, age, errors = rng.normal(size=(3, 400))
    design = np.column_stack([np.ones(400), levels, age])
    errors = np.sign(errors) + 0.35 * rng.normal(size=400)
    errors -= design @ np.linalg.lstsq(design, errors)[0]
    deviations = errors.std(ddof=3) * np.sqrt(np.diag(np.linalg.inv(design.T @ design)))
    curves = fn.Curves(fn.MonomialBasis((0, 1), 1), levels[:, None])
    weak, strong = (
        fn.FunctionalRegression().fit(curves, slope * levels + age + errors, age)
        for slope in (1.3 * deviations[1], 1)
    )
    assert weak.p_value_ == pytest.approx(2 * stats.norm.sf(1.3), rel=0.15)
    assert strong.p_value_ == 1 / 2000
    intervals = (
        strong.coef_band([0.5]),
        strong.covariate_table(),
        strong.predict_interval(curves, age),
    )
    for interval, deviation in zip(
        intervals, [*deviations[1:], np.quantile(np.abs(errors), 0.95) / 1.96], strict=True
    ):
        assert np.mean(interval.upper - interval.lower) == pytest.approx(3.92 * deviation, rel=0.1)


def test_a_covariate_that_follows_the_curve_is_not_given_its_effect():
    estimates, covered = [], []
    for rng in map(np.random.default_rng, range(40)):
        values = rng.normal(size=(100, 31)).cumsum(axis=1)
        signal = stats.zscore(values[:, 15:].mean(axis=1) - values[:, :15].mean(axis=1))
        y, x = 0.4 * signal + rng.normal(size=100), signal + 0.4 * rng.normal(size=100)
        [(estimate, lower, upper)] = (
            fn.FunctionalRegression().fit(values, y, x).covariate_table().values
        )
        estimates.append(estimate)
        covered.append(lower < 0 < upper)
    assert np.mean(estimates) < 0.13
    assert np.mean(covered) >= 0.9


def test_nor_the_effect_of_what_sparse_points_do_not_show():
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(600, 31)).cumsum(axis=1)
    signal, values = stats.zscore(truth[:, -8:].mean(axis=1)), truth + rng.normal(size=truth.shape)
    values[rng.random(values.shape).argsort(axis=1) >= 4] = np.nan
    y, x = 2 * signal + rng.normal(size=600), signal + 0.5 * rng.normal(size=600)
    model = fn.FunctionalRegression().fit(values, y, x)
    slope = np.diff(np.ravel([model.predict(values[:1], [age]) for age in (0, 1)]))
    assert abs(model.covariate_coef_.iloc[0]) < 0.3 < 0.6 < slope


def test_a_coefficient_has_no_shape_that_the_curves_cannot_show():
    rng, waves = np.random.default_rng(0), np.array([np.sin(6 * T), np.cos(6 * T)])
    truth = rng.normal(size=(120, 2)) @ waves
    y = np.trapezoid(truth * waves[0], T) + rng.normal(0, 0.05, 120)
    model = fn.FunctionalRegression().fit(truth + rng.normal(0, 0.2, truth.shape), y)
    assert fn.rmse(model.coef_(T), waves[:1]) < 0.1


def test_an_outcome_that_follows_the_very_measurements_is_predicted_from_them():
    values, _, rng = study(400)
    values += rng.normal(size=values.shape)
    model = fn.FunctionalRegression().fit(values, values[:, 9] + rng.normal(0, 0.3, 400))
    assert model.cv_r2_ > 0.9


def test_the_units_of_a_variable_change_nothing():
    (first, y, rng), (second, more, _) = study(80), study(80, 1)
    y, values = y + more + rng.normal(0, 0.3, 80), np.dstack([first, second])
    predictions = [
        fn.FunctionalRegression().fit(data, y).predict(data)
        for data in (values, values * [1000, 1])
    ]
    assert_allclose(*predictions, atol=1e-4)


def test_the_band_is_wide_where_the_curves_do_not_vary_and_is_centred_on_the_estimate():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 31)).cumsum(axis=1) * (T < 0.6)
    y = np.trapezoid(values * COEF, T) + rng.normal(0, 0.1, 300)
    estimate, lower, upper = fn.FunctionalRegression().fit(values, y).coef_band([0.3, 0.9])
    assert_allclose(upper - estimate, estimate - lower)
    assert upper[1] - lower[1] > 4 * (upper[0] - lower[0])


@pytest.mark.parametrize("seed", range(4))
def test_no_huge_coefficient_undoes_the_shrinkage_of_what_passes_for_noise(seed):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(300, 31)).cumsum(axis=1) * (T < 0.6)
    y = np.trapezoid(values * COEF, T) + rng.normal(0, 0.1, 300)
    assert_allclose(
        fn.FunctionalRegression().fit(values, y).coef_(T[3:16])[0], COEF[3:16], atol=0.3
    )


def test_intervals_hold_new_outcomes_and_grow_for_an_unlikely_curve():
    values, signal, rng = study(1100)
    y = signal + rng.exponential(0.5, 1100)
    model = fn.FunctionalRegression().fit(values[:100], y[:100])
    _, lower, upper = model.predict_interval(values[100:], level=0.8)
    assert 0.75 < np.mean((lower < y[100:]) & (y[100:] < upper)) < 0.88
    assert np.ptp(model.predict_interval(30 * values[:1], level=0.8)) > 2 * np.mean(upper - lower)


def test_repeats_neither_flatter_the_error_nor_narrow_the_band():
    values, signal, rng = study(40)
    y, rows = signal + rng.normal(size=40), np.repeat(range(40), 5)
    repeats = fn.Observations(values[rows] + rng.normal(0, 0.02, (200, 31)), T, subjects=rows)
    once = fn.FunctionalRegression().fit(values, y)
    often = fn.FunctionalRegression().fit(repeats, pd.Series(y)[::-1])
    assert often.cv_errors_.min() == pytest.approx(once.cv_errors_.min(), rel=0.05)
    widths = [np.mean(band.upper - band.lower) for band in (once.coef_band(), often.coef_band())]
    assert 0.9 < widths[1] / widths[0] < 1.6


def test_the_band_covers_and_still_shows_the_effect():
    covered, clear = [], []
    for seed in range(20):
        values, signal, rng = study(100, seed)
        model = fn.FunctionalRegression().fit(values, signal + rng.normal(0, 0.5, 100))
        _, lower, upper = model.coef_band(level=0.9)
        covered.append(np.mean((lower < COEF) & (upper > COEF)))
        clear.append(np.mean(lower * upper > 0))
    assert np.mean(covered) > 0.9
    assert np.mean(clear) > 0.6


def test_components_of_noise_do_not_make_the_coefficient_wild():
    errors = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        truth = rng.normal(size=(100, 3)) / [1, 2, 3] @ HARMONICS[:3]
        y = np.trapezoid(truth * COEF, T) + rng.normal(0, 0.5, 100)
        model = fn.FunctionalRegression().fit(truth + rng.normal(0, 0.1, truth.shape), y)
        errors.append(fn.rmse(model.coef_(T), COEF[None]))
    assert max(errors) < 0.6


def test_sparse_curves_predict_too():
    values, signal, rng = study(300)
    values[rng.random(values.shape).argsort(axis=1) >= 8] = np.nan
    model = fn.FunctionalRegression().fit(values[:200], signal[:200] + rng.normal(0, 0.3, 200))
    assert model.score(values[200:], signal[200:]) > 0.9


@pytest.mark.parametrize(
    ("settings", "y", "message"),
    [
        ({}, [1.0] * 12, "one class or value"),
        ({}, list("abc") * 4, "3 values"),
        ({}, [np.nan, *range(11)], "missing"),
        ({"n_components": 11}, range(12), "room for"),
        ({"family": "poisson"}, range(12), "family"),
        ({"covariate_columns": "age"}, range(12), "must be a DataFrame"),
    ],
)
def test_bad_input_is_named(settings, y, message):
    with pytest.raises(ValueError, match=message):
        fn.FunctionalRegression(**settings).fit(study(12)[0], list(y))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_scikit_learns_checks(family):
    results = check_estimator(fn.FunctionalRegression(family=family), on_fail=None)
    assert len(results) > 40
    assert not {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}


def test_a_covariates_name_gives_the_outcome():
    values, y, _ = study(60)
    data = fn.Observations(values, T, covariates={"yield": y})
    named, given = (fn.FunctionalRegression().fit(data, each) for each in ("yield", y))
    assert_array_equal(named.coef_(T), given.coef_(T))
    with pytest.raises(fn.InputError, match=r"name a covariate: \['yield'\]"):
        fn.FunctionalRegression().fit(data, "Yield")


def test_more_visits_of_the_cases_leave_r_squared_as_it_was():
    values, signal, rng = study(150)
    y = rng.random(150) < special.expit(1.5 * (signal - signal.mean()))
    rows = np.repeat(range(150), np.where(y, 6, 1))
    visits = fn.Observations(rng.normal(values[rows], 0.05), T, subjects=rows)
    once = fn.FunctionalRegression().fit(values, y).cv_r2_
    assert fn.FunctionalRegression().fit(visits, y[rows]).cv_r2_ == pytest.approx(once, abs=0.05)
