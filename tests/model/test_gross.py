"""The noise's tail among gross values."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pyfnpca.model.gross import FALSE_ALARM_RATE, largest_noise


@pytest.mark.parametrize("shape", [0.1, 0.3])
def test_noise_seldom_passes_its_limit(shape):
    """The error of the fitted tail adds to the nominal rate."""
    rng = np.random.default_rng(0)
    samples = rng.pareto(1 / shape, (1000, 2, 300))
    passed = np.mean([new.max() > largest_noise(old, 1) for old, new in samples])
    assert FALSE_ALARM_RATE / 2 < passed < 0.05


@given(seed=st.integers(0, 1000), unit=st.floats(1e-6, 1e6), n_gross=st.integers(1, 100))
def test_gross_values_do_not_hide_each_other_in_any_unit(seed, unit, n_gross):
    rng = np.random.default_rng(seed)
    noise, gross = rng.exponential(size=400), 10 ** rng.uniform(2, 4, n_gross)
    assert np.quantile(noise, 0.99) < largest_noise(unit * np.r_[noise, gross], 1) / unit < 100
