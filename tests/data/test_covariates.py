import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import pyfnpca as fn

VALUES, T, IDS = np.random.default_rng(0).normal(size=(6, 9)), np.arange(9), list("abcdef")
TABLE = pd.DataFrame(
    {
        "age": [31, 45, 52, 28, 60, 39],
        "ward": ["Rosewood", None, "Rosewood", "Elm", "Elm", "Elm"],
        "dose": pd.Categorical(list("lhlhlh"), ["l", "h"], ordered=True),
        "seen": pd.date_range("2024", periods=6, tz="Europe/Paris"),
    },
    pd.Index(IDS, name="id"),
)


def test_they_survive_indexing_smoothing_and_joining():
    data = fn.Observations(VALUES, T, IDS, covariates=TABLE[::-1])
    curves = fn.smooth(data).curves
    for each in (data, data.normalized(), data[:2].followed_by(data[2:]), curves.derivative() * 2):
        assert_frame_equal(each[["e", "b"]].covariates, TABLE.loc[["e", "b"]])
    assert_frame_equal(fn.Observations.from_long(data.to_frame()).covariates, TABLE)
    assert curves.mean().covariates is None


def test_they_go_by_subject_or_else_by_position():
    by_subject = pd.DataFrame({"age": [2, 1]}, ["y", "x"])
    data = fn.Observations(VALUES, T, subjects=list("xxxyyy"), covariates=by_subject)
    assert data.covariates.age.tolist() == [1, 1, 1, 2, 2, 2]
    shuffled = pd.DataFrame({"age": range(6)}, [3, 1, 0, 5, 4, 2])
    assert fn.Observations(VALUES, T, covariates=shuffled).covariates.age.tolist() == [*range(6)]
    with pytest.raises(ValueError, match="covariates has 5 entries"):
        fn.Observations(VALUES, T, covariates=shuffled[:5])


def test_the_callers_table_and_ours_stay_apart():
    table = TABLE.copy()
    data = fn.Observations(VALUES, T, IDS, covariates=table)
    table.iloc[0, 0] = data.covariates.iloc[1, 0] = 0
    assert_frame_equal(data.covariates, TABLE)


def test_a_model_file_holds_them_only_with_the_curves(tmp_path):
    model = fn.FPCA(2).fit(fn.Observations(VALUES, T, IDS, covariates=TABLE))
    model.save(path := tmp_path / "model.npz")
    for word in ("Rosewood", "ward"):
        assert not any(word.encode(code) in path.read_bytes() for code in ("ascii", "utf-32-le"))
    model.save(path, include_curves=True)
    found = fn.load(path).sample_.covariates.set_axis(TABLE.index)
    assert_frame_equal(found.fillna({"ward": "?"}), TABLE.fillna({"ward": "?"}))
