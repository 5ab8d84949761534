"""The hand-written derivatives and solvers, against autograd and dense algebra."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import pyfnpca as fn
from pyfnpca.nonlinear.activations import ACTIVATIONS
from pyfnpca.nonlinear.adam import Adam
from pyfnpca.nonlinear.banded import BandedNormal
from pyfnpca.nonlinear.network import Layout, tensor
from pyfnpca.nonlinear.projection import Problem, converge, project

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
    layout = Layout(4, 2, activation)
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
    ours = torch.autograd.grad(layout.decoder(inputs[0])(inputs[1]), inputs, errors)
    expected = torch.autograd.grad(plain_decoder(layout, *inputs), inputs, errors)
    torch.testing.assert_close(ours, expected)


@given(st.integers(0, 1000))
def test_substituting_scores_and_merging_members_keep_the_curves(seed):
    layout = Layout(4, 2, "sine+tanh")
    members, scores, offset, matrix = draw(seed, (3, 5, layout.n_functions), (2, 6), 2, (2, 2))
    wide, merged = layout.merge(members)
    old_scores = offset[:, None] + matrix @ scores
    expected = layout.decoder(members)(old_scores).mean(0)
    changed = wide.substitute(merged, offset, matrix)
    torch.testing.assert_close(wide.decoder(changed)(scores), expected)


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
    layout = Layout(4, 2, "tanh")
    functions, truth, start = draw(seed, (20, layout.n_functions), (2, 9), (2, 9))
    decoder = layout.decoder(0.5 * functions)
    problem = Problem(decoder(truth), torch.ones(20, 1).double())
    assert (project(decoder, problem, start, 3).cost <= problem.cost(decoder(start), start)).all()
    torch.testing.assert_close(converge(decoder, problem, truth + 0.1 * start), truth)


def test_adam_equals_torchs():
    (ours,), (theirs,) = draw(0, 5), draw(0, 5)
    adam, reference = Adam([ours]), torch.optim.Adam([theirs.requires_grad_()], lr=0.1)
    for _ in range(20):
        adam.step(lambda _: (ours**4).sum(), None, 0.1)
        reference.zero_grad()
        (theirs**4).sum().backward()
        reference.step()
    torch.testing.assert_close(ours, theirs.detach())
