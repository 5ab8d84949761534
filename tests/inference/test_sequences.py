"""Curves that follow each other, as days do."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import pyfnpca as fn
from pyfnpca.inference.sequence import autocorrelations
from pyfnpca.inference.units import Units, clusters

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")

BASIS = fn.FourierBasis((0, 1), 5)


def days(n, correlation, seed):
    shocks = np.random.default_rng(seed).normal(size=(n + 100, 5)) * [2, 1.3, 0.8, 0.5, 0.3]
    coefs = lfilter([np.sqrt(1 - correlation**2)], [1, -correlation], shocks, axis=0)
    return fn.Curves(BASIS, coefs[100:], serial=True)


def test_serial_travels_with_the_curves_while_they_keep_their_order(tmp_path):
    hours = pd.date_range("2024", periods=24 * 12, freq="h")
    data = fn.Observations.from_series(pd.Series(np.sin(np.arange(288.0) ** 1.1), hours))
    fn.FPCA(1).fit(data).save(tmp_path / "model.npz", include_curves=True)
    kept = data[::2], data[::-1], fn.smooth(data).curves, fn.load(tmp_path / "model.npz").sample_
    assert all(each.serial for each in kept)
    assert not data[[2, 0, 1]].serial


@pytest.mark.parametrize(
    ("ids", "is_serial"),
    [
        (pd.date_range("2024", periods=3), True),
        (["2024-01-30", "2024-01-31", "2024-02-01"], True),
        (["30/01/2024", "31/01/2024", "01/02/2024"], True),
        (["02/01/2024", "01/31/2024", "01/30/2024"], True),
        (["2024-01-31", "2024-01-30", "2024-02-01"], False),
        (["2024-01-30", "2024-01-31", "Ann"], False),
        ([2001, 2002, 2003], False),
    ],
)
def test_dates_in_order_make_curves_serial_unless_told_otherwise(ids, is_serial):
    assert fn.Observations(np.eye(3), range(3), ids).serial == is_serial
    assert fn.Observations(np.eye(3), range(3), ids, serial=not is_serial).serial != is_serial


@pytest.mark.parametrize("correlation", [0, 0.7])
def test_blocks_and_their_inflation_give_a_mean_its_variance(correlation):
    curves = days(20_000, correlation, 0)
    units = Units.of(curves.labels, np.arange(20_000.0), curves.coefs)
    sums = pd.DataFrame(curves.coefs).groupby(units.codes).sum().to_numpy()
    found = np.sum(sums**2) * units.inflation(np.ones(20_000)) ** 2 / np.sum(curves.coefs**2)
    assert found == pytest.approx((1 + correlation) / (1 - correlation), rel=0.1)
    assert autocorrelations(curves.coefs)[0] == pytest.approx(correlation, abs=0.02)


def test_before_and_after_keeps_its_level_and_the_mean_its_coverage():
    rejected, covered = [], []
    for seed in range(60):
        curves, t = days(150, 0.7, seed), np.linspace(0, 1, 8)
        result = fn.compare_groups(curves, np.arange(150) >= 75, t=t, n_permutations=39)
        band = fn.bootstrap(fn.FPCA(1).fit(curves), curves, 60, t=t).mean
        rejected.append(result.p_value <= 0.05)
        covered.append(np.mean(band.lower * band.upper < 0))
    assert np.mean(rejected) <= 0.1
    assert np.mean(covered) > 0.9


def test_a_season_costs_a_weekly_contrast_little():
    day, curves = np.arange(364), days(364, 0, 0)
    season = np.outer(np.cos(2 * np.pi * day / 364), [6, 0, 0, 0, 0])
    flat, seasonal = (
        fn.compare_groups(fn.Curves(BASIS, curves.coefs + x, serial=True), day % 7 >= 5).difference
        for x in (0, season)
    )
    assert np.mean(seasonal.upper - seasonal.lower) < 1.6 * np.mean(flat.upper - flat.lower)


def test_folds_hold_runs_of_days_and_claim_no_bend_in_gaussian_ones():
    assert np.bincount(clusters(days(150, 0.95, 0))).tolist() == [15] * 10
    models = [fn.NonlinearFPCA(2).fit(days(150, 0.95, seed)) for seed in range(10)]
    assert not any(model.gain_.is_real for model in models)
