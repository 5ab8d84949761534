import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import pyfnpca as fn

GRID = np.linspace(0, 1, 41)


def case(number, n_curves, sparse, seed):
    points = 8 if sparse else 41
    return fn.simulate_case(number, n_curves, n_points=points, irregular=sparse, random_state=seed)


def covers(interval, truth):
    return (interval.lower - 1e-9 <= truth) & (truth <= interval.upper + 1e-9)


def test_intervals_and_bands_cover_the_brownian_bridge():
    values, functions = fn.brownian_bridge_eigenpairs(2, GRID)
    hits = []
    for seed in range(150):
        data = fn.brownian_bridge(200, n_points=41, random_state=seed)
        result = fn.bootstrap(fn.FPCA(2).fit(data), data, 100, level=0.8)
        truth = functions * np.sign(np.sum(result.harmonics.estimate * functions, axis=1))[:, None]
        hits.append(
            [
                covers(result.eigenvalues, values).mean(),
                covers(result.explained_variance_ratio, 6 * values).mean(),
                covers(result.mean, 0)[1:-1].mean(),
                covers(result.harmonics, truth)[:, 1:-1].mean(),
                covers(result.harmonics_simultaneous, truth)[:, 1:-1].all(axis=1).mean(),
            ]
        )
    assert_allclose(np.mean(hits, axis=0), 0.8, atol=0.06)


@pytest.mark.parametrize("settings", [{}, {"rotation": "varimax"}, {"harmonic_lam": 1e-4}])
def test_resamples_are_aligned_and_seeded(settings):
    bumps = np.exp(-(((GRID - np.c_[[0.2, 0.7]]) / 0.1) ** 2))
    values = np.random.default_rng(0).normal(size=(300, 2)) * [2, 1] @ bumps
    model = fn.FPCA(2, **settings).fit(np.dstack([values, -values]))
    result, again = (fn.bootstrap(model, np.dstack([values, -values]), 60) for _ in range(2))
    band = result.harmonics_simultaneous
    assert band.lower.shape == (2, 41, 2)
    assert (band.upper - band.lower).max() < 0.3 * np.abs(band.estimate).max()
    assert (band.lower <= result.harmonics.lower).all()
    assert result.table().equals(again.table())


def test_swapped_components_are_matched():
    shapes = np.sqrt(2) * np.sin(np.outer([1, 2], np.pi * GRID))
    # Each curve has one shape only, so resamples swap the two but never mix them.
    values = np.repeat([shapes[0], -shapes[0], 0.99 * shapes[1], -0.99 * shapes[1]], 25, axis=0)
    values *= np.linspace(0.99, 1.01, 100)[:, None]
    band = fn.bootstrap(fn.FPCA(2, center=False).fit(values), values, 60).harmonics_simultaneous
    assert (band.upper - band.lower).max() < 0.01


def test_sparse_intervals_are_as_wide_as_theory_says():
    data = case(1, 200, True, 0).observations
    lower, upper = np.log(fn.bootstrap(fn.FPCA(3).fit(data), data, 100).eigenvalues[1:])
    assert_allclose((upper - lower)[:2], 2 * 1.96 * np.sqrt(2 / 200), rtol=0.3)
    assert np.isnan(lower[2])


@pytest.mark.parametrize(
    ("fit_sparse", "new_sparse"), [(False, False), (False, True), (True, True)]
)
def test_prediction_bands_cover_new_measurements(fit_sparse, new_sparse):
    model = fn.FPCA(3).fit(case(4, 200, fit_sparse, 0).observations)
    new = case(4, 300, new_sparse, 1)
    measured = new.truth(GRID) + np.random.default_rng(2).normal(0, 0.1, (300, 41))
    for calibration in None, case(4, 200, fit_sparse, 3).observations:
        bands = model.prediction_bands(new.observations, GRID, calibration=calibration)
        assert 0.87 <= covers(bands, measured).mean() <= 0.94
    assert_allclose(bands.estimate, model.reconstruct(new.observations, GRID))


def test_bands_widen_away_from_a_partial_curves_points():
    data = fn.brownian_bridge(200, n_points=41)
    bands = fn.FPCA(20).fit(data).prediction_bands(data[:5].at_times(GRID < 0.3))
    widths = bands.upper - bands.lower
    assert (widths[:, 26] > 3 * widths[:, 6]).all()


