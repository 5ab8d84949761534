"""What a reader of a fit should know about its data."""

import numpy as np
from scipy import special

from ..core.warning import listed
from .contract import Fit, empty_sentences

_FALSE_ALARM_RATE = 0.001  # for a component with normal scores


def notes(fit: Fit) -> list[str]:
    """Sentences on values set aside, on empty curves, and on curves that carry a component."""
    found = fit.set_aside.sentences() if fit.set_aside else []
    found += empty_sentences(fit.labels[np.isnan(fit.scores[:, 0])])
    labels, scores = fit.overview
    squares, n = np.ascontiguousarray(scores.T - scores.mean(axis=0)[:, None]) ** 2, len(scores)
    shares = squares.max(axis=1) / (squares.sum(axis=1) + 1e-300) * n / max(n - 1, 1)
    chances = n * special.betaincc(0.5, max(n - 2, 1e-9) / 2, shares.clip(max=1))
    if carried := np.flatnonzero((shares > 0.5) & (chances < _FALSE_ALARM_RATE)).tolist():
        parts = (
            f"curve {str(labels.ids[squares[k].argmax()])!r} carries {shares[k]:.0%} of "
            f"component {k + 1}"
            for k in carried
        )
        found.append(f"Alone, {listed(parts)}. Check it, and compare with a fit without it.")
    return found
