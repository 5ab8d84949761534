"""The hand-written derivatives and solvers, against autograd and dense algebra."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pyfnpca as fn
from pyfnpca.inference.gain import Gain
from pyfnpca.nonlinear.activations import ACTIVATIONS
from pyfnpca.nonlinear.adam import Adam
from pyfnpca.nonlinear.banded import BandedNormal
from pyfnpca.nonlinear.marquardt import Iterate, marquardt_step
from pyfnpca.nonlinear.nested import nested_gains
from pyfnpca.nonlinear.network import Decoder, Encoder, WeightLayout, tensor, with_ones
from pyfnpca.nonlinear.projection import ScoreCriterion, converge, distances, project
from pyfnpca.nonlinear.ridge import regress, validate

PLAIN = {
    "relu": torch.relu,
    "sigmoid": torch.sigmoid,
    "tanh": torch.tanh,
    "sine": torch.sin,
    "sine+tanh": lambda x: torch.cat([x[:, :2].sin(), x[:, 2:].tanh()], dim=1),
}


def draw(seed, *shapes):
    rng = np.random.default_rng(seed)
    return [tensor(rng.normal(size=shape)) for shape in shapes]


def plain_decoder(layout, functions, scores):
    inner, outer, bypass, _ = layout.decoder(functions)
    scores = torch.cat([torch.ones_like(scores[:1]), scores])
    hidden = PLAIN[layout.activation](torch.einsum("mrk,kn->mrn", inner, scores))
    return torch.einsum("mr,mrn->mn", outer, hidden) + bypass @ scores


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_derivatives_equal_autograd(activation):
    layout = WeightLayout(4, 2, activation)
    functions, scores, errors = draw(0, (5, layout.n_functions), (2, 7), (5, 7))
    decoder = layout.decoder(functions)
    point = decoder.linearise(scores)
    by_functions, by_scores = torch.autograd.functional.jacobian(
        lambda *inputs: plain_decoder(layout, *inputs), (functions, scores)
    )
    torch.testing.assert_close(decoder(scores), plain_decoder(layout, functions, scores))
    torch.testing.assert_close(point.tangents, torch.einsum("mnkn->mkn", by_scores))
    features = layout.features(decoder, scores, point)
    torch.testing.assert_close(features, torch.einsum("mnmf->mfn", by_functions))

    inputs = functions.clone().requires_grad_(), scores.clone().requires_grad_()
    by_scores, *by_weights = decoder.with_pullback(scores)[1](errors)
    expected = torch.autograd.grad(plain_decoder(layout, *inputs), inputs, errors)
    torch.testing.assert_close((layout.join(*by_weights), by_scores), expected)


def test_the_encoders_gradient_equals_autograd():
    *weights, inputs, errors = draw(0, (4, 4), (2, 4), (3, 7), (2, 7))
    scores, pullback = Encoder(*weights, None, "tanh").with_pullback(inputs)
    inner, outer = traced = [each.clone().requires_grad_() for each in weights]
    plain = outer @ (inner @ with_ones(inputs)).tanh()
    torch.testing.assert_close(scores, plain.detach())
    torch.testing.assert_close(pullback(errors), torch.autograd.grad(plain, traced, errors))


@given(st.integers(0, 1000))
def test_substituting_scores_keeps_the_curves(seed):
    layout = WeightLayout(4, 2, "sine+tanh")
    functions, scores, offset, matrix = draw(seed, (5, layout.n_functions), (2, 6), 2, (2, 2))
    expected = layout.decoder(functions)(offset[:, None] + matrix @ scores)
    changed = layout.substitute(functions, offset, matrix)
    torch.testing.assert_close(layout.decoder(changed)(scores), expected)


@pytest.mark.parametrize("activation", ACTIVATIONS)
def test_shared_units_equal_free_ones_with_the_same_weights_at_every_node(activation):
    inner, outer, bypass, scores = draw(0, (1, 4, 3), (5, 4), (5, 3), (3, 1, 2, 7))
    pair = [Decoder(each, outer, bypass, activation) for each in (inner, inner.repeat(5, 1, 1))]
    nodes = torch.tensor([[0, 4], [1, 1], [3, 2]])
    torch.testing.assert_close(*(decoder.linearise(scores[0, 0])[:2] for decoder in pair))
    torch.testing.assert_close(*(decoder.at(nodes).linearise(scores)[:2] for decoder in pair))


def test_distances_rank_places_by_their_cost_with_the_tether():
    values, centres, decoded, places = draw(0, (5, 1), (2, 1), (5, 9), (2, 9))
    problem = ScoreCriterion(values, values.abs(), 0.7, centres)
    gaps = distances(problem, places, decoded)[0] - problem.cost(decoded, places)
    torch.testing.assert_close(gaps, gaps[:1].expand(9))


@given(st.integers(0, 1000))
def test_the_errors_of_leaving_a_cluster_out_equal_those_of_refits(seed):
    rng = np.random.default_rng(seed)
    scores, hidden, noise = (rng.normal(size=(rows, 24)) for rows in (2, 5, 3))
    targets, clusters = hidden[:3] + noise, rng.integers(14, size=24)
    check = validate(scores, hidden, targets, clusters)
    for cluster in np.unique(clusters):
        fit = regress(scores, hidden, targets, check.penalty, weights=1.0 * (clusters != cluster))
        errors = np.sum((targets - fit(scores, hidden)) ** 2, axis=0)
        np.testing.assert_allclose(*np.array([check.errors, errors])[:, clusters == cluster], 1e-6)


@given(st.integers(4, 14), st.integers(0, 1000))
def test_banded_solver_equals_a_dense_one(n_splines, seed):
    basis = fn.BSplineBasis((0, 1), n_splines)
    design = tensor(basis(np.linspace(0, 1, 30)))
    roots, right = draw(seed, (30, 3, 4), (n_splines, 3))
    grams, penalties = roots @ roots.mT, tensor([k * basis.gram() for k in (1, 2, 3)])
    dense = torch.einsum("ml,mj,mfg->lfjg", design, design, grams)
    dense += torch.einsum("flj,fg->lfjg", penalties, torch.eye(3).double())
    dense = dense.reshape(right.numel(), -1) + 0.1 * torch.eye(right.numel()).double()
    normal = BandedNormal(design, grams, penalties)
    assert normal.factor(0.1)
    torch.testing.assert_close(dense @ normal.solve(right).flatten(), right.flatten())


@given(st.integers(0, 1000))
def test_projection_never_worsens_and_finds_points_of_the_surface(seed):
    layout = WeightLayout(4, 2, "tanh")
    functions, truth, start = draw(seed, (20, layout.n_functions), (2, 9), (2, 9))
    decoder = layout.decoder(0.5 * functions)
    problem = ScoreCriterion(decoder(truth), torch.ones(20, 1).double())
    assert (project(decoder, problem, start, 3).cost <= problem.cost(decoder(start), start)).all()
    torch.testing.assert_close(converge(decoder, problem, truth + 0.1 * start), truth)


def test_adam_equals_torchs():
    (ours,), (theirs,) = draw(0, 5), draw(0, 5)
    adam, reference = Adam([ours]), torch.optim.Adam([theirs.requires_grad_()], lr=0.1)
    for _ in range(20):
        adam.step([4 * ours**3], 0.1)
        reference.zero_grad()
        (theirs**4).sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs.detach())


def test_marquardt_steps_report_their_gain_and_reach_a_stationary_point():
    layout = WeightLayout(2, 1, "tanh")
    design = tensor(fn.BSplineBasis((0, 1), 4)(np.linspace(0, 1, 9)))
    coefs, scores, noise = draw(0, (4, layout.n_functions), (1, 40), (9, 40))
    values = plain_decoder(layout, design @ coefs, scores) + 0.1 * noise
    problem = ScoreCriterion(values, tensor(np.full((9, 1), 1 / 9)), 1e-3)
    penalties = 1e-3 * torch.eye(4).double().expand(layout.n_functions, 4, 4)

    def loss(coefs, scores):
        errors = (values - plain_decoder(layout, design @ coefs, scores)).square().mean()
        return errors + 1e-3 * (scores.square().mean() + coefs.square().sum())

    def slope(state):
        return torch.cat([g.ravel() for g in torch.autograd.functional.jacobian(loss, (*state,))])

    start = Iterate(0.7 * coefs, scores + 0.2 * noise[:1])
    state, damping, gain = marquardt_step(layout, design, penalties, problem, start, 1e-2)
    assert gain == pytest.approx(float(1 - loss(*state) / loss(*start)))
    assert gain > 0.5
    for _ in range(60):
        state, damping, _ = marquardt_step(layout, design, penalties, problem, state, damping)
    assert slope(state).norm() < 1e-3 * slope(start).norm()


def linear_scores(seed, bend=0.0, growth=0.0):
    values = np.random.default_rng(seed).normal(size=(6, 120)) * np.c_[[3, *[0.3] * 5]]
    values[1:] *= 1 + growth * np.abs(values[0]) / 3
    values[1] += bend * values[0] ** 2
    _, sizes, axes = np.linalg.svd(values - values.mean(axis=1, keepdims=True), False)
    return sizes[:, None] * axes


def gain(scores, copies=1, count=1):
    scores, clusters = np.tile(scores, copies), np.tile(np.arange(120), copies)
    return nested_gains(scores, scores, 2, clusters, torch.zeros(1))[count - 1]


@pytest.mark.parametrize(("growth", "copies"), [(0, 1), (3, 1), (0, 3)])
def test_a_gain_is_seldom_claimed_without_a_bend(growth, copies):
    gains = [gain(linear_scores(seed, growth=growth), copies, 2) for seed in range(60)]
    assert np.mean([each.is_real for each in gains]) <= 0.05
    assert np.mean([each.shrinkage == 0 for each in gains]) > 0.6


def test_the_bend_comes_in_by_degrees_as_the_curves_bend():
    gains = [gain(linear_scores(0, bend=bend)) for bend in np.linspace(0, 0.06, 31)]
    kept = np.array([each.shrinkage for each in gains])
    assert kept[0] == 0 < 0.95 < kept[-1]
    assert np.sum((kept > 0) & (kept < 0.95)) >= 3
    assert gains[-1].is_real


def test_the_interval_of_a_gain_covers_the_true_ratio():
    rng, clusters = np.random.default_rng(0), np.repeat(np.arange(30), 3)
    covered = []
    for _ in range(1000):
        sizes = rng.gamma(8, size=(2, 30))[:, clusters] * rng.gamma(8, size=90)
        lower, upper = Gain.of(0.8 * sizes[0], sizes[1], clusters).interval
        covered.append(lower < 0.8 < upper)
    assert 0.93 < np.mean(covered) < 0.97
