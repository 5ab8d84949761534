"""The bend on samples of the usual size, and beside odd curves."""

import numpy as np
import pytest

import pyfnpca as fn

T = np.linspace(0, 1, 60)


def spurts(n, seed):
    z = np.random.default_rng(seed).normal(size=(8, n, 1))
    rest = sum(0.1 * z[k] * np.cos(k * np.pi * T) for k in range(2, 8))
    return (2 + 0.3 * z[1]) * np.exp(-(((T - 0.5 - 0.1 * z[0]) / 0.12) ** 2)) + rest


def ratio(model, values):
    return np.sqrt(model.score(values) / model.linear_.score(values))


def test_25_curves_take_the_gain_and_state_it():
    models = [fn.NonlinearFPCA(1).fit(spurts(25, seed)) for seed in range(6)]
    found = np.array([ratio(model, spurts(200, 99)) for model in models])
    assert found.mean() < 0.9
    assert found.max() < 1
    for model, truth in zip(models, found, strict=True):
        lower, upper = model.gain_.interval
        assert truth < upper
        assert f"{lower:.2f} to {upper:.2f}" in model.verdict_
        assert ("the gain is real" in model.verdict_) == (upper < 1)


def test_random_walks_lose_nothing_and_are_not_said_to_gain():
    walks = np.random.default_rng(0).normal(size=(21, 25, len(T))).cumsum(axis=2)
    models = [fn.NonlinearFPCA().fit(values) for values in walks[1:]]
    assert np.mean([ratio(model, walks[0]) for model in models]) < 1.01
    assert sum(model.gain_.is_real for model in models) <= 1


def test_a_further_score_lowers_the_error_of_few_curves():
    new = spurts(200, 99)
    errors = [
        fn.rmse(fn.NonlinearFPCA(k).fit(spurts(20, 0)).reconstruct(new), new) for k in range(1, 6)
    ]
    assert (np.diff(errors) < 0).all()


@pytest.mark.parametrize("component", [0, 2])
def test_a_curve_far_out_on_the_linear_plane_is_still_near_the_surface(component):
    model = fn.NonlinearFPCA(3).fit(spurts(100, 0))
    scores = 20 * np.eye(3)[[component]] * model.linear_.scores_.std(axis=0)
    odd = model.linear_.inverse_transform(scores)
    assert model.residuals(odd)[0] < 0.25 * np.std(odd - model.center_(T))


def test_too_few_curves_stay_linear_and_say_why():
    model = fn.NonlinearFPCA().fit(spurts(4, 0))
    assert model.is_linear_
    assert model.gain_ is None
    assert "too few" in model.verdict_


@pytest.mark.parametrize("estimator", [fn.FPCA, fn.NonlinearFPCA])
def test_scores_of_standardised_curves_keep_their_signs(estimator):
    values = spurts(200, 0)
    values = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
    first, *others = (
        estimator(2).fit(np.delete(values, np.s_[k::8], 0)).transform(values) for k in range(8)
    )
    assert (
        min(np.corrcoef(first[:, k], other[:, k])[0, 1] for other in others for k in (0, 1)) > 0.9
    )


def test_a_chance_bend_of_clean_linear_curves_costs_little():
    waves = np.array([3 * np.sin(2 * np.pi * T), 2 * np.cos(2 * np.pi * T)])
    bent = []
    for rng in map(np.random.default_rng, range(40)):
        truth = rng.normal(size=(115, 2)) @ waves
        values = truth + rng.normal(0, 0.02, truth.shape)
        model = fn.NonlinearFPCA().fit(values[:15])
        if not model.is_linear_:
            errors = [fn.rmse(m.reconstruct(values), truth) for m in (model, model.linear_)]
            bent.append(errors[0] / errors[1])
    assert max(bent) < 1.2