@pytest.mark.parametrize("sparse", [False, True])
def test_false_alarms_come_at_the_stated_rate(sparse):
    training = case(4, 400, sparse, 0).observations
    model = fn.FPCA(3).fit(training)
    for data in training, case(4, 2000, sparse, 1).observations:
        assert 0.06 < model.outliers(data, 0.1).outlier.mean() < 0.13


def test_outliers_of_both_kinds_are_found_among_the_training_curves():
    values = case(1, 60, False, 0).observations.values.copy()
    values[:3] = np.c_[[30, -35, 40]] * np.sin(2 * np.pi * GRID)
    values[3:6, 10:14] += 2
    table = fn.FPCA(2).fit(values).outliers(values)
    assert np.flatnonzero(table.by_score).tolist() == [0, 1, 2]
    assert table.by_residual[3:6].all()
    assert table.outlier[6:].sum() <= 1  # 54 curves at a rate of 1%
    assert_array_equal(table.residual >= table.attrs["residual_cutoff"], table.by_residual)


def test_a_curve_with_no_points_is_not_an_outlier():
    model = fn.FPCA(2).fit(case(1, 30, False, 0).observations)
    assert not model.outliers(np.full((1, 41), np.nan)).outlier.any()


def test_exact_curves_are_not_flagged_for_their_rounding():
    data = fn.simulate_case(1, 300, noise=0).observations
    assert (
        not fn.FPCA(2)
        .fit(fn.smooth(data).curves)
        .outliers(fn.smooth(data).curves)
        .by_residual.any()
    )


@pytest.mark.parametrize("sparse", [False, True])
def test_a_loaded_model_gives_the_same_bands_and_outliers(sparse, tmp_path):
    model = fn.FPCA(2).fit(case(1, 30, sparse, 0).observations)
    new = case(1, 1, True, 1).observations
    model.save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="include_curves"):
        fn.load(tmp_path / "model.npz").prediction_bands(new)
    model.save(tmp_path / "model.npz", include_curves=True)
    loaded = fn.load(tmp_path / "model.npz")
    assert_allclose(loaded.prediction_bands(new).upper, model.prediction_bands(new).upper)
    assert_allclose(loaded.outliers(new).score_p, model.outliers(new).score_p)


def test_a_new_fit_forgets_the_old_folds():
    small, large = (scale * case(1, 30, False, 0).observations.values for scale in (1, 100))
    model = fn.FPCA(2, basis=fn.BSplineBasis((0, 1), 9)).fit(small)
    cutoff = model.outliers(small).attrs["residual_cutoff"]
    assert model.fit(large).outliers(large).attrs["residual_cutoff"] == pytest.approx(100 * cutoff)


def test_bad_requests():
    data = case(1, 20, False, 0).observations
    model = fn.FPCA(2).fit(data)
    for call, message in [
        (lambda: fn.bootstrap(model, data, level=95), "level must be a number between 0 and 1"),
        (lambda: fn.bootstrap(model, data, 10), "at least 40"),
        (lambda: fn.bootstrap(model, data, 10**7), "past the limit"),
        (lambda: fn.bootstrap(model, data[:10]), "not the curves that it was fitted to"),
        (lambda: model.prediction_bands(data, level=0.9999), "too few for level"),
        (lambda: model.outliers(data, 0), "false_alarm_rate must be"),
        (lambda: model.outliers(data, calibration=data[:3]), "at least 10 curves"),
        (lambda: fn.FPCA(2).fit(data[:5]).prediction_bands(data), "training set has 5"),
    ]:
        with pytest.raises(ValueError, match=message):
            call()


@pytest.mark.parametrize("missing", [0, 0.001])
def test_errors_and_outliers_follow_the_variable_weights(missing):
    values = case(1, 60, False, 0).observations.values
    both = np.dstack([values, values + np.random.default_rng(0).normal(0, 0.1, values.shape)])
    both[7, ::2, 1] += 1
    both[np.random.default_rng(1).random(both.shape) < missing] = np.nan
    results = []
    for data in (both, both * [1, 1e-4]):
        model = fn.FPCA(2, basis=fn.BSplineBasis((0, 1), 8), lam=0, variable_weights="variance")
        results.append([model.fit(data).residuals(data), model.hidden_errors(data)])
        assert model.outliers(data).by_residual[7]
    assert_allclose(*results, rtol=1e-3)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_five_curves_have_intervals_and_four_are_refused():
    data = fn.brownian_bridge(5, n_points=12)
    assert fn.bootstrap(fn.FPCA(1).fit(data), data, 200).table().notna().all(axis=None)
    counts = np.random.default_rng(0).poisson(0.1, (4, 25)) * 1.0
    counts[0, 3] = np.nan
    with pytest.raises(ValueError, match="at least 5 subjects"):
        fn.bootstrap(fn.FPCA(1).fit(counts), counts, 40)


