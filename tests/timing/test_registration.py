import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import pyfnpca as fn

from .warped import T, peaks, spread_left

FINE = np.linspace(0, 1, 501)


@pytest.mark.parametrize(("noise", "most"), [(0, 0.02), (0.05, 0.07), (0.15, 0.16)])
def test_peaks_are_aligned_and_keep_their_heights_and_widths(noise, most):
    values, times, heights = peaks(noise=noise)
    result = fn.register(values)
    assert spread_left(result.warps, times) < most
    aligned = result.aligned(FINE)
    assert np.std(aligned[:, :250].max(axis=1) - heights[:, 0]) < 0.003 + 0.6 * noise
    widths = np.mean(aligned > aligned.max(axis=1, keepdims=True) / 3, axis=1)
    assert widths.std() < 0.1 * widths.mean()
    assert_allclose(result.template(FINE)[0], aligned.mean(axis=0), atol=1e-12)


@settings(max_examples=8)
@given(st.integers(0, 999), st.integers(2, 20), st.floats(0, 0.3), st.floats(0, 2.5))
def test_warps_increase_keep_the_ends_and_average_to_the_identity(seed, n, noise, timing):
    result = fn.register(peaks(n, noise, timing, seed)[0])
    warps = result.warps(FINE)
    assert result.warps(FINE, 1).min() > 0
    assert_allclose(warps[:, [0, -1]], [[0, 1]] * n, atol=1e-12)
    assert_allclose(warps.mean(axis=0), FINE, atol=1e-4)
    assert_allclose(result.aligned(FINE)[0], result.curves(warps[0])[0], atol=5e-3)


@pytest.mark.parametrize("noise", [0, 0.05, 0.15])
@pytest.mark.parametrize("width", [0.05, 0.13])
def test_heights_alone_are_not_timing_even_where_peaks_overlap(noise, width):
    result = fn.register(peaks(40, noise, timing=0, width=width)[0])
    assert not result.has_timing
    assert result.timing_share == 0
    assert_allclose(result.warps(FINE), [FINE] * 40, atol=1e-12)


def test_noise_is_not_aligned_even_after_smoothing():
    noise = np.random.default_rng(0).normal(size=(40, 61))
    for data in noise, fn.smooth(peaks(40, 0.15, timing=0)[0]).curves:
        assert np.std(fn.register(data).warps(FINE) - FINE) < 0.004


def test_a_gross_value_is_named_and_moves_no_warp():
    values = peaks(noise=0.02)[0]
    spoilt = values.copy()
    spoilt[3, 55] = -999
    with pytest.warns(fn.DataWarning, match="-999"):
        result = fn.register(spoilt)
    assert_allclose(result.warps(T), fn.register(values).warps(T), atol=0.003)


def test_units_and_the_order_of_curves_change_nothing():
    values = peaks(noise=0.05)[0]
    other = fn.register(fn.Observations(1e6 - 1e-2 * values[::-1], 2000 + 50 * T))
    warps = (other.warps(2000 + 50 * T)[::-1] - 2000) / 50
    assert_allclose(warps, fn.register(values).warps(T), atol=1e-4)


def test_new_curves_go_to_the_same_template():
    (values, times, _), (new, new_times, _) = peaks(noise=0.03), peaks(noise=0.03, seed=1)
    result = fn.register(values)
    assert_allclose(result.transform(values[3:4]).warps(T), result.warps(T)[3:4], atol=1e-9)
    later = result.transform(new)
    assert_array_equal(later.template.coefs, result.template.coefs)
    assert spread_left(result.warps.followed_by(later.warps), np.vstack([times, new_times])) < 0.05


def test_gaps_are_bridged_and_long_tables_agree_with_wide_ones():
    (values, times, _), truth = peaks(noise=0.02), peaks()[0]
    starts = np.random.default_rng(0).uniform(0, 0.85, (30, 1))
    hidden = (starts < T) & (starts + 0.15 > T) | (np.random.default_rng(1).random((30, 61)) < 0.4)
    wide = fn.Observations(np.where(hidden, np.nan, values), T)
    result = fn.register(wide)
    assert spread_left(result.warps, times) < 0.08
    assert np.std((result.curves(T) - truth)[hidden]) < 0.04
    long = fn.Observations.from_long(wide.to_frame(), value=wide.to_frame().columns[-1])
    assert_allclose(fn.register(long).warps(T), result.warps(T), atol=1e-9)


