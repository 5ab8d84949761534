"""What the default model must get right, whatever the curves, the noise and the gaps."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import signal

import pyfnpca as fn

pytestmark = pytest.mark.filterwarnings(
    "ignore::pyfnpca.UnidentifiedWarning", "ignore::pyfnpca.DataWarning"
)

T = np.linspace(0, 1, 101)
WAVES = np.sqrt(2) * np.array([np.sin(2 * np.pi * T), np.cos(2 * np.pi * T)])


def rough(n_curves, rng, memory=0.95):
    """Ornstein-Uhlenbeck paths of variance 1."""
    steps = rng.normal(0, np.sqrt(1 - memory**2), (n_curves, 301))
    return signal.lfilter([1], [1, -memory], steps)[:, -101:]


def spectrum(values, t=T):
    roots = np.sqrt(np.convolve(np.diff(t), [0.5, 0.5]))
    return np.linalg.svd((values - values.mean(axis=0)) * roots, compute_uv=False) ** 2 / len(
        values
    )


def explained(model, truth):
    """Of each column of `truth`, by the model's scores."""
    design = np.column_stack([np.ones(len(truth)), model.scores_])
    return 1 - np.var(truth - design @ np.linalg.lstsq(design, truth)[0], axis=0) / truth.var(
        axis=0
    )


@pytest.mark.parametrize("n_curves", [25, 100])
def test_every_figure_describes_the_harmonics_and_none_is_worse_than_the_svd(n_curves):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 20)) / np.arange(1, 21) ** 0.5 @ rough(20, rng, 0.7)
    train, test = np.split(values, [n_curves])
    model = fn.FPCA(8).fit(train)
    left = np.mean((model.reconstruct(train) - train) ** 2) / train.var(axis=0).mean()
    assert model.variance_explained_ == pytest.approx(1 - left, abs=0.02)
    assert model.variance_explained_ == pytest.approx(model.explained_variance_ratio_.sum())
    assert_allclose(model.scores_.var(axis=0), model.eigenvalues_[:8], rtol=0.02)
    assert_allclose(model.scores_.mean(axis=0), 0, atol=1e-10)
    axes, mean = np.linalg.svd(train - train.mean(axis=0))[2][:8], train.mean(axis=0)
    plain = fn.rmse(mean + (test - mean) @ axes.T @ axes, test)
    assert fn.rmse(model.reconstruct(test), test) < 1.03 * plain


@pytest.mark.parametrize("missing", [0, 0.001, 0.05, 0.5, 0.8])
def test_no_step_as_rough_curves_lose_their_values(missing):
    rng = np.random.default_rng(0)
    truth = rough(200, rng)
    values = np.where(rng.random(truth.shape) < missing, np.nan, rng.normal(truth, 0.3))
    model, expected = fn.FPCA(2).fit(values), spectrum(truth)
    # With a fifth of the values, few are neighbours, and the noise has a standard error of 25%.
    assert model.noise_variance_[0] == pytest.approx(0.09, rel=0.5 if missing > 0.5 else 0.15)
    assert model.explained_variance_ratio_[0] == pytest.approx(
        expected[0] / expected.sum(), abs=0.02
    )


def test_dropout_after_a_high_value_biases_nothing():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 13)
    truth = rng.normal(0, np.r_[0.5, [12**-0.5] * 12], (2000, 13)).cumsum(axis=1)
    values = rng.normal(truth, 0.1)
    values[:, 1:][np.maximum.accumulate(values > 0.8, axis=1)[:, :-1]] = np.nan
    model = fn.FPCA(2).fit(values)
    assert np.nanmean(values[:, -1]) < -0.5
    assert model.mean_([1])[0, 0] == pytest.approx(truth[:, -1].mean(), abs=0.05)
    assert model.eigenvalues_[0] == pytest.approx(spectrum(truth, t)[0], rel=0.06)
    bounds = fn.bootstrap(model, values, 60).mean
    assert bounds.upper[-1] - bounds.lower[-1] > 2 * 1.96 * truth[:, -1].std() / np.sqrt(2000)


def test_a_few_long_histories_leave_the_first_score_the_level():
    rng, years = np.random.default_rng(0), np.arange(1880.0, 2022, 2)
    middles = np.r_[rng.normal(1925, 10, 12), rng.normal(1965, 20, 88)][:, None]
    values = 30 + rng.normal(52, 3, (100, 1)) / (1 + np.exp((middles - years) / 22))
    values += rng.normal(0, 0.2, values.shape).cumsum(axis=1) + rng.normal(0, 0.3, values.shape)
    values[:12] -= rng.uniform(2, 20, (12, 1)) * np.exp(-((years - 1918) ** 2) / 4)
    values[20:60:10] -= 30 * np.exp(-((years - np.c_[[1960, 1977, 1984, 1994]]) ** 2) / 8)
    values[12:, years < 1950] = np.nan
    model = fn.FPCA(2, t=years).fit(values)
    assert np.corrcoef(model.scores_[:, 0], values[:, years >= 1950].mean(axis=1))[0, 1] > 0.95
    assert 0 < model.reconstruct(values).min() < model.reconstruct(values).max() < 100


