import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import check_estimator

import pyfnpca as fn
from pyfnpca.analysis import glm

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
    y, frame = (
        np.where(rng.random(600) < chances, "yes", "no"),
        pd.DataFrame(values, columns=T).assign(age=age),
    )
    model = fn.FunctionalRegression(covariate_columns=["age"])
    assert cross_val_score(model, frame, y, cv=2, scoring="roc_auc").min() > 0.75
    assert_array_equal(model.fit(frame, y).classes_, ["no", "yes"])
    assert np.abs(model.predict_proba(frame)[:, 1] - chances).mean() < 0.05
    separated = fn.FunctionalRegression().fit(values[:40], signal[:40] > 1)
    assert separated.score(values, signal > 1) > 0.85


def test_held_out_errors_are_those_of_refits_without_each_subject():
    rng, subjects = np.random.default_rng(0), np.repeat(range(10), 3)
    X, y = rng.normal(size=(30, 3)), rng.normal(size=30)
    problem = glm.Problem(np.c_[np.ones(30), X], y, 1, False)
    errors = glm.cross_validated(problem, np.ones(3), subjects, 3)[1]

    def error(count, ridge):
        held_out = cross_val_predict(
            Ridge(ridge), X[:, :count], y, groups=subjects, cv=LeaveOneGroupOut()
        )
        return np.mean((held_out - y) ** 2)

    assert errors[1] == pytest.approx(min(error(2, 30 * ridge) for ridge in glm._RIDGES))


def test_repeats_neither_flatter_the_error_nor_narrow_the_band():
    values, signal, rng = study(40)
    y, rows = signal + rng.normal(size=40), np.repeat(range(40), 5)
    repeats = fn.Observations(values[rows] + rng.normal(0, 0.02, (200, 31)), T, subjects=rows)
    once, often = (
        fn.FunctionalRegression().fit(values, y),
        fn.FunctionalRegression().fit(repeats, pd.Series(y)[::-1]),
    )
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
    assert 0.87 < np.mean(covered) < 0.99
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
