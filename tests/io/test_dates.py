"""Dates of any century, however they are spelt and whenever they are read."""

import datetime

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pyfnpca as fn
from pyfnpca.data.time_labels import column_times


def days(dates):
    return [(date - datetime.date(1970, 1, 1)).days for date in dates]


@pytest.fixture
def times(tmp_path):
    def times(labels):
        ones = ",1" * len(labels)
        (tmp_path / "a.csv").write_text(f"id,{','.join(labels)}\na{ones}\nb{ones}\n")
        return fn.read_curves(tmp_path / "a.csv").t.tolist()

    return times


@pytest.mark.parametrize("form", ["%m/%d/%y", "%d.%m.%y", "%d-%b-%y"])
@given(last=st.integers(1950, 2049), count=st.integers(1, 98))
def test_years_of_two_digits_stay_in_one_run(form, last, count):
    dates = [datetime.date(year, 6, 15) for year in range(last - count + 1, last + 1)]
    assert list(column_times(pd.Series([date.strftime(form) for date in dates])).date) == dates


def test_centuries_that_cannot_be_told_are_refused(times):
    with pytest.raises(ValueError, match="Write them in full"):
        times(["6/15/20", "6/15/50", "6/15/90"])


@pytest.mark.parametrize("year", [1066, 1659, 1900, 2500])
def test_dates_of_any_century(times, year):
    dates = [datetime.date(year, 1, 15), datetime.date(year + 400, 3, 20)]
    for form in ("%Y-%m-%d", "%d/%m/%Y", "%d %b %Y"):
        assert times([date.strftime(form) for date in dates]) == days(dates)
    data = fn.Observations([[1, 2], [2, 5]], dates)
    assert data.t.tolist() == days(dates)
    assert data.to_frame().t.dt.date.tolist() == 2 * dates
    assert f"[{year}-01-15, " in repr(data)


def test_an_old_series_is_cut_into_years():
    months = [f"{year}-{month:02}-01" for year in (1659, 1660, 1661) for month in range(1, 13)]
    data = fn.Observations.from_series(pd.Series(range(36), months), "1Y")
    assert_array_equal(data.values.ravel(), range(36))
    assert data.ids[0].year == 1659


@pytest.mark.parametrize("form", ["%b%d", "%d-%b", "%B %d"])
def test_days_of_the_year(times, form):
    assert times(pd.date_range("2023", periods=365).strftime(form)) == list(range(1, 366))
    assert times(pd.date_range("2024", periods=366).strftime(form)) == list(range(1, 367))
    assert times(pd.date_range("2022-12-30", periods=4).strftime(form)) == [364, 365, 366, 367]


def test_months_with_their_years_are_not_days(times):
    months = pd.date_range("2019-11", periods=20, freq="MS")
    assert times(months.strftime("%b-%y")) == days(months.date)
    with pytest.raises(ValueError, match="a day or in a year"):
        times(sorted(months.strftime("%b-%y")))


def test_january_1900_in_a_workbook(tmp_path):
    book, dates = openpyxl.Workbook(), [datetime.date(1900, month, 5) for month in (1, 2, 3)]
    for row in (["id", *dates], ["a", 1, 2, 3], ["b", 2, 3, 5]):
        book.active.append(row)
    book.create_sheet("hours").append(["Time", "A1", "A2"])
    for row, serial in enumerate((0.5, 1.25, 40.5, 70.25), 2):
        book["hours"].append([serial, 1.5 * row, row])
        book["hours"].cell(row, 1).number_format = "h:mm:ss"
    book.save(tmp_path / "a.xlsx")
    assert fn.read_curves(tmp_path / "a.xlsx").t.tolist() == days(dates)
    assert fn.read_curves(tmp_path / "a.xlsx", sheet="hours").t.tolist() == [12, 30, 972, 1686]


@pytest.mark.parametrize("start", ["04:00", 4, "4:00 AM", datetime.time(4)])
def test_a_day_starts_at_the_hour_given(tmp_path, start):
    hours = pd.date_range("2024-01-01 04:00", periods=72, freq="h")
    series = pd.Series(np.arange(72.0), hours, name="y")
    series.to_csv(tmp_path / "a.csv", index_label="time")
    for data in (
        fn.Observations.from_series(series, "1D", start=start),
        fn.read_curves(tmp_path / "a.csv", period="1D", start=start),
    ):
        assert_array_equal(data.values.ravel(), series)
        assert_array_equal(data.t, np.arange(4, 28))
        assert str(data.ids[1]) == "2024-01-02 04:00:00"
    with pytest.raises(ValueError, match="start must be an hour"):
        fn.Observations.from_series(series, "1D", start=25)
