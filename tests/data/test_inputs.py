import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import pyfnpca as fn
from pyfnpca.data.inputs import as_data

LONG = pd.DataFrame({"Subject": [7, 7, 7, 9, 9, 9], "day": 2 * [0, 1, 30], "mass": np.arange(6.0)})
WIDE = LONG.pivot(index="Subject", columns="day", values="mass")


@pytest.mark.parametrize(
    "frame",
    [WIDE.reset_index(), WIDE.astype(str), LONG.pivot(index="Subject", columns="day")],
)
def test_wide_frames_as_pandas_leaves_them(frame):
    data = as_data(frame)
    assert (data.ids.tolist(), data.t.tolist()) == ([7, 9], [0, 1, 30])
    assert_array_equal(data.values, WIDE)


def test_a_column_of_ids_is_no_value_when_the_labels_are_no_times():
    assert_array_equal(as_data(WIDE.add_prefix("v").reset_index()).values, WIDE)


def test_missing_cells_among_objects():
    assert np.isnan(as_data(WIDE.astype(object).mask(WIDE == 1, pd.NA)).values[0, 1])


@pytest.mark.parametrize(
    ("frame", "message"),
    [
        (LONG, "'day' looks like times.*from_long"),
        (LONG.set_index("Subject"), "from_long"),
        (WIDE.T.add_prefix("s").reset_index(), r"set_index\('day'\).T"),
        (LONG.assign(size=1).pivot(index="Subject", columns="day"), "several variables"),
        (WIDE.astype(object).mask(WIDE == 4, "<LOD"), "Row 9, column 1: '<LOD'"),
    ],
)
def test_frames_that_are_not_one_row_of_numbers_a_curve(frame, message):
    with pytest.raises(ValueError, match=message):
        as_data(frame)


def test_a_result_is_told_from_its_curves():
    simulation = fn.simulate_case(1, 5)
    with pytest.raises(TypeError, match=r"\.observations"):
        as_data(simulation)
    with pytest.raises(TypeError, match=r"\.curves"):
        as_data(fn.smooth(simulation.observations))


def test_a_series_is_one_curve_and_a_frame_lends_its_index():
    data = as_data(WIDE.loc[9])
    assert (data.ids.tolist(), data.t.tolist(), data.shape) == ([9], [0, 1, 30], (1, 3))
    assert fn.Observations(WIDE, [0, 1, 2]).ids.tolist() == [7, 9]


def test_lists_of_unequal_lengths_are_sent_to_from_long():
    for convert in (as_data, lambda rows: fn.Observations(rows, rows)):
        with pytest.raises(ValueError, match="from_long"):
            convert([[1, 2, 3], [1, 2]])
