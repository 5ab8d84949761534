"""Timing is found where it is and nowhere else, also against a given template."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn

T = np.linspace(0, 1, 101)


def bump(t, place, width):
    return np.exp(-(((t - place) / width) ** 2) / 2)


def warped(n, size, seed):
    """Clocks, and the times at which they show 0.3, 0.5 and 0.7."""
    clocks = T + np.random.default_rng(seed).uniform(-size, size, (n, 1)) * T * (1 - T)
    return clocks, np.array([np.interp([0.3, 0.5, 0.7], clock, T) for clock in clocks])


def noise(n, size, seed=0):
    return np.random.default_rng(seed).normal(0, size, (n, len(T)))


@pytest.mark.parametrize("spread", [0.02, 0.04])
@pytest.mark.parametrize("size", [0.005, 0.03])
def test_small_shifts_are_found_however_clean_the_curves(spread, size):
    shifts, heights = np.random.default_rng(1).normal(
        [[[0]], [[1]]], [[[spread]], [[0.1]]], (2, 30, 1)
    )
    values = heights * (bump(T - shifts, 0.15, 0.07) / 4 + bump(T - shifts, 0.72, 0.11))
    result = fn.register(values + noise(30, size))
    assert result.timing_share > 0.4
    assert np.std(result.warps([0.72]) - shifts) < 0.2 * shifts.std()


@pytest.mark.parametrize("periodic", [False, True])
@pytest.mark.parametrize("size", [0.5, 1])
def test_rough_variation_about_a_fixed_peak_is_not_timing(size, periodic):
    root = np.linalg.cholesky(np.exp(-np.abs(T[:, None] - T) / 0.2)).T
    for seed in range(6):
        values = 5 * bump(T, 0.5, 0.1) + noise(40, size, seed) @ root
        assert not fn.register(values, periodic=periodic).has_timing


def test_warps_come_in_by_degrees_as_timing_grows():
    kept = []
    for size in np.r_[0, np.linspace(0.015, 0.04, 21), 0.1]:
        clocks, peaks = warped(30, size, 0)
        warps = fn.register(bump(clocks, 0.5, 0.08) + noise(30, 0.1)).warps([0.5])[:, 0]
        kept.append(warps.std() / (peaks[:, 1].std() + 1e-9))
    assert kept[0] < 1e-6
    assert kept[-1] > 0.8
    assert np.diff(kept).max() < 0.45


def test_heights_that_change_sign_are_not_timing():
    heights = np.random.default_rng(0).normal(0.5, 1, (2, 40, 1))
    values = heights[0] * bump(T, 0.3, 0.08) + heights[1] * bump(T, 0.7, 0.08)
    assert not fn.register(values + noise(40, 0.05)).has_timing


def test_curves_that_stop_early_keep_their_peaks():
    for seed in range(3):
        rng, (clocks, peaks) = np.random.default_rng(seed), warped(40, 0.4, seed + 10)
        first, second = rng.normal([[[1]], [[1.5]]], 0.15, (2, 40, 1))
        values = first * bump(clocks, 0.3, 0.07) + second * bump(clocks, 0.7, 0.07)
        ends = np.where(np.arange(40) % 2, rng.uniform(0.45, 0.9, 40), 1)[:, None]
        result = fn.register(np.where(ends >= T, values + noise(40, 0.04, seed), np.nan))
        assert_allclose(result.warps(peaks.mean(axis=0))[:, 0], peaks[:, 0], atol=0.03)


@pytest.mark.parametrize("n", [1, 20])
@pytest.mark.parametrize("options", [{}, {"deriv": 1}])
@pytest.mark.parametrize("form", [np.asarray, lambda x: fn.smooth(x[None]).curves])
def test_peaks_go_to_those_of_a_given_template(n, options, form):
    clocks, peaks = warped(n, 0.4, 0)
    template = bump(T, 0.56, 0.08)
    values = 1 + 2 * bump(clocks, 0.5, 0.08) + noise(n, 0.03)
    result = fn.register(values, template=form(template), **options)
    assert_allclose(result.warps([0.56])[:, 0], peaks[:, 1], atol=0.01)
    assert_allclose(result.template(T)[0], template, atol=1e-3)
    assert_allclose(result.transform(values).warps(T), result.warps(T), atol=1e-6)


def test_periodic_curves_of_two_variables_are_shifted_to_a_given_template():
    def curves(shifts):
        angles = 2 * np.pi * (T - shifts[:, None])
        return np.stack([np.exp(2 * np.cos(angles)), 100 * np.sin(angles)], axis=2)

    shifts = np.linspace(-0.1, 0.3, 8)
    result = fn.register(curves(shifts), template=curves(np.zeros(1))[0], periodic=True)
    assert_allclose(result.warps([0.5])[:, 0], 0.5 + shifts, atol=0.002)


@pytest.mark.parametrize("own_timing", [0, 0.03])
def test_new_curves_are_aligned_to_a_well_timed_reference(own_timing):
    heights = np.linspace(0.9, 1.1, 8)[:, None]
    reference = heights * bump(warped(8, own_timing, 1)[0], 0.5, 0.08) + noise(8, 0.02)
    clocks, peaks = warped(20, 0.4, 0)
    result = fn.register(reference).transform(bump(clocks, 0.5, 0.08) + noise(20, 0.02))
    assert np.std(result.warps([0.5])[:, 0] - peaks[:, 1]) < 0.1 * peaks[:, 1].std()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"template": noise(2, 1)}, "holds 2 curves"),
        ({"template": T[:50]}, "101"),
        ({"template": T, "landmarks": np.full(5, 0.5)}, "not both"),
    ],
)
def test_a_bad_template_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        fn.register(noise(5, 1), **options)
