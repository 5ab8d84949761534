import numpy as np
import pytest

import pyfnpca as fn


@pytest.mark.parametrize(
    ("case", "formula"),
    [
        (1, lambda a, b: a),
        (2, lambda a, b: b * np.sin(a / 4)),
        (3, lambda a, b: b * np.cos(a / 4)),
        (4, lambda a, b: a + b * np.sin(a / 4)),
        (5, lambda a, b: a + b * np.cos(a / 4)),
    ],
)
def test_cases_follow_the_paper(case, formula):
    sample = fn.simulate_case(case, 4000)
    np.testing.assert_allclose(sample.truth([0.25])[:, 0], formula(*sample.latent.T), atol=1e-12)
    np.testing.assert_allclose(sample.latent.std(axis=0), (3 if case == 1 else 2, 2), rtol=0.04)
    data = sample.observations
    assert fn.rmse(data.values, sample.truth(data.t)) == pytest.approx(0.1, rel=0.01)


def test_irregular_curves_match_their_truth():
    sample = fn.simulate_case(5, 9, n_points=4, noise=0, irregular=True)
    data = sample.observations
    np.testing.assert_allclose(data.values[6], sample.truth(data.t[6])[6])


def test_bridges_are_pinned_and_have_the_right_variance():
    bridges = fn.brownian_bridge(20_000, n_points=5)
    np.testing.assert_allclose(bridges.values.var(axis=0), bridges.t * (1 - bridges.t), rtol=0.04)


def test_errors_skip_missing_truth_and_refuse_other_shapes():
    assert fn.rmse([1, 5, 0], [4, 1, np.nan]) == pytest.approx(np.sqrt(12.5))
    assert fn.rrmse([3, 5], [3, 4]) == pytest.approx(0.2)
    with pytest.raises(ValueError, match="shapes"):
        fn.rmse([[1, 2]], [1, 2])


def test_too_many_points_are_refused_before_any_is_drawn():
    for simulate in (fn.brownian_bridge, fn.simulate_case):
        with pytest.raises(ValueError, match="n_points is 1000000000000"):
            simulate(1, n_points=10**12)
