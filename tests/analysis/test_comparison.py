import numpy as np
import pytest
from matplotlib.figure import Figure
from sklearn.model_selection import GroupKFold, ShuffleSplit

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
    assert table.attrs["stayed_linear"] == {2: 5, 3: 5, 4: 5}
    assert "stayed linear in all 5 folds at K=2" in str(table)


def test_copies_of_a_curve_neither_lower_the_error_nor_its_uncertainty():
    values = fn.simulate_case(1, 20).observations.values
    once, thrice = (fn.compare(np.tile(values, (k, 1)), 1, cv=2) for k in (1, 3))
    assert thrice.se[0] == pytest.approx(once.se[0], rel=0.3)
    subjects = fn.Observations(values, np.linspace(0, 1, values.shape[1]), subjects=[*"abcd"] * 5)
    with pytest.raises(ValueError, match="5 subjects"):
        fn.compare(subjects)


def test_a_splitter_decides_the_folds():
    data = fn.simulate_case(1, 30).observations
    splitter = ShuffleSplit(1, test_size=10, random_state=0)
    train, test = next(splitter.split(data.values))
    expected = np.sqrt(-fn.FPCA(2).fit(data[train]).score(data[test]))
    assert fn.compare(data, 2, splitter).rmse[0] == pytest.approx(expected)
    grouped = fn.Observations(data.values, data.t, subjects=np.arange(30) % 2)
    halves = [(np.arange(k, 30, 2), np.arange(1 - k, 30, 2)) for k in (0, 1)]
    by_groups, by_rows = (fn.compare(grouped, 2, cv).rmse[0] for cv in (GroupKFold(2), halves))
    assert by_groups == pytest.approx(by_rows)


def test_the_elastic_model_joins_when_asked():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 41)
    values = np.exp(-200 * (t - rng.uniform(0.3, 0.7, (24, 1))) ** 2) + rng.normal(
        0, 0.02, (24, 41)
    )
    table = fn.compare(values, 1, cv=2, elastic=True)
    assert table[["method", "n_timing"]].values.tolist() == [
        ["linear", 0],
        ["nonlinear", 0],
        ["elastic", 1],
    ]
    assert table.rmse[2] < table.rmse[0] / 3
    assert len(fn.plots.comparison(table, ax=Figure()).containers) == 3


def test_components_above_the_rank_are_left_out():
    exact = fn.simulate_case(1, 30, noise=0).observations
    assert set(fn.compare(exact).n_components) == {1, 2}
    with pytest.raises(ValueError, match="rank"):
        fn.compare(exact, 3)


def test_bent_curves_get_a_nonlinear_model():
    table = fn.compare(fn.simulate_case(4, 300).observations, (2, 3), cv=3)
    assert recommended(table) == [["nonlinear", 2]]
    assert table.attrs["recommendation"] == "Use nonlinear FPCA with 2 components."


def test_one_far_curve_does_not_decide_the_recommendation():
    errors = np.ones((2, 100))
    errors[0, 0] = 30
    errors[1, 0] = 10
    assert recommended(_table([1], errors, np.arange(100))) == [["linear", 1]]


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
    assert recommended(_table([1, 2], errors, np.arange(4))) == [expected]


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"cv": 1}, "cv"), ({"cv": 30}, "fewer folds"), ({"n_components": ()}, "empty")],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        fn.compare(fn.simulate_case(1, 20).observations, **settings)
