import datetime

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_index_equal
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency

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


VALUES = fn.simulate_case(1, 40, n_points=6).observations.values
DAYS = pd.date_range("2024-03-01", periods=40, name="day")


@pytest.mark.parametrize(
    ("labels", "domain"),
    [
        (pd.RangeIndex(400, 1000, 100), (400, 900)),
        (pd.RangeIndex(6, name="hour"), (0, 5)),
        ([datetime.time(hour, 30) for hour in range(6)], (0.5, 5.5)),
        (pd.RangeIndex(6), (0, 1)),
        ([f"V{k + 1}" for k in range(6)], (0, 1)),
    ],
)
def test_labels_that_are_times_and_labels_that_only_count(labels, domain):
    assert as_data(pd.DataFrame(VALUES, columns=labels)).domain == domain


def test_worded_labels_give_way_to_the_setting_t_and_admit_no_covariate():
    frame = pd.DataFrame(VALUES, columns=[f"{900 + 2 * k} nm" for k in range(6)])
    model = fn.FPCA(t=np.arange(6)).fit(frame)
    assert model.domain_ == (0, 5)
    assert_allclose(model.transform(frame), model.scores_)
    model = fn.FPCA().fit(frame)
    assert_allclose(model.transform(frame.iloc[:, ::-1]), model.scores_)
    with pytest.raises(ValueError, match="'octane' is not a time"):
        model.fit(frame.assign(octane=88))


def test_names_are_matched_or_the_difference_is_named():
    check_dataframe_column_names_consistency("FPCA", fn.FPCA())
    frame = pd.DataFrame(VALUES, columns=list("fedcba"))
    with pytest.raises(ValueError, match=r"unseen at fit time:\n- z\n.*missing:\n- a"):
        fn.FPCA().fit(frame).transform(frame.rename(columns={"a": "z"}))
    pair = np.dstack([VALUES, VALUES**2])
    model = fn.FPCA().fit(fn.Observations(pair, range(6), variables=["hip", "knee"]))
    with pytest.raises(ValueError, match="ankle"):
        model.transform(fn.Observations(pair, range(6), variables=["knee", "ankle"]))


@pytest.mark.parametrize(
    "index",
    [
        DAYS,
        DAYS.tz_localize("Europe/Paris"),
        DAYS.to_period(),
        DAYS - DAYS[0],
        pd.Index(DAYS.date, name="day"),
        pd.MultiIndex.from_arrays([list("ab") * 20, DAYS], names=["site", "day"]),
    ],
    ids=lambda index: str(index.dtype),
)
def test_results_keep_the_index_with_its_type(index, tmp_path):
    frame = pd.DataFrame(VALUES, index)
    model = fn.FPCA().fit(frame)
    assert_index_equal(model.outliers(frame, calibration=frame).index, index)
    assert_index_equal(model.set_output(transform="pandas").transform(as_data(frame)).index, index)
    model.save(tmp_path / "model.npz", include_curves=True)
    assert_index_equal(fn.load(tmp_path / "model.npz").fitted.labels.index, index)


def test_dates_select_curves_as_text_too():
    data = as_data(pd.DataFrame(VALUES, DAYS))
    for key in ("2024-03-02", DAYS[1]):
        assert_array_equal(data[key].values, VALUES[1:2])
