import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from pyfnpca import Observations


def study(column, own_level, jitter=0.0, seed=0):
    """Six subjects, three rows each at twelve times."""
    rng = np.random.default_rng(seed)
    keys = pd.MultiIndex.from_product([list("abcdef"), [1, 2, 3], np.linspace(0, 1, 12)])
    table = keys.to_frame(index=False, name=["id", column, "t"])
    table["t"] += jitter * rng.random(len(table))
    levels = own_level * rng.normal(size=18).repeat(12)
    return table.assign(y=np.sin(table.t) + levels + 0.05 * rng.normal(size=len(table)))


@pytest.mark.parametrize(
    "table",
    [
        study("visit", 1),
        study("visit", 0, jitter=0.01),
        study("shoe", 0),
        study("shoe", 1, jitter=0.01).sample(frac=1, random_state=0),
        study("replicate", 1),
        study("visit", 1).drop(columns="visit").sort_values("t", kind="stable"),
    ],
)
def test_repeated_curves_are_not_merged_unless_asked(table):
    with pytest.raises(ValueError, match="repeat="):
        Observations.from_long(table)
    assert len(Observations.from_long(table, repeat=False)) == 6


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(0, 1000))
def test_replicates_and_covariates_leave_one_curve_a_subject(seed):
    table = study("replicate", 0, seed=seed)
    table["late"], table["fasting"] = table.t > 0.5, np.random.default_rng(seed).random(216) > 0.5
    assert len(Observations.from_long(table.drop(columns="fasting"))) == 6
    assert len(Observations.from_long(table[["id", "t", "y"]])) == 6
    assert len(Observations.from_long(table[table.replicate == 1])) == 6


def test_repeat_gives_subjects():
    table = study("trial", 1)
    data = Observations.from_long(table, repeat="trial")[2:4]
    assert (data.ids.tolist(), data.subjects.tolist()) == (["a/3", "b/1"], ["a", "b"])
    assert data.visits.tolist() == [3, 1]
    assert_array_equal(data.to_frame().y, table.y[24:48])


def test_stacked_variables_keep_their_own_times():
    table = pd.DataFrame({"id": 1, "t": [0, 1, 1, 2], "test": list("aabb"), "y": [1, 2, 30, 40]})
    data = Observations.from_long(table, variable="test")
    assert data.variables == ("a", "b")
    assert_array_equal(data.values, [[[1, np.nan], [2, 30], [np.nan, 40]]])
