"""The steps of the mixed model's fit, against the dense algebra of docs/mixed-model.md."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import linalg
from sklearn.exceptions import ConvergenceWarning

import pyfnpca as fn
from pyfnpca.basis.demmler_reinsch import DemmlerReinsch
from pyfnpca.representation import variational
from pyfnpca.representation.anderson import fixed_point
from pyfnpca.representation.latent import Layout

BASIS = fn.BSplineBasis((0, 1), 5)
LAYOUT = Layout.independent(12)


def started(seed):
    """A variable's state, and each curve's design and standardised values."""
    data = fn.simulate_case(1, 12, n_points=4, irregular=True, random_state=seed).observations
    spectrum = DemmlerReinsch.of(BASIS)
    (variable,) = variational._variables(data, BASIS, spectrum)
    variational._start([variable], LAYOUT, 5)
    variable.noise = 0.3
    designs = [BASIS(t) @ spectrum.to_basis for t in data.t]
    pairs = zip(data.values, designs, strict=True)
    return variable, designs, [(y - x @ variable.level) / variable.scale for y, x in pairs]


@given(seed=st.integers(0, 1000))
def test_the_e_step_gives_each_curves_gaussian_posterior(seed):
    variable, designs, values = started(seed)
    first, second = LAYOUT.moments(*variable.evidence())
    for row, (design, y) in enumerate(zip(designs, values, strict=True)):
        loadings = design @ variable.functions[:, 1:]
        gain = loadings.T @ linalg.inv(loadings @ loadings.T + 0.3 * np.eye(4))
        covariance = second[row, 1:, 1:] - np.outer(first[row, 1:], first[row, 1:])
        assert_allclose(first[row, 1:], gain @ y, atol=1e-10)
        assert_allclose(covariance, np.eye(len(gain)) - gain @ loadings, atol=1e-10)


@given(seed=st.integers(0, 1000))
def test_the_m_step_leaves_its_last_function_at_the_posterior_mode(seed):
    variable, designs, values = started(seed)
    first, second = LAYOUT.moments(*variable.evidence())
    variable.update(first, second, np.ones(12), "loose")
    functions = variable.functions
    pulls = sum(
        weight * x.T @ (y * mean[-1] - x @ functions @ square[-1])
        for weight, x, y, mean, square in zip(
            variable.weights, designs, values, first, second, strict=True
        )
    )
    assert_allclose(pulls / 0.3, functions[:, -1] / variable.priors[:, -1], atol=1e-7)


@given(seed=st.integers(0, 1000))
def test_two_levels_give_the_posterior_of_each_subjects_joint_system(seed):
    rng, subjects = np.random.default_rng(seed), np.array([0, 1, 0, 0])
    layout = Layout(np.column_stack([np.ones(4), rng.normal(size=4)]), subjects, 2)
    loadings, y = rng.normal(size=(4, 3, 5)), rng.normal(size=(4, 3))
    first, second = layout.moments(loadings.mT @ loadings, np.einsum("imk,im->ik", loadings, y))
    own = loadings[subjects == 0]
    joint = np.hstack([np.vstack(own[..., 2:4]), linalg.block_diag(*own[..., 4:])])
    residuals = (y - np.einsum("imk,ik->im", loadings[..., :2], layout.design))[subjects == 0]
    covariance = linalg.inv(joint.T @ joint + np.eye(5))
    mean, last = covariance @ joint.T @ residuals.ravel(), [0, 1, 4]
    assert_allclose(first[3, 2:], mean[last], atol=1e-9)
    assert_allclose(
        second[3, 2:, 2:], (covariance + np.outer(mean, mean))[last][:, last], atol=1e-9
    )


def test_a_fit_that_does_not_settle_says_so(monkeypatch):
    monkeypatch.setattr(variational, "_MAX_STEPS", 3)
    data = fn.simulate_case(1, 30, n_points=4, irregular=True).observations
    with pytest.warns(ConvergenceWarning, match="not settled"):
        variational.VariationalFit(data, BASIS, None)


def test_unrelated_variables_get_room_for_all_their_components():
    rng, t = np.random.default_rng(0), np.linspace(0, 1, 9)
    values = rng.normal(size=(200, 1, 12)) + rng.normal(0, 0.1, (200, 9, 12))
    values[rng.random((200, 9)).argsort(axis=1) >= 3] = np.nan
    assert variational.VariationalFit(fn.Observations(values, t), BASIS, None).rank >= 12


def test_acceleration_finds_a_slow_fixed_point_in_a_few_steps():
    points = []

    def step(point):
        points.append(point * [0.9, 0.5, 0.1] + 1)
        return points[-1]

    fixed_point(step, np.zeros(3), 0.01, 6)
    assert_allclose(points[-1], [10, 2, 1 / 0.9], rtol=0.01)
