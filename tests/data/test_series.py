import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from pyfnpca import Observations


@pytest.mark.parametrize("spell", [lambda times: times, lambda times: times.astype(str)])
def test_days_follow_the_clock_through_its_changes_and_gaps(spell):
    times = pd.date_range("2023-01-01", "2023-12-31 23:30", freq="30min", tz="Europe/London")
    times = times[times.day_of_year != 40]
    data = Observations.from_series(pd.Series(times.hour + times.minute / 60, spell(times)), "1D")
    assert (data.shape, data.ids[0]) == ((364, 48), pd.Timestamp("2023-01-01"))
    assert_array_equal(np.isnan(data["2023-03-26"].values).nonzero()[1], [2, 3])
    assert np.isnan(data.values).sum() == 2
    assert np.nanmax(np.abs(data.values - data.t)) == 0


def test_weeks_start_on_monday_and_a_date_has_one_time_in_every_year():
    days = pd.date_range("2023-01-01", "2025-12-31")
    weeks = Observations.from_series(pd.Series(days.day_of_week, days), "1W")
    assert np.nanmax(np.abs(weeks.values - weeks.t)) == 0
    years = Observations.from_series(pd.DataFrame({"a": days.month, "b": 1}, days), "year")
    assert (years.shape, years.variables) == ((3, 365, 2), ("a", "b"))
    assert np.ptp(years.values, axis=0).max() == 0


def test_series_that_cannot_be_cut():
    series = pd.Series(1.0, pd.date_range("2024", periods=60))
    for bad, period, message in (
        (series, "1D", "more than one time"),
        (series, "fortnight", "period must be"),
        (series.reset_index(drop=True), "1W", "needs dates"),
        (pd.concat([series, series]), "1W", "repeated"),
    ):
        with pytest.raises(ValueError, match=message):
            Observations.from_series(bad, period)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(2, 30), st.floats(-50, 50)), min_size=2, max_size=5))
def test_trials_of_any_length_run_from_0_to_1(trials):
    table = pd.concat(
        pd.DataFrame({"id": k, "t": start + np.arange(size), "y": np.linspace(0, 1, size)})
        for k, (size, start) in enumerate(trials)
    )
    data = Observations.from_long(table).normalized()
    assert_allclose(data.points().t, data.points().values[:, 0], atol=1e-10)
    assert_allclose(data[1:].durations, [size - 1 for size, _ in trials[1:]])


def test_a_single_visit_has_no_span():
    with pytest.raises(ValueError, match="'b' has values at one time"):
        Observations([[1, 2], [1, np.nan]], [0, 1], ["a", "b"]).normalized()
