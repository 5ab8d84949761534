"""The steps of the mixed model's fit, against the dense algebra of docs/mixed-model.md."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg

import pyfnpca as fn
from pyfnpca.basis.demmler_reinsch import DemmlerReinsch
from pyfnpca.representation import variational

BASIS = fn.BSplineBasis((0, 1), 5)


def started(seed):
    """A variable's state, and each curve's design and standardised values."""
    data = fn.simulate_case(1, 12, n_points=4, irregular=True, random_state=seed).observations
    spectrum = DemmlerReinsch.of(BASIS)
    (variable,) = variational._variables(data, BASIS, spectrum)
    variable.noise = 0.3
    designs = [BASIS(t) @ spectrum.to_basis for t in data.t]
    pairs = zip(data.values, designs, strict=True)
    return variable, designs, [(y - x @ variable.level) / variable.scale for y, x in pairs]


@given(seed=st.integers(0, 1000))
def test_the_e_step_gives_each_curves_gaussian_posterior(seed):
    variable, designs, values = started(seed)
    first, second = variational._latent_moments([variable])
    for row, (design, y) in enumerate(zip(designs, values, strict=True)):
        loadings = design @ variable.functions[:, 1:]
        gain = loadings.T @ linalg.inv(loadings @ loadings.T + 0.3 * np.eye(4))
        covariance = second[row, 1:, 1:] - np.outer(first[row, 1:], first[row, 1:])
        assert_allclose(first[row, 1:], gain @ y, atol=1e-10)
        assert_allclose(covariance, np.eye(len(gain)) - gain @ loadings, atol=1e-10)


@given(seed=st.integers(0, 1000))
def test_the_m_step_leaves_its_last_function_at_the_posterior_mode(seed):
    variable, designs, values = started(seed)
    first, second = variational._latent_moments([variable])
    variable.update(first, second, np.ones(12), "loose")
    functions = variable.functions
    pulls = sum(
        weight * x.T @ (y * mean[-1] - x @ functions @ square[-1])
        for weight, x, y, mean, square in zip(
            variable.weights, designs, values, first, second, strict=True
        )
    )
    assert_allclose(pulls / 0.3, functions[:, -1] / variable.priors[:, -1], atol=1e-7)
