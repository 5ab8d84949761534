"""Bases, penalties and smoothing against fda's."""

import numpy as np

import pyfnpca as fn
import r_bridge

from .cases import N_CASES, all_cases, relative

# fda's eval.basis is wrong for higher derivatives of these; test_fda_faults.py covers them.
HIGHEST_DERIVATIVE = {"monomial": 1, "power": 0, "polygonal": 0, "constant": 0}


def test_values_and_derivatives(r):
    checked = 0
    for case in all_cases():
        basis = case.basis
        t = np.concatenate([case.data.t, basis.domain])
        highest = basis.order - 2 if basis.kind == "bspline" else 4
        for deriv in range(HIGHEST_DERIVATIVE.get(basis.kind, highest) + 1):
            theirs = r("eval.basis(t, b, deriv)", t=t, b=r_bridge.to_r(basis), deriv=deriv)
            assert relative(basis(t, deriv), np.array(theirs)) < 1e-10, (case.name, deriv)
        checked += 1
    assert checked == N_CASES


def test_gram_and_penalty_matrices(r):
    checked = 0
    for case in all_cases():
        basis, other = case.basis, case.settings.get("harmonic_basis", case.basis)
        b = r_bridge.to_r(basis)
        penalty = None if case.penalty is None else r_bridge.to_r(fn.Operator(case.penalty))
        pairs = [
            (basis.gram(), r("exact$eval.penalty(b, 0)", b=b)),
            (basis.gram(other), r("exact$inprod(b, other)", b=b, other=r_bridge.to_r(other))),
            (
                basis.penalty(case.penalty),
                r("exact$eval.penalty(b, fdPar(b, penalty)$Lfd)", b=b, penalty=penalty),
            ),
        ]
        for ours, theirs in pairs:
            assert relative(ours, np.atleast_2d(theirs)) < case.tolerance, case.name
        checked += 1
    assert checked == N_CASES


def test_smooth_basis(r):
    # smooth.basis fails on a constant basis.
    cases = [case for case in all_cases() if case.basis.kind != "constant"]
    for case in cases:
        ours = case.smooth()
        theirs = r_bridge.smooth_basis(
            case.data, case.basis, case.lam, case.penalty, weights=case.weights, exact=True
        )
        assert relative(ours.curves.coefs, theirs.curves.coefs) < case.tolerance, case.name
        assert list(ours.curves.ids) == list(theirs.curves.ids)
        for name in ("df", "gcv", "sse"):
            difference = relative(getattr(ours, name), getattr(theirs, name))
            assert difference < case.tolerance, (case.name, name)
    assert len(cases) == N_CASES - 10


def test_stock_smooth_basis_on_the_named_data(r):
    cases = [case for case in all_cases() if case.group.startswith("named")]
    for case in cases:
        theirs = r_bridge.smooth_basis(case.data, case.basis, case.lam, case.penalty)
        assert relative(case.smooth().curves.coefs, theirs.curves.coefs) < 1e-6, case.name
    assert len(cases) == 13