def test_the_late_mean_is_right_though_only_an_eighth_of_the_subjects_finish():
    rng, t = np.random.default_rng(0), np.arange(24.0)
    truth = t / 2 + rng.normal(size=(300, 1)) + rng.normal(0, 0.05, (300, 1)) * t
    values = rng.normal(truth, 0.2)
    values[37:, 16:] = np.nan
    model = fn.FPCA(2, t=t).fit(values)
    assert model.mean_([23])[0, 0] == pytest.approx(truth[:, -1].mean(), abs=0.2)


def test_a_small_component_on_an_uneven_grid_is_not_noise():
    rng, t = np.random.default_rng(0), np.array([0.25, 0.5, 1, 2, 3, 5, 7, 10, 20, 30])
    slope, fine = -np.expm1(-t / 0.8) / (t / 0.8), np.linspace(0.25, 30, 500)
    values = rng.normal(0, [0.33, 0.5, 0.8], (250, 3)) @ [t**0, slope, slope - np.exp(-t / 0.8)]
    values = rng.normal(values, 0.02).round(2)
    joined = spectrum(np.array([np.interp(fine, t, row) for row in values]), fine)
    assert_allclose(fn.FPCA(3, t=t).fit(values).eigenvalues_[:3], joined[:3], rtol=0.2)


@pytest.mark.parametrize("n_plateaus", [5, 60])
def test_a_real_level_is_kept_and_named(n_plateaus):
    rng = np.random.default_rng(0)
    values = rng.gamma(4, 0.08, (100, 96)).round(2)
    for row, start in enumerate(rng.integers(10, 70, n_plateaus)):
        values[row, start : start + 16] = 7.2
    values[99, 40:56] = -999
    model = fn.FPCA(2).fit(values)
    assert model.set_aside_.value.tolist() == [-999] * 16
    assert model.eigenvalues_[0] == pytest.approx(spectrum(values[:99], T[:96] / T[95])[0], rel=0.1)
    assert any("na_values=7.2" in note for note in model.notes_)


def test_an_outage_and_a_gross_value_each_make_an_outlier():
    rng = np.random.default_rng(0)
    values = 100 + rng.normal(0, 5, (204, 2)) @ WAVES + rng.normal(size=(204, 101))
    model, new = fn.FPCA(2).fit(values[:200]), values[200:]
    new[0, 30:78], new[1, 30], new[2, 30:78] = 0, 1000, -999
    table = model.outliers(new)
    assert table.outlier.tolist() == [True, True, True, False]
    assert table.set_aside.tolist() == [0, 1, 48, 0]


def test_a_large_value_that_its_curve_predicts_is_kept():
    rng = np.random.default_rng(0)
    values = rng.normal(rng.normal(size=(200, 1)) * np.sin(40 * np.pi * T) ** 2 * (T > 0.9), 0.01)
    model = fn.FPCA(1).fit(values)
    (screen,), new = model.fitted.schema.steps, fn.Observations(20 * values[:50], T)
    suspects = replace(screen, process=None).split(new)[1]
    assert len(screen.split(new)[1].t) < len(suspects.t) / 2


@pytest.mark.parametrize(("n_hit", "n_points"), [(30, 500), (200, 500), (120, 60)])
def test_spikes_take_no_component_however_many_curves_have_one(n_hit, n_points):
    rng, t = np.random.default_rng(0), np.linspace(0, 1, n_points)
    heights = rng.normal(1, 0.2, (200, 2))
    bands = np.exp(-(((t - np.c_[[0.4, 0.75]]) / np.c_[[2 / n_points, 0.05]]) ** 2))
    values = rng.normal(100 + heights * [600, 300] @ bands, 8)
    values[np.arange(n_hit), rng.integers(n_points, size=n_hit)] += 500 * 40 ** rng.random(n_hit)
    assert explained(fn.FPCA(2).fit(values), heights).min() > 0.98


@pytest.mark.parametrize("law", ["uniform", "exponential", "log-uniform"])
def test_spikes_take_no_component_though_their_sizes_rise_from_the_noise(law):
    rng, t = np.random.default_rng(1), np.linspace(0, 1, 100)
    heights, draws = rng.normal(size=(200, 2)), rng.random(200)
    values = rng.normal(heights * [2, 1] @ np.sin(np.pi * np.outer([1, 2], t)), 0.3)
    sizes = {"uniform": 150 * draws, "exponential": -50 * np.log(draws), "log-uniform": 1e3**draws}
    values[np.arange(200), rng.integers(100, size=200)] += sizes[law]
    assert explained(fn.FPCA(2).fit(values.round(1)), heights).min() > 0.97