def test_variables_share_one_warp_whatever_their_units():
    values, times, _ = peaks(noise=0.02)
    noise = np.random.default_rng(5).normal(0, 1e4, values.shape)
    data = fn.Observations(np.dstack([noise, values, 0 * values + 7]), T, variables=list("abc"))
    result = fn.register(data)
    assert spread_left(result.warps, times) < 0.04
    assert result.aligned.variables == ("a", "b", "c")
    assert_allclose(result.aligned(T)[..., 2], 7)
    assert fn.plots.registration(result, ax=Figure()).shape == (3, 3)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_derivative_is_aligned_and_the_curves_follow(missing):
    values, times, _ = peaks(t=FINE)
    rng = np.random.default_rng(0)
    totals = np.cumsum(values, axis=1)[:, ::10] / 500 + rng.normal(0, 0.001, (30, 51))
    totals[rng.random(totals.shape) < missing] = np.nan
    result = fn.register(totals + rng.normal(size=(30, 1)), deriv=1)
    assert spread_left(result.warps, times) < 0.1
    assert_allclose(result.aligned(1.0), result.curves(1.0), atol=1e-3)
    assert result.apply(result.curves.derivative()).mean()(FINE).max() > 0.93


def test_landmarks_meet_at_their_means():
    values, times, _ = peaks(noise=0.02)
    result = fn.register(values, landmarks=times)
    assert_allclose(result.warps(times.mean(axis=0)), times, atol=1e-10)
    assert_allclose(result.warps(FINE).mean(axis=0), FINE, atol=1e-4)
    assert result.warps(FINE, 1).min() > 0
    assert_allclose(result.transform(values[:2], times[:2]).warps(T), result.warps(T)[:2])


def test_landmarks_may_be_dates_and_are_matched_by_id():
    days, ids = pd.date_range("2024", periods=61), list("abc")
    marks = pd.Series(days[[20, 30, 34]], ids)
    result = fn.register(fn.Observations(peaks(3)[0], days, ids), landmarks=marks[::-1])
    assert_allclose(result.warps(days[28:29])[:, 0] - result.warps.domain[0], [20, 30, 34])
    assert result.warps.dated
    assert list(result.aligned.ids) == ids


def test_periodic_curves_are_shifted_round_the_ends():
    rng = np.random.default_rng(0)
    shifts = rng.uniform(-0.3, 0.3, (25, 1))
    values = rng.normal(1, 0.2, (25, 1)) * np.exp(3 * np.cos(2 * np.pi * (T - shifts)) - 3)
    values += rng.normal(0, 0.02, values.shape)
    curves = fn.smooth(values, fn.FourierBasis((0, 1), 15)).curves
    for result in (
        fn.register(curves),
        fn.register(values, periodic=True),
        fn.register(values, landmarks=shifts % 1, periodic=True),
    ):
        assert_allclose(result.warps(T), T + shifts - shifts.mean(), atol=0.006)
        assert result.template(FINE).max() > 0.93
    assert not fn.register(curves, periodic=False).periodic


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (peaks()[0][:, ::9], {}, "too sparse to register.*7 point"),
        (np.where(np.arange(30)[:, None] == 4, np.nan, peaks()[0]), {}, "too sparse.*4.? has 0"),
        (peaks(1)[0], {}, "at least 2 curves"),
        (peaks(2)[0], {"deriv": -1}, "deriv"),
        (peaks(2)[0], {"periodic": "yes"}, "periodic"),
        (peaks(2)[0], {"landmarks": [0.5]}, "a row for each of the 2"),
        (peaks(2)[0], {"landmarks": [0.5, np.nan]}, "1.? lacks"),
        (peaks(2)[0], {"landmarks": [[0.2, 0.5], [0.6, 0.5]]}, "curve .?1.? .*must increase"),
        (peaks(2)[0], {"landmarks": [0.5, 30]}, "between 0 and 1"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(ValueError, match=message):
        fn.register(data, **options)
