import numpy as np
import pytest

import pyfnpca as fn


def test_variables_in_very_different_units_get_a_hint_unless_they_are_weighted():
    bridges = fn.brownian_bridge(60, n_points=21)
    values = np.stack([bridges.values[:30], bridges.values[30:]], axis=2)
    data = fn.Observations(values * [1, 1000], bridges.t, variables=["m", "mm"])
    with pytest.warns(fn.DataWarning, match="'mm' has over 100 times the variance of 'm'"):
        fn.FPCA(2).fit(data)
    assert not fn.FPCA(2, variable_weights="variance").fit(data).notes_
    assert not fn.FPCA(2).fit(fn.Observations(values * [1, 3], bridges.t)).notes_
