"""How the variance that a surface explains divides among its scores."""

import numpy as np
import torch
from sklearn.isotonic import isotonic_regression

from ..core.arrays import Array
from .ridge import regress, validate
from .tethering import decoder_units

_WIDTH = 8


def score_shares(scores: Array, values: Array) -> Array:
    """What each of the K x n scores adds to a regression of the M x n values on those before it.

    The shares add to 1. A score can work only together with an earlier one, and then seem to add
    more than that did. Such scores divide their shares equally, so that the shares never rise.
    """
    each = np.arange(scores.shape[1])
    left = [np.sum(values.var(axis=1))]
    for count in range(1, len(scores)):
        leading = scores[:count] / scores[:count].std(axis=1, keepdims=True)
        hidden = decoder_units(count, _WIDTH, "sine")(leading, torch.zeros(1, dtype=torch.float64))
        fit = regress(
            leading, hidden, values, validate(leading, hidden, values, each, power=2).penalty
        )
        left.append(min(np.sum((values - fit(leading, hidden)) ** 2) / len(each), left[-1]))
    return np.asarray(isotonic_regression(-np.diff([*left, 0]) / left[0], increasing=False))
