import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.spatial.distance import pdist

import pyfnpca as fn
from pyfnpca.core import progress

GRID = np.linspace(0, 1, 101)


def error(model, sample):
    return fn.rmse(model.reconstruct(sample.observations, GRID), sample.truth(GRID))


def bumps(n_curves, seed, t=GRID):
    """Periodic curves with one latent value, their phase; noisy and true."""
    rng = np.random.default_rng(seed)
    truth = np.exp(1.5 * np.cos(2 * np.pi * (t - rng.uniform(0.1, 0.8, (n_curves, 1)))))
    return truth + rng.normal(0, 0.1, truth.shape), truth


@pytest.fixture(scope="module")
def train():
    return fn.simulate_case(4, random_state=11)


@pytest.fixture(scope="module")
def new():
    return fn.simulate_case(4, 500, random_state=12)


@pytest.fixture(scope="module")
def model(train):
    return fn.NonlinearFPCA().fit(train.observations)


@pytest.mark.parametrize(("case", "bound"), [(1, 0.0215), (2, 0.03), (4, 0.04), (5, 0.04)])
def test_accuracy_on_the_papers_cases(case, bound):
    errors = []
    for seed in range(3):
        train, test = (fn.simulate_case(case, random_state=[case, seed, part]) for part in (0, 1))
        fitted = fn.NonlinearFPCA().fit(train.observations)
        assert fitted.is_linear_ == (case == 1)
        errors.append(error(fitted, test))
    assert np.mean(errors) < bound


def test_case_3_is_near_its_floor_but_for_the_few_curves_that_decide_each_run():
    for seed in range(3):
        train, test = (fn.simulate_case(3, random_state=[3, seed, part]) for part in (0, 1))
        values = fn.NonlinearFPCA().fit(train.observations).reconstruct(test.observations, GRID)
        squares = np.sort(np.mean((values - test.truth(GRID)) ** 2, axis=1))
        assert np.sqrt(squares[:990].mean()) < 1.2 * 0.0194  # of the true formula
        assert np.sqrt(squares.mean()) < 0.08


@pytest.mark.parametrize("n_curves", [15, 40, 300])
@pytest.mark.parametrize("noise", [0.02, 1.5])
@pytest.mark.parametrize("memory", [0, 0.8])
def test_never_worse_than_linear(n_curves, noise, memory):
    def draw(count, seed):
        exact = fn.simulate_case(1, count, noise=0, random_state=seed)
        errors = np.random.default_rng([seed, 1]).normal(0, noise, exact.observations.shape)
        for column in range(1, errors.shape[1]):
            errors[:, column] += memory * errors[:, column - 1]
        return exact.observations.values + errors, exact.truth(GRID)

    test, truth = draw(200, 99)
    ratios = []
    for seed in range(8):
        fitted = fn.NonlinearFPCA().fit(draw(n_curves, seed)[0])
        errors = [fn.rmse(m.reconstruct(test, GRID), truth) for m in (fitted, fitted.linear_)]
        ratios.append(errors[0] / errors[1])
    assert np.max(ratios) <= 1.01


@pytest.mark.parametrize(("n_curves", "size"), [(20, 1), (40, 0.05)])
def test_noise_that_grows_with_the_curve_is_not_taken_for_a_bend(n_curves, size):
    for seed in range(4):
        values = fn.simulate_case(1, n_curves, noise=0, random_state=seed).observations.values
        noise = np.random.default_rng(seed).normal(size=values.shape) * (0.05 + np.abs(values) / 7)
        assert not fn.NonlinearFPCA().fit(values + size * noise).gain_.is_real


def test_few_curves_with_a_clear_bend_gain_from_it():
    fitted = fn.NonlinearFPCA(1).fit(bumps(30, 0)[0])
    values, truth = bumps(200, 1)
    flat = fitted.linear_.reconstruct(values)
    assert fn.rmse(fitted.reconstruct(values), truth) < 0.3 * fn.rmse(flat, truth)


def test_peaks_that_move_independently_count_as_a_bend():
    places = np.random.default_rng(0).normal([0.1, 0.5, 0.9], 0.02, (300, 3))
    values = np.exp(-(((GRID[:, None, None] - places) / 0.03) ** 2)).sum(axis=2).T
    fitted = fn.NonlinearFPCA(3).fit(values)
    assert fitted.variance_explained_ > 0.97 > 0.85 > fitted.linear_.variance_explained_


def test_gaussian_curves_keep_the_linear_scores():
    bridges = fn.brownian_bridge(300, n_points=60)
    fitted = fn.NonlinearFPCA(3).fit(bridges)
    assert fitted.is_linear_
    assert "stayed linear" in fitted.verdict_
    np.testing.assert_allclose(fitted.scores_, fn.FPCA(3).fit(bridges).scores_)
    with pytest.raises(ValueError, match="stayed linear"):
        fitted.weight_functions()


