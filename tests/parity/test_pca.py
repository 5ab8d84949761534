"""FPCA against pca.fd. Each test loops over its cases, so its count holds under xdist too.

`pytest tests/parity/test_pca.py -s` prints the largest differences.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pyfnpca as fn
import r_bridge
from pyfnpca.model.moments import Moments, stack_variables
from r_bridge.fda_calls import fd_par

from .cases import N_CASES, N_NAMED, all_cases, named_cases, relative

pytestmark = [
    pytest.mark.usefixtures("r"),
    pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning"),
]

STOCK_TOLERANCES = {
    "fourier": {"values": 1e-6, "varprop": 1e-6, "harmonics": 1e-6, "scores": 1e-1, "mean": 1e-10},
    "bspline": {"values": 5e-4, "varprop": 5e-4, "harmonics": 1e-2, "scores": 1e-1, "mean": 1e-10},
}
# Stock fda integrates this penalty less well: it is 1.5e-6 from exact fda, and so from us.
STOCK_EXCEPTIONS = {"gait, penalised harmonics": {"harmonics": 2e-6}}


def differences(ours, theirs):
    """Relative to each component's largest entry. No sign is aligned."""
    k = ours.n_components_
    return {
        "values": max(
            relative(ours.eigenvalues_, theirs.eigenvalues_),
            *abs(ours.eigenvalues_[:k] / theirs.eigenvalues_[:k] - 1),
        ),
        "varprop": max(abs(ours.explained_variance_ratio_ / theirs.explained_variance_ratio_ - 1)),
        "harmonics": max(map(relative, ours.harmonics_.coefs, theirs.harmonics_.coefs)),
        "scores": max(map(relative, ours.scores_.T, theirs.scores_.T)),
        "mean": relative(ours.mean_.coefs, theirs.mean_.coefs),
    }


def compare(case, exact):
    curves = case.smooth().curves
    ours = fn.FPCA(**case.settings).fit(curves)
    return differences(ours, r_bridge.pca_fd(curves, **case.settings, exact=exact))


def show(title, rows, cases):
    table = pd.DataFrame(rows).groupby([case.group for case in cases])
    print(f"\n{title}\n{table.max().map('{:.0e}'.format).assign(cases=table.size())}")


def test_lecture_example():
    weather = r_bridge.load_dataset("CanadianWeather")
    curves = fn.smooth(weather, fn.FourierBasis((0, 365), 65), lam=0).curves
    penalty = fn.Operator.harmonic_acceleration(365)
    model = fn.FPCA(4, harmonic_lam=1e5, harmonic_penalty=penalty).fit(curves)
    values = [15169.135847, 1449.132370, 323.624267, 87.371886]
    assert model.eigenvalues_[:4] == pytest.approx(values, rel=1e-8)
    shares = [0.888152, 0.0848466, 0.0189482, 0.00511562]
    assert model.explained_variance_ratio_ == pytest.approx(shares, rel=2e-6)
    assert model.ids_[0] == "St. Johns"
    assert model.scores_[0, 0] == pytest.approx(77.058967, rel=1e-7)


def test_every_case_matches_exact_fda():
    rows = [compare(case, exact=True) for case in all_cases()]
    for case, row in zip(all_cases(), rows, strict=True):
        assert all(value <= case.tolerance for value in row.values()), (case.name, row)
    assert len(rows) == N_CASES
    show("Against exact fda", rows, all_cases())


def test_named_data_match_stock_fda():
    rows = [compare(case, exact=False) for case in named_cases()]
    for case, row in zip(named_cases(), rows, strict=True):
        tolerances = STOCK_TOLERANCES[case.basis.kind] | STOCK_EXCEPTIONS.get(case.name, {})
        for quantity, tolerance in tolerances.items():
            assert row[quantity] <= tolerance, (case.name, row)
    assert len(rows) == N_NAMED
    show("Against stock fda", rows, named_cases())


