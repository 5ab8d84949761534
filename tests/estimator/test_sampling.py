import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pyfnpca as fn
from pyfnpca.estimator.sampling import draw_scores

T = np.linspace(0, 1, 30)


@pytest.fixture(scope="module")
def values():
    """Two clusters of positive curves, the larger one skewed."""
    rng = np.random.default_rng(0)
    level = np.where(np.arange(200) < 150, 200 + rng.exponential(30, 200), 1200)[:, None]
    return level * (1 + np.exp(-(((T - rng.uniform(0.45, 0.55, (200, 1))) / 0.2) ** 2)))


@pytest.mark.parametrize("model", [fn.FPCA(3), fn.NonlinearFPCA(), fn.ElasticFPCA(1, 1)])
def test_draws_keep_the_range_the_clusters_and_the_spread(values, model):
    draws = model.fit(values).sample(1000)(T)
    margin = 0.03 * np.ptp(values)
    assert values.min() - margin < draws.min() < draws.max() < values.max() + margin
    assert np.mean(draws[:, 0] > 1000) == pytest.approx(0.25, abs=0.04)
    assert not ((draws[:, 0] > 600) & (draws[:, 0] < 1000)).any()
    np.testing.assert_allclose(draws.std(axis=0), values.std(axis=0), rtol=0.06)
    assert len(np.unique(draws, axis=0)) > 990


def test_a_seed_repeats_also_after_saving_and_a_bad_count_is_named(values, tmp_path):
    model = fn.FPCA().fit(values)
    model.save(tmp_path / "model.npz")
    first, other = model.sample(3), model.sample(3, random_state=1)
    np.testing.assert_array_equal(fn.load(tmp_path / "model.npz").sample(3).coefs, first.coefs)
    assert not np.allclose(first.coefs, other.coefs)
    for count in 0, 2.5, 10**9:
        with pytest.raises(ValueError, match=r"^n "):
            model.sample(count)


@given(st.integers(1, 8), st.integers(0, 1000))
def test_drawn_scores_keep_their_variance_in_any_dimension(count, seed):
    rng = np.random.default_rng(seed)
    scores = rng.normal(size=(100, count))
    ratio = draw_scores(scores, 5000, rng).var(axis=0).sum() / scores.var(axis=0).sum()
    assert ratio == pytest.approx(1, abs=0.1)


def test_missing_scores_are_skipped_and_a_lone_one_is_repeated():
    scores = np.array([[1.0, 2], [np.nan, np.nan], [1, 2]])
    assert (draw_scores(scores, 4, np.random.default_rng(0)) == [1, 2]).all()
