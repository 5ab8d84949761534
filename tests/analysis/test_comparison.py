import numpy as np
import pytest

import pyfnpca as fn
from pyfnpca.analysis.comparison import _table


def recommended(table):
    return table.loc[table.recommended, ["method", "n_components"]].values.tolist()


def test_linear_curves_get_the_linear_model_of_their_rank():
    table = fn.compare(fn.simulate_case(1, 200).observations, (2, 3, 4))
    assert list(table.columns) == ["method", "n_components", "rmse", "se", "recommended"]
    assert recommended(table) == [["linear", 2]]
    # On hidden points no model can get below the noise.
    assert (table.rmse > 0.098).all()


def test_components_above_the_rank_are_left_out():
    exact = fn.simulate_case(1, 30, noise=0).observations
    assert set(fn.compare(exact).n_components) == {1, 2}
    with pytest.raises(ValueError, match="rank"):
        fn.compare(exact, 3)


def test_bent_curves_get_a_nonlinear_model():
    table = fn.compare(fn.simulate_case(4, 300).observations, (2, 3), cv=3)
    assert recommended(table) == [["nonlinear", 2]]
    assert table.attrs["recommendation"] == "Use nonlinear FPCA with 2 components."


@pytest.mark.parametrize(
    ("rmse", "spread", "expected"),
    [
        ([2, 1.04, 1, 1], 0, ["nonlinear", 1]),
        ([2, 1.06, 1.01, 1], 0, ["linear", 2]),
        ([1.2, 1.1, 1, 1], 1, ["linear", 1]),
    ],
)
def test_the_simplest_model_near_the_best_is_recommended(rmse, spread, expected):
    errors = np.outer(np.square(rmse), 1 + spread * np.array([1, -1, 1, -1]))
    assert recommended(_table([1, 2], errors)) == [expected]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"cv": 1}, "cv"), ({"cv": 30}, "fewer folds"), ({"n_components": ()}, "empty")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fn.compare(fn.simulate_case(1, 20).observations, **settings)