def test_scores_are_centred_uncorrelated_ordered_and_in_l2_units(model, train):
    scores = model.scores_
    covariance = np.cov(scores.T)
    np.testing.assert_allclose(scores.mean(axis=0), 0, atol=1e-9)
    assert abs(covariance[0, 1]) < 1e-9
    assert covariance[0, 0] > covariance[1, 1]
    lengths = pdist(train.truth(GRID)) / np.sqrt(len(GRID))
    assert np.median(pdist(scores) / lengths) == pytest.approx(1, abs=0.1)


def test_transform_repeats_training_scores_alone_or_together(model, train):
    np.testing.assert_allclose(model.transform(train.observations), model.scores_, atol=1e-6)
    np.testing.assert_allclose(
        model.transform(train.observations[7])[0], model.scores_[7], atol=1e-6
    )


def test_projection_is_nearer_than_the_encoder(model, new):
    encoded = model.inverse_transform(model.encode(new.observations), GRID)
    assert error(model, new) < fn.rmse(encoded, new.truth(GRID)) < 0.4


def test_variance_explained_is_that_of_the_curves_without_noise(model, train):
    # The reconstructions' error holds the noise in their scores, which is no fault of the surface.
    ceiling = error(model, train) ** 2 / train.truth(GRID).var(axis=0).mean()
    assert 0 < 1 - model.variance_explained_ < ceiling < 2e-4


def test_centre_modes_and_derivatives(model):
    np.testing.assert_allclose(model.center_(GRID), model.modes(1)["0"](GRID), atol=1e-9)
    t, scores = np.array([0.2, 0.55]), model.scores_[:3]
    change = model.inverse_transform(scores, t + 1e-6) - model.inverse_transform(scores, t - 1e-6)
    np.testing.assert_allclose(
        model.inverse_transform(scores, t, deriv=1), change / 2e-6, rtol=1e-5
    )


def test_curves_beyond_the_training_range_are_flagged(model, train):
    assert not model.beyond_range(train.observations).any()
    values = train.observations.values[np.argsort(-np.abs(model.scores_[:, 0]))[:2]]
    assert model.beyond_range(1.6 * values).all()
    central = model.inverse_transform([[0.1, 0.1]])
    spiked = central + 3 * (np.arange(51) == 20)
    assert model.beyond_range(np.vstack([central, spiked])).tolist() == [False, True]


def test_weight_functions_rebuild_the_bend(model):
    functions = {name: curves(GRID) for name, curves in model.weight_functions().items()}
    gamma = functions["gamma"].reshape(2, -1, len(GRID))

    def units(scores):
        waves, steps = np.split(functions["a"] + np.tensordot(scores, gamma, 1), 2)
        return np.sum(functions["u"] * np.vstack([np.sin(waves), np.tanh(steps)]), axis=0)

    scores = model.scores_[:20]
    inputs = model.decoder_inputs(scores)
    bypass = model.inverse_transform(scores, GRID) - [units(row) for row in inputs]
    design = np.c_[np.ones(20), inputs]
    assert_allclose(design @ np.linalg.lstsq(design, bypass)[0], bypass, atol=0.02)


def test_units_origin_and_row_order_do_not_matter(model, train, new):
    def moved(data):
        return fn.Observations(1e6 + 1e3 * data.values, 2e4 + 365 * data.t)

    order = np.random.default_rng(0).permutation(1000)
    other = fn.NonlinearFPCA().fit(moved(train.observations)[order])
    values = (other.reconstruct(moved(new.observations), 2e4 + 365 * GRID) - 1e6) / 1e3
    assert fn.rmse(values, new.truth(GRID)) < 1.3 * error(model, new)


def test_a_seed_repeats_and_global_state_is_untouched():
    values = bumps(150, 0)[0]
    before = values.copy(), torch.get_rng_state(), torch.get_num_threads()
    with torch.no_grad():
        first = fn.NonlinearFPCA(1).fit(values)
    second, third = (fn.NonlinearFPCA(1, random_state=seed).fit(values) for seed in (0, 1))
    np.testing.assert_array_equal(first.scores_, second.scores_)
    assert not np.array_equal(first.scores_, third.scores_)
    assert abs(np.corrcoef(first.scores_[:, 0], third.scores_[:, 0])[0, 1]) > 0.98
    np.testing.assert_array_equal(values, before[0])
    assert torch.equal(torch.get_rng_state(), before[1])
    assert torch.get_num_threads() == before[2]


def test_a_fourier_basis_gives_periodic_curves():
    basis = fn.FourierBasis((0, 1), 15)
    fitted = fn.NonlinearFPCA(1, basis=basis).fit(bumps(200, 0)[0])
    values, truth = bumps(200, 1)
    curves = fitted.to_curves(fitted.transform(values))
    assert curves.basis == basis
    assert fn.rmse(curves(GRID), truth) < 0.03


