import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn

BASIS = fn.BSplineBasis((0, 1), 8)


@pytest.mark.parametrize("missing", [0, 0.85])
def test_an_operators_matrix_gives_the_operators_fit_and_is_saved(missing, tmp_path):
    data = fn.brownian_bridge(80, n_points=31)
    hidden = np.random.default_rng(0).random(data.values.shape) < missing
    data = fn.Observations(np.where(hidden & (data.t != 0.5), np.nan, data.values), data.t)
    expected = fn.FPCA(1, basis=BASIS, lam=0.01, penalty=1).fit(data).scores_
    model = fn.FPCA(1, basis=BASIS, lam=0.01, penalty=fn.PenaltyMatrix(BASIS.penalty(1)))
    model.fit(data).save(tmp_path / "model.npz")
    assert_allclose(fn.load(tmp_path / "model.npz").transform(data), expected, atol=1e-5)


@pytest.mark.parametrize("matrix", [np.eye(7), -np.eye(8), np.triu(np.ones((8, 8)))])
def test_a_matrix_that_is_no_penalty_is_refused(matrix):
    with pytest.raises(ValueError, match="penalty matrix"):
        BASIS.penalty_root(fn.PenaltyMatrix(matrix))
