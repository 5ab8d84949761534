import numpy as np
import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn

DOMAIN, T = (1, 3), np.linspace(1, 3, 38)
BASES = [
    fn.BSplineBasis(DOMAIN, 9),
    fn.BSplineBasis(DOMAIN, order=5, breaks=[1, 1.4, 1.4, 1.4, 1.4, 2.1, 3], drop=[0]),
    fn.FourierBasis(DOMAIN, 7, period=5, drop=[0, 3]),
    fn.MonomialBasis(DOMAIN, 4),
    fn.PowerBasis(DOMAIN, [-1, 0, 0.5, 1], drop=[3]),
    fn.ExponentialBasis(DOMAIN, [0, -1, 2]),
    fn.ConstantBasis(DOMAIN),
]


def sample(basis, *variables):
    coefs = np.random.default_rng(0).normal(size=(3, basis.n_basis, *variables))
    return fn.Curves(basis, coefs, ["a", "b", "c"], subjects=[1, 1, 2])


@pytest.mark.parametrize("order", [0, 1, 2, 3])
@pytest.mark.parametrize("basis", BASES, ids=repr)
def test_derivatives_are_exact(basis, order):
    curves = sample(basis, 2)
    derivative = curves.derivative(order)
    assert_allclose(derivative(T), curves(T, order), rtol=1e-10, atol=1e-9)
    assert derivative.subjects.tolist() == [1, 1, 2]


def test_a_derivative_that_the_splines_lack():
    with pytest.raises(ValueError, match="order 3 or more"):
        sample(fn.PolygonalBasis([1, 2, 3])).derivative(2)


def test_arithmetic_is_that_of_the_values():
    x, weights = sample(BASES[0]), np.array([1.0, 2, 4])
    for y in (x.mean(), x.derivative(), sample(BASES[1]), sample(BASES[3])):
        assert_allclose((x - y)(T), x(T) - y(T), atol=1e-10)
        assert (y + x).ids.tolist() == ["a", "b", "c"]
    assert_allclose((1 - 2 * x / 4)(T), 1 - x(T) / 2, atol=1e-12)
    assert_allclose((weights * x)(T), weights[:, None] * x(T))
    assert_allclose((x - x[::-1])(T), 0, atol=1e-12)


def test_arithmetic_that_has_no_exact_answer():
    x = sample(BASES[0])
    with pytest.raises(ValueError, match="project"):
        x + sample(BASES[2])
    with pytest.raises(ValueError, match="3 curves"):
        x + x[:2]
    with pytest.raises(TypeError, match="product"):
        x * x


def test_a_long_table_reads_back():
    curves = sample(BASES[0], 2)
    table = curves.to_frame(T)
    assert table.columns.tolist() == ["id", "subject", "t", "y1", "y2"]
    assert_allclose(fn.Observations.from_long(table, value=["y1", "y2"]).values, curves(T))
