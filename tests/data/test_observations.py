import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pyfnpca as fn
from pyfnpca.core.records import from_record, to_record
from pyfnpca.data.inputs import as_data

VISITS = pd.DataFrame({"id": list("bbabc"), "t": [3, 1, 2, 2.5, 9], "y": [30, 10, 20, 25, 90]})


def assert_same_points(first, second):
    for ours, theirs in zip(first.points(), second.points(), strict=True):
        assert_array_equal(ours, theirs)


def test_long_tables_keep_subjects_in_order_of_appearance_and_sort_their_times():
    data = fn.Observations.from_long(VISITS)
    assert data.is_ragged
    assert data.ids.tolist() == ["b", "a", "c"]
    assert [t.tolist() for t in data.t] == [[1, 2.5, 3], [2], [9]]
    assert data.values[0].tolist() == [10, 25, 30]


@pytest.mark.parametrize("key", [[2, 0], ["c", "b"], slice(None, None, -2)])
def test_indexing_keeps_ids_and_the_domain(key):
    chosen = fn.Observations.from_long(VISITS, domain=(0, 10))[key]
    assert (chosen.ids.tolist(), chosen.domain) == (["c", "b"], (0, 10))
    assert chosen.points().t.tolist() == [9, 1, 2.5, 3]


@given(seed=st.integers(0, 1000), share=st.floats(0, 0.9))
def test_wide_and_long_tables_have_the_same_points(seed, share):
    rng = np.random.default_rng(seed)
    values, t = rng.normal(size=(5, 7)), rng.permutation(7)
    values[:, 1:][rng.random((5, 6)) < share] = np.nan
    rows, columns = np.nonzero(~np.isnan(values))
    frame = pd.DataFrame({"id": rows, "t": t[columns], "y": values[rows, columns]})
    wide, long = fn.Observations(values, t), fn.Observations.from_long(frame)
    assert_same_points(wide, long)
    assert_same_points(wide[:2].followed_by(long[2:]), wide)
    assert_same_points(from_record(to_record(long)), wide)


def test_dates_are_days():
    dates = pd.to_datetime(["1970-01-02 00:00", "1970-01-03 12:00"])
    data = as_data(pd.DataFrame([[1, 2]], ["x"], dates))
    assert (data.t.tolist(), data.dated, data.ids.tolist()) == ([1, 2.5], True, ["x"])


@pytest.mark.parametrize(
    ("columns", "times"),
    [([2, 5, 9], [2, 5, 9]), (["0.5", "2", "1e1"], [0.5, 2, 10]), (list("abc"), [0, 0.5, 1])],
)
def test_column_labels_are_times_where_they_spell_them(columns, times):
    assert as_data(pd.DataFrame([[1, 2, 3]], columns=columns)).t.tolist() == times


def test_the_callers_array_stays_writable_and_ours_is_not():
    values = np.ones((2, 3))
    assert not fn.Observations(values, [0, 1, 2]).values.flags.writeable
    assert values.flags.writeable


def test_masked_entries_are_missing():
    assert as_data(np.ma.masked_equal([[1, -9, 3]], -9)).points().t.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((np.ones((3, 2)), [0, 1, 2]), "Transpose"),
        (([[1, 2, 3]], [0, 1, 1]), "Time 1 is repeated"),
        (([[1, 2, 3]], [0, np.nan, 1]), "missing or infinite time"),
        (([[np.nan, -np.inf, 3]], [0, 5, 9], ["x"]), "Curve 'x' is infinite at time 5"),
        (([["a", "b"]], [0, 1]), "real numbers"),
        (([[1j, 2]], [0, 1]), "complex"),
        (([[1, 2]], [0, 1], ["a", "b"]), "1 curves but ids"),
        (([[1, 2]], [0, 5], None, (0, 4)), "Time 5 .* outside the domain"),
        ((np.ones((1, 100_001)), np.arange(100_001)), "past the limit"),
    ],
)
def test_bad_values(arguments, message):
    with pytest.raises(ValueError, match=message):
        fn.Observations(*arguments)


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (VISITS.rename(columns={"y": "height"}), "no column 'y'.*height"),
        (VISITS[:0], "no rows"),
        (VISITS.assign(id=["a", None, "b", "b", "c"]), "Row 1 has no 'id'"),
        (VISITS.assign(t=[1, 2, np.nan, 4, 5]), "Column 't' has a missing"),
    ],
)
def test_bad_long_tables(frame, message):
    with pytest.raises(ValueError, match=message):
        fn.Observations.from_long(frame)


@pytest.mark.parametrize(
    "spell", [lambda dates: dates.astype(str), lambda dates: dates.astype("category")]
)
def test_dates_as_text_or_as_categories(spell):
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(VISITS.t, "D")
    data = fn.Observations.from_long(VISITS.assign(t=spell(dates)), domain=("2024-01", "2024-02"))
    assert_same_points(data, fn.Observations.from_long(VISITS.assign(t=dates)))
    assert repr(data).endswith("[2024-01-01, 2024-02-01]>")


def test_unclear_dates_and_dates_as_values_are_refused():
    with pytest.raises(ValueError, match=r"01/02/2024.*unlike 2024-01-31"):
        fn.Observations.from_long(VISITS.assign(t="01/02/2024"))
    with pytest.raises(ValueError, match=r"Column 'y'.*dates"):
        fn.Observations.from_long(VISITS.assign(y=pd.Timestamp("2024")))


def test_a_long_table_with_an_index_and_a_slice_of_columns():
    table = VISITS.assign(z=-VISITS.y)
    indexed = table.set_index(["id", "t"])
    data = fn.Observations.from_long(indexed, value=indexed.columns)
    assert data.variables == ("y", "z")
    assert_same_points(data, fn.Observations.from_long(table, value=["y", "z"]))


def test_a_repeated_id_selects_all_its_curves():
    data = fn.Observations(np.arange(6).reshape(3, 2), [0, 1], ids=["a", "b", "a"])
    assert data["a"].values[:, 0].tolist() == [0, 4]
