import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad_vec

import pyfnpca as fn
from pyfnpca.core.records import from_record, to_record

DOMAIN = 0.5, 3.0
BASES = [
    fn.BSplineBasis(DOMAIN, 7),
    fn.BSplineBasis(DOMAIN, order=5, breaks=[0.5, 0.6, 1, 1, 2.9, 2.9, 3], drop=[0]),
    fn.FourierBasis(DOMAIN, 8, period=1.7, drop=[2]),
    fn.MonomialBasis(DOMAIN, 4),
    fn.PowerBasis(DOMAIN, [-1, 0.5, 2.5]),
    fn.ExponentialBasis(DOMAIN, [0, -3, 1]),
]
KNOTS = [0.6, 1, 2.9, *BASES[0].breaks]


@pytest.mark.parametrize("basis", BASES, ids=repr)
def test_matrices_equal_adaptive_quadrature(basis):
    operator, other = fn.Operator([2, -1]), BASES[1]

    def products(t):
        rough = (2 * basis(t) - basis(t, 1) + basis(t, 2))[0]
        return np.hstack([np.outer(basis(t), other(t)), np.outer(rough, rough)])

    expected = quad_vec(products, *DOMAIN, points=KNOTS, epsrel=1e-12)[0]
    for matrix, exact in zip(
        (basis.gram(other), basis.penalty(operator)),
        np.hsplit(expected, [other.n_basis]),
        strict=True,
    ):
        np.testing.assert_allclose(matrix, exact, atol=1e-10 * np.abs(exact).max())


@pytest.mark.parametrize("basis", BASES, ids=repr)
def test_derivatives_equal_differences(basis):
    t = np.array([0.55, 1.3, 2.7])
    differences = (basis(t + 1e-6) - basis(t - 1e-6)) / 2e-6
    np.testing.assert_allclose(basis(t, 1), differences, atol=1e-6)


@pytest.mark.parametrize(
    "basis", [*BASES, fn.ConstantBasis(DOMAIN), fn.PolygonalBasis([0, 1, 3])], ids=repr
)
def test_a_basis_is_an_immutable_value_that_survives_its_record(basis):
    copy = from_record(to_record(basis))
    assert copy == basis
    assert hash(copy) == hash(basis)
    assert basis != fn.BSplineBasis(DOMAIN, 8)
    with pytest.raises(AttributeError):
        basis.n_basis = 3


@given(
    st.integers(1, 7), st.lists(st.integers(1, 99), unique=True, max_size=8), st.floats(-1e3, 1e3)
)
def test_splines_add_to_one_up_to_both_ends(order, knots, origin):
    breaks = origin + np.array([0, *sorted(knots), 100])
    basis = fn.BSplineBasis(breaks[[0, -1]], order=order, breaks=breaks)
    np.testing.assert_allclose(basis(np.append(breaks, origin + 50.5)).sum(axis=1), 1)
    assert basis.gram().sum() == pytest.approx(100)


def test_harmonic_acceleration_spares_the_first_sinusoid():
    penalty = fn.FourierBasis((0, 365), 7).penalty()
    assert np.abs(penalty[:3]).max() < 1e-12 * penalty[3, 3]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: fn.BSplineBasis((1, 0), 5), "start < end"),
        (lambda: fn.BSplineBasis((0, 1), 3), "at least 4"),
        (lambda: fn.BSplineBasis((0, 1), 10**9), "limit"),
        (lambda: fn.BSplineBasis((0, 1), breaks=[0.2, 1]), "ends of the domain"),
        (lambda: fn.BSplineBasis((0, 1), breaks=[0, 0.7, 0.2, 1]), "increasing"),
        (lambda: fn.BSplineBasis((0, 1), 9, breaks=[0, 1]), "only one"),
        (lambda: fn.BSplineBasis((0, 1), 6)([1.01]), "outside the domain"),
        (lambda: fn.BSplineBasis((0, 1), 6).penalty(4), "order 5"),
        (lambda: fn.FourierBasis((0, 1), 5, period=0), "positive"),
        (lambda: fn.PowerBasis((0, 1), [-1]), "undefined"),
        (lambda: fn.Curves(BASES[0], np.ones((7, 2))), "one row a curve"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(ValueError, match=message):
        build()


def test_curves_keep_ids_when_indexed_and_projected():
    curves = fn.Curves(BASES[3], np.eye(4)[:3], ids=["one", "t", "square"])
    assert curves[1:].ids.tolist() == curves[[False, True, True]].ids.tolist() == ["t", "square"]
    np.testing.assert_allclose(curves.project(BASES[0])["square"]([2]), [[4]])
    np.testing.assert_allclose(curves.at(np.array([2, 1]), np.array([3.0, 2.0])), [[9], [2]])
    with pytest.raises(KeyError, match="cube"):
        curves["cube"]
