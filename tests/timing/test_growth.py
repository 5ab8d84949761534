"""Registration of fda's growth curves, and the share of timing against fda's own."""

import numpy as np
import pytest

import pyfnpca as fn
import r_bridge

from .warped import peaks

pytestmark = pytest.mark.usefixtures("r")
AGES = np.linspace(8, 18, 101)


@pytest.fixture(scope="module")
def velocities(r):
    heights = r_bridge.load_dataset("growth")
    basis = fn.BSplineBasis(heights.domain, order=6, breaks=heights.t)
    return fn.Observations(fn.smooth(heights, basis, 0.1, 4).curves(AGES, 1), AGES)


def test_the_first_timing_score_is_the_age_at_the_spurt(velocities):
    model = fn.ElasticFPCA().fit(velocities)
    assert np.corrcoef(model.scores_[:, 2], AGES[velocities.values.argmax(axis=1)])[0, 1] > 0.9
    assert model.template_(AGES).max() > 0.98 * velocities.values.max(axis=1).mean()


def test_the_share_of_timing_is_that_of_fda(r, velocities):
    for data in velocities[39:], peaks(12, timing=0.3)[0]:
        result = fn.register(data)
        x, y, h = map(r_bridge.to_r, (result.curves, result.aligned, result.warps))
        amplitude, _, share, factor = r("unlist(AmpPhaseDecomp(x, y, h))", x=x, y=y, h=h)
        assert result.timing_share == pytest.approx(share, abs=0.01)
        # fda divides the covariance in its factor by n - 1, so its parts miss the total a little.
        n, (t, weights) = len(result.curves), result.curves.basis.quadrature()
        amplitude *= (1 + (factor - 1) * (n - 1) / n) / factor
        total = weights @ result.curves(t).var(axis=0)
        assert result.timing_share == pytest.approx(1 - amplitude / total, abs=1e-4)