def test_a_phase_round_the_whole_cycle_takes_one_score():
    rng = np.random.default_rng(0)
    truth = np.sin(2 * np.pi * (GRID + rng.uniform(size=(400, 1))))
    values = truth + rng.normal(0, 0.05, truth.shape)
    fitted = fn.NonlinearFPCA(1).fit(values[:200])
    assert fn.rmse(fitted.reconstruct(values[200:]), truth[200:]) < 0.02


def test_a_domain_wider_than_the_times_costs_no_accuracy(new):
    data = fn.simulate_case(4, 300).observations
    fitted = fn.NonlinearFPCA().fit(fn.Observations(data.values, data.t, domain=(-1, 3)))
    assert np.median(fitted.residuals(new.observations)) < 0.105
    assert fitted.variance_explained_ > 0.99


def test_several_variables_share_their_scores():
    def both(sample):
        other = fn.simulate.case_formula(3, sample.latent, sample.observations.t)
        return np.stack([sample.observations.values, 1000 * other], axis=2)

    train, test = (both(fn.simulate_case(4, 400, random_state=seed)) for seed in (0, 1))
    fitted = fn.NonlinearFPCA(variable_weights="variance").fit(train)
    for variable in 0, 1:
        errors = [
            m.reconstruct(test)[..., variable] - test[..., variable]
            for m in (fitted, fitted.linear_)
        ]
        assert errors[0].std() < 0.3 * errors[1].std()
    guess = fitted.reconstruct(np.where([False, True], np.nan, test))[..., 1]
    assert fn.rrmse(guess, test[..., 1]) < 0.2


def test_a_hidden_stretch_is_predicted_alike_from_a_wide_or_a_long_table(model, new):
    data = new.observations[:100]
    hidden = (data.t > 0.4) & (data.t <= 0.6)
    wide = np.where(hidden, np.nan, data.values)
    assert fn.rmse(model.reconstruct(wide)[:, hidden], new.truth(data.t[hidden])[:100]) < 0.06
    long = pd.DataFrame({"id": 0, "t": data.t[~hidden], "y": data.values[5, ~hidden]})
    alone = model.transform(fn.Observations.from_long(long))
    np.testing.assert_allclose(alone[0], model.transform(wide)[5], atol=1e-5)


@pytest.mark.parametrize("case", [1, 4, 5])
def test_eight_random_times_a_curve(case):
    train, test = (
        fn.simulate_case(case, n, n_points=8, irregular=True, random_state=n) for n in (1000, 400)
    )
    fitted = fn.NonlinearFPCA().fit(train.observations)
    assert error(fitted, test) <= (1.1 * error(fitted.linear_, test) if case == 1 else 0.2)


def test_one_point_gives_scores_and_none_gives_nan(model):
    values = np.full((2, 51), np.nan)
    values[0, 10] = 1.0
    with pytest.warns(fn.DataWarning, match="no value"):
        assert np.isfinite(model.transform(values)).tolist() == [[True, True], [False, False]]


def test_pickled_and_saved_models_score_alike(model, new, tmp_path):
    model.save(tmp_path / "model.npz")
    data = new.observations[:20]
    for copy in fn.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        np.testing.assert_array_equal(copy.transform(data), model.transform(data))


def test_progress_is_reported_and_an_interruption_keeps_the_old_fit(monkeypatch):
    fitted = fn.NonlinearFPCA(1).fit(bumps(120, 0)[0])
    scores, messages = fitted.scores_.copy(), []

    def interrupt(message):
        messages.append(message)
        raise KeyboardInterrupt

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    token = progress.listener.set(interrupt)
    try:
        with pytest.raises(KeyboardInterrupt):
            fitted.fit(bumps(130, 1)[0])
    finally:
        progress.listener.reset(token)
    assert "%" in messages[0]
    np.testing.assert_array_equal(fitted.scores_, scores)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0.9}, "whole number"),
        ({"n_components": 21}, "limit of 20"),
        ({"hidden_units": 7}, "even"),
        ({"hidden_units": 1000, "n_splines": 100}, "number of weights"),
        ({"weight_decay": -1}, "weight_decay"),
        ({"random_state": "one"}, "random_state"),
        ({"device": "cuda:99"}, "not available"),
    ],
)
def test_bad_settings_are_named(train, settings, message):
    with pytest.raises(ValueError, match=message):
        fn.NonlinearFPCA(**settings).fit(train.observations)


def test_the_linear_part_of_a_derivative_is_that_of_fpca():
    data = fn.simulate_case(1, 40, noise=1).observations
    ours, theirs = fn.NonlinearFPCA(2, deriv=1).fit(data).linear_, fn.FPCA(2, deriv=1).fit(data)
    assert_allclose(ours.eigenvalues_, theirs.eigenvalues_, atol=1e-9)
    assert_allclose(ours.transform(data), theirs.scores_, atol=1e-9)
