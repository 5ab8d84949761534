"""Checks of the settings that both neural estimators have."""

from typing import Any

import numpy as np
import torch

from ..core.arrays import whole_number


def random_generator(random_state: Any) -> np.random.Generator:
    """A generator of our own: numpy's and torch's global seeds are neither read nor changed."""
    if isinstance(random_state, np.random.RandomState):
        return np.random.default_rng(random_state.randint(2**31))
    if isinstance(random_state, np.random.Generator | None):
        return np.random.default_rng(random_state)
    return np.random.default_rng(whole_number(random_state, "random_state", 0))


def torch_device(name: Any) -> torch.device:
    try:
        return torch.zeros(1, device=name).device
    except (AssertionError, RuntimeError, TypeError) as error:
        raise ValueError(
            f'device={name!r} is not available to torch here. Use device="cpu". '
            f"torch says: {str(error).splitlines()[0]}"
        ) from None