def test_a_line_of_a_few_curves_is_kept_and_spikes_of_its_size_are_not():
    values = np.random.default_rng(0).normal(size=(100, 200))
    values[:6, 20] += [40, 45, 50, 55, 60, 65]
    values[[10, 11, 12], [60, 100, 140]] += 50
    assert fn.FPCA(1).fit(values).set_aside_.id.tolist() == [10, 11, 12]


def test_a_line_keeps_its_own_tail_and_a_narrow_peak_may_move():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        line, peak = rng.normal(size=(2, 60, 100))
        line[:, 50] += 50 * rng.lognormal(size=60)
        peak[range(60), rng.integers(42, 48, 60)] += 50 * rng.lognormal(0, 0.5, 60)
        assert fn.FPCA(1).fit(line).set_aside_.empty
        assert fn.FPCA(1).fit(peak).set_aside_.empty


def test_one_faulty_curve_does_not_pass_for_beats():
    values = np.random.default_rng(0).normal(size=(20, 200))
    values[0, 5:165:10] = 65535
    assert fn.FPCA(1).fit(values).set_aside_.value.tolist() == [65535] * 16


@given(
    seed=st.integers(0, 1000), noise=st.sampled_from([0.25, 0.3, 0.5, 3]), step=st.floats(0.01, 2)
)
def test_a_gross_value_is_found_among_rounded_ones(seed, noise, step):
    values = step * np.random.default_rng(seed).normal(20, noise, (40, 48)).round()
    values[7, 20] = 1000
    assert fn.FPCA(1).fit(values).set_aside_.value.tolist() == [1000]


def test_a_variable_with_no_values_is_named():
    values = np.random.default_rng(0).normal(size=(20, 20, 2)) * [1, np.nan]
    with pytest.raises(ValueError, match="Variable 1 has no values"):
        fn.FPCA(1).fit(values)


def test_bursts_that_each_curve_has_many_of_are_kept():
    rng = np.random.default_rng(0)
    bursts = (rng.random((60, 200)) < 0.04) * rng.gamma(2, 4, (60, 200))
    assert fn.FPCA(1).fit(bursts + rng.gamma(4, 0.05, bursts.shape)).set_aside_.empty


@pytest.mark.parametrize("kind", ["rain", "counts"])
def test_rare_events_are_noise(kind):
    counts = []
    for seed in range(3):
        rng = np.random.default_rng(seed)
        rates = 1 + rng.uniform(-0.45, 0.45, (2000, 2)) * [1, 0.5] @ WAVES
        wet = rng.gamma(0.7, 8, rates.shape) * (rng.random(rates.shape) < 0.2)
        values = rates * wet if kind == "rain" else 1.0 * rng.poisson(0.15 * rates)
        model = fn.FPCA(0.95).fit(values)
        counts.append(model.n_components_)
        assert model.set_aside_.empty
        assert model.noise_share_ > 0.97
        assert model.mean_(T).mean() == pytest.approx(values.mean(), rel=0.01)
    assert 2 <= np.median(counts) <= 3


def test_components_far_weaker_than_the_noise_are_found():
    errors, truth = [], WAVES.T @ np.diag([0.02, 0.005]) @ WAVES
    for seed in range(8):
        rng = np.random.default_rng(seed)
        model = fn.FPCA(0.95).fit(
            rng.normal(rng.normal(0, [0.02**0.5, 0.005**0.5], (200, 2)) @ WAVES)
        )
        errors.append(np.linalg.norm(model.covariance(T) - truth) / np.linalg.norm(truth))
        assert model.n_components_ <= 3
    assert np.mean(errors) < 0.4


def test_weak_components_that_the_first_remainder_crowds_out_come_back():
    t, ratios = np.linspace(0, 1, 24), []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        shapes = np.linalg.qr(rng.normal(size=(9, 24)).cumsum(axis=1).T)[0].T * np.sqrt(24)
        truth = rng.normal(size=(800, 9)) * 0.65 ** np.arange(9) @ shapes
        found = fn.FPCA(8).fit(rng.normal(truth, 0.1)).eigenvalues_
        ratios.append(found[5:8] / spectrum(truth, t)[5:8])
    assert np.min(ratios) > 0.7


def test_a_derivative_allows_for_noise_that_is_large_at_the_start():
    hours, ratios = np.arange(0, 24.01, 0.25), []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        top, rate = rng.normal(1, 0.1, (48, 1)), rng.normal(0.6, 0.02, (48, 1))
        density = top / (1 + top / 0.004 * np.exp(-rate * hours))
        model = fn.FPCA(2, t=hours, deriv=1).fit(rng.normal(np.log(density), 0.001 / density))
        ratios.append(model.eigenvalues_[0] / spectrum(rate * (1 - density / top), hours)[0])
    assert np.abs(np.array(ratios) - 1).mean() < 0.15