HELD_OUT = """
harmonics <- p$harmonics
variable <- function(x, v) {
  fd(matrix(array(x$coefs, c(dim(x$coefs)[1:2], n_variables))[, , v], nrow(x$coefs)), x$basis)
}
scores <- gram <- norms <- 0
for (v in seq_len(n_variables)) {
  centred <- variable(new, v)
  centred$coefs <- centred$coefs - center * c(variable(p$meanfd, v)$coefs)
  scores <- scores + exact$inprod(centred, variable(harmonics, v))
  gram <- gram + exact$inprod(variable(harmonics, v), variable(harmonics, v))
  norms <- norms + diag(exact$inprod(centred, centred))
}
cbind(scores, norms - rowSums(scores %*% solve(gram) * scores), norms)
"""


def test_held_out_scores_and_errors_match_in_five_folds(r):
    folds = 0
    for case in all_cases():
        curves = case.smooth().curves
        for fold in range(5):
            held = np.arange(len(curves)) % 5 == fold
            train, new = curves[~held], curves[held]
            model = fn.FPCA(**case.settings).fit(train)
            basis = model.harmonics_.basis
            theirs = r(
                "p <- exact$pca.fd(train, nharm, par, center)" + HELD_OUT,
                train=r_bridge.to_r(train),
                new=r_bridge.to_r(new),
                par=fd_par(basis, model.harmonic_lam, model.harmonic_penalty),
                nharm=model.n_components,
                center=model.center,
                n_variables=new.n_variables,
            )
            *scores, errors, norms = np.array(theirs).T
            assert max(map(relative, model.transform(new).T, scores)) <= case.tolerance, case.name
            t, weights = basis.quadrature(curves.basis)
            residuals = np.atleast_3d(new(t) - model.reconstruct(new, t))
            ours = np.einsum("itv,t->i", residuals**2, weights)
            # fda's side finds the error as a difference of squared norms.
            assert max(abs(ours - errors)) <= case.tolerance * max(norms), case.name
            folds += 1
    assert folds == 5 * N_CASES


def test_divisor_n_minus_one_would_fail(monkeypatch):
    second = Moments.second
    monkeypatch.setattr(
        Moments,
        "second",
        lambda self, *a, **k: second(self, *a, **k) * self.count / (self.count - 1),
    )
    for case in named_cases():
        assert compare(case, exact=True)["values"] > 1e-2, case.name


def test_another_sign_rule_would_fail():
    """A positive sum of coefficients is the obvious rule, and not fda's."""
    broken = 0
    for case in all_cases()[N_NAMED:][:40]:
        curves = case.smooth().curves
        ours = fn.FPCA(**case.settings).fit(curves)
        coefs = ours.harmonics_.coefs
        signs = np.sign(stack_variables(coefs).sum(axis=1))
        flipped = fn.Curves(ours.harmonics_.basis, (coefs.T * signs).T)
        components = replace(ours.components, harmonics=flipped)
        ours = ours.from_fit(replace(ours.fitted, decomposition=components))
        theirs = r_bridge.pca_fd(curves, **case.settings, exact=True)
        broken += differences(ours, theirs)["harmonics"] > 1
    assert broken >= 3


def test_varimax_matches_up_to_order_and_sign(r):
    cases = [case for case in named_cases() if case.name.startswith(("temperature", "growth"))]
    for case in cases:
        curves = case.smooth().curves
        ours = fn.FPCA(**case.settings, rotation="varimax").fit(curves)
        unrotated = r_bridge.to_r(fn.FPCA(**case.settings).fit(curves))
        # fda stops early unless the loadings are large.
        rotation = np.array(
            r("p$harmonics <- p$harmonics * 1e3; varmx.pca.fd(p)$rotmat", p=unrotated)
        )
        match = abs(ours.rotation_.T @ rotation)
        assert abs(match - match.round()).max() < 1e-2, case.name
    assert len(cases) == 9
