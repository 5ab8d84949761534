"""Live checks against refund's mfpca.face and fda's tperm.fd and fRegress."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn
import r_bridge
from r_bridge.refund import load_dti, mfpca_face


def test_both_levels_of_the_dti_study_agree_with_refund():
    try:
        scans, table = load_dti()
    except r_bridge.MissingRError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))
    cases = scans[table["case"].to_numpy() == 1]
    model, (peer,) = fn.MultilevelFPCA().fit(cases), mfpca_face([cases])
    assert len(cases) == 340
    assert model.between_share_ == pytest.approx(peer["share"], abs=0.02)
    for level, name in (model.between_, "between"), (model.within_, "within"):
        ours, theirs = level.harmonics_(cases.t), peer[name][:2]
        cosines = np.sum(ours * theirs, axis=1) / np.prod(np.linalg.norm([ours, theirs], axis=2), 0)
        assert (np.abs(cosines) > [0.998, 0.98]).all()


def test_coefficients_of_curves_are_those_of_fregress(r):
    weather, t = r_bridge.load_dataset("CanadianWeather"), np.linspace(0, 365, 20)
    curves = fn.smooth(weather, fn.FourierBasis((0, 365), 11), 0).curves
    code = """
        weather <- fda::CanadianWeather
        known <- with(weather, list(rep(1, 35), 1 * (region == "Arctic"), unname(coordinates[, 1])))
        fit <- fRegress(y, known, rep(list(fdPar(y$basis)), 3))
        sapply(fit$betaestlist, function(beta) eval.fd(seq(0, 365, length.out = 20), beta$fd))
    """
    expected = np.asarray(r(code, y=r_bridge.to_r(curves))).T
    model = fn.FunctionalMixedModel('I(region == "Arctic") + latitude').fit(curves)
    assert_allclose(model.coef_(t), expected, atol=1e-4 * expected.max())  # fda's quadrature


def test_the_statistic_of_boys_against_girls_is_that_of_tperm_fd(r):
    heights = fn.smooth(r_bridge.load_dataset("growth"), fn.BSplineBasis((1, 18), 12), 0.1).curves
    code = "tperm.fd(boys, girls, nperm = 2, plotres = FALSE)$Tvals"
    expected = r(code, boys=r_bridge.to_r(heights[:39]), girls=r_bridge.to_r(heights[39:]))
    result = fn.compare_groups(heights, ["boy"] * 39 + ["girl"] * 54)
    assert_allclose(np.abs(result.statistic), np.ravel(expected), rtol=1e-8)
    assert result.regions["end"].iloc[-1] == 18