def test_the_order_of_the_pieces_does_not_matter():
    rng = np.random.default_rng(0)
    values = rng.normal(rng.normal(0, [2, 1], (6000, 2)) @ WAVES, 0.2)
    values[3000:] += rng.normal(0, 4, (3000, 1)) * np.exp(-(((T - 0.5) / 0.02) ** 2))
    for ordered in values, values[::-1]:
        model = fn.FPCA(3)
        for piece in np.array_split(ordered, 12):
            model.partial_fit(piece)
        assert_allclose(model.eigenvalues_[:3], fn.FPCA(3).fit(values).eigenvalues_[:3], rtol=0.02)


def test_a_curves_noise_has_its_own_size():
    rng = np.random.default_rng(0)
    truth = rng.normal(0, [2, 1], (35, 2)) @ WAVES
    values = rng.normal(truth, np.r_[[4] * 3, [0.3] * 32][:, None])
    model = fn.FPCA(2).fit(values)
    harmonics = model.harmonics_(T)
    assert fn.rmse(harmonics @ np.linalg.pinv(WAVES) @ WAVES, harmonics) < 0.02
    assert model.noise_variance_[0] == pytest.approx((3 * 16 + 32 * 0.09) / 35, rel=0.15)


def test_a_few_one_point_curves_move_nothing():
    changes = []
    for seed in range(5):
        rng = np.random.default_rng(seed)
        values = rng.normal(rng.normal(0, [2, 1], (500, 2)) @ WAVES, 0.5)
        rest = fn.FPCA(2).fit(values[100:]).eigenvalues_[0]
        values[:100][rng.random((100, 101)).argsort(axis=1) > 0] = np.nan
        changes.append(fn.FPCA(2).fit(values).eigenvalues_[0] / rest - 1)
    # The hundred points do hold information, which alone gives a deviation of 2%.
    assert abs(np.mean(changes)) < 0.02
    assert np.std(changes) < 0.035


def test_a_completion_uses_more_shapes_than_the_model_has_components():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(900, 40)) @ rough(40, rng, 0.8) + rng.normal(0, 0.01, (900, 101))
    train, new = np.split(values, [800])
    representation = fn.FPCA(2).fit(train).components.representation
    completed = representation.curves(fn.Observations(np.where(T < 0.8, new, np.nan), T))(T)
    assert fn.rmse(completed[:, T >= 0.8], new[:, T >= 0.8]) < 0.3 * new.std()


def test_many_curves_may_lie_beyond_the_support():
    values = np.random.default_rng(0).normal(size=(300, 60)).cumsum(axis=1)
    values[:, 30:], values[:8] = np.nan, np.nan
    values[np.arange(8), 52 + np.arange(8)] = 1
    assert np.isfinite(fn.FPCA(2).fit(values).scores_).all()


@pytest.mark.parametrize("shift", [0, 1e-3])
def test_replicates_count_by_their_mean_in_any_order(shift):
    rng = np.random.default_rng(0)
    model = fn.FPCA(3).fit(rng.normal(rng.normal(0, [2, 1], (100, 2)) @ WAVES, 0.5))
    t, values = (T + shift).clip(0, 1), rng.normal(WAVES[0], 0.5, (4, 101))
    table = pd.DataFrame({"id": 0, "t": np.tile(t, 4), "y": values.ravel()})
    first, second = (
        model.transform(fn.Observations.from_long(rows, repeat=False))
        for rows in (table, table[::-1])
    )
    assert_allclose(first, second, atol=1e-10)
    assert_allclose(first, model.transform(fn.Observations(values.mean(axis=0), t)), atol=0.003)


def test_a_score_does_not_depend_on_the_times_of_other_curves():
    rng = np.random.default_rng(0)
    model = fn.FPCA(3).fit(rough(100, rng))
    table = pd.DataFrame({"id": 0, "t": T, "y": rough(1, rng)[0]}).drop([5, 40])
    other = table.assign(id=1, t=table.t**1.1)
    alone, together = (
        model.transform(fn.Observations.from_long(rows))
        for rows in (table, pd.concat([table, other]))
    )
    assert_allclose(alone[0], together[0], atol=1e-10)


def test_unrelated_sparse_variables_keep_their_components():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 9)
    values = rng.normal(size=(200, 1, 12)) + rng.normal(0, 0.1, (200, 9, 12))
    values[rng.random((200, 9)).argsort(axis=1) >= 3] = np.nan
    model = fn.FPCA(12).fit(fn.Observations(values, t))
    assert model.variance_explained_ > 0.99
    assert_allclose(model.noise_variance_, 0.01, rtol=0.3)