@pytest.mark.parametrize("n", [8, 100])
def test_normal_levels_get_students_interval(n):
    levels = stats.norm.ppf((np.arange(n) + 0.5) / n)
    curves = fn.Curves(fn.BSplineBasis((0, 1), 5), levels[:, None] + np.arange(5))
    result = fn.bootstrap(fn.FPCA(1).fit(curves), curves, 2000, t=GRID[::10])
    reach = stats.t.ppf(0.975, n - 1) * stats.sem(levels)
    for band in result.mean, result.mean_simultaneous:
        assert_allclose(band.upper - band.estimate, reach, rtol=0.1)
    if n == 100:
        exact = np.sum(levels**2) / stats.chi2.ppf([0.975, 0.025], n - 1)
        assert np.ptp(result.eigenvalues[1:]) == pytest.approx(np.ptp(exact), rel=0.15)


def counts(n, rng):
    """Mostly zero at night, and of very different sizes by day."""
    day = np.sin(np.pi * GRID) ** 4 * rng.lognormal(3, 0.8, (n, 1))
    return [rng.poisson(day * rng.gamma(2, 0.5, day.shape)) * 1.0 for _ in range(2)]


def test_bands_hold_at_each_time_and_for_small_and_large_curves_and_stop_at_zero():
    rng = np.random.default_rng(0)
    training, (new, again) = counts(150, rng)[0], counts(600, rng)
    bands = fn.FPCA(2).fit(training).prediction_bands(new)
    hits = covers(bands, again)[np.argsort(new.sum(axis=1) + again.sum(axis=1)), 12:29]
    for shares in hits.mean(axis=0), hits.reshape(4, -1).mean(axis=1):
        assert 0.84 < shares.min() < shares.max() < 0.95
    assert bands.lower.min() == 0


def test_a_p_value_is_a_rank_among_the_calibration_curves():
    training, others, new = (case(4, n, False, n).observations for n in (50, 99, 20))
    model = fn.FPCA(2).fit(training)
    above = np.sum(model.residuals(others) >= model.residuals(new)[:, None], axis=1)
    found = model.outliers(new, calibration=others).residual_p
    assert_allclose(found[above > 0], (above[above > 0] + 1) / 100)


def test_a_verdict_does_not_depend_on_the_company():
    model, values = fn.FPCA(2).fit(case(1, 200, False, 0).observations), case(1, 60, False, 1)
    values = values.observations.values + 0.1 * np.sin(6 * np.pi * GRID)
    values[20:40, 6:] = values[40:, np.arange(41) % 4 > 0] = np.nan
    alone = pd.concat([model.outliers(part) for part in np.split(values, [1, 20, 21, 40])])
    assert_allclose(*(x[["score_p", "residual_p"]] for x in (model.outliers(values), alone)))


@pytest.mark.parametrize("share", [0.12, 0.6])
def test_curves_that_are_all_zero_are_ordinary_and_leave_the_others_so(share):
    rng = np.random.default_rng(0)
    training, new = (
        rng.poisson(20 * rng.lognormal(0, 0.2, (n, 1)), (n, 41)) * (rng.random((n, 1)) > share)
        for n in (300, 1000)
    )
    assert fn.FPCA(2).fit(training).outliers(new).outlier.mean() < 0.025


def test_curves_that_share_a_peak_do_not_hide_each_other():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 101)
    values = rng.normal(size=(100, 2)) * [0.4, 0.3] @ [np.sin(6 * t), np.cos(6 * t)]
    values[:5] += rng.uniform(7, 13, (5, 1)) * np.exp(-(((t - 0.5) / 0.009) ** 2))
    values += rng.normal(0, 0.05, values.shape)
    assert fn.FPCA(2).fit(values).outliers(values).outlier[:5].all()
