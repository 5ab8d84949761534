import numpy as np
import pytest
from scipy.integrate import quad

import pyfnpca as fn

GRID = np.linspace(0, 1, 101)


@pytest.fixture(scope="module")
def data():
    simulated = fn.simulate_case(4, 60).observations
    return fn.Observations(simulated.values, 10 + 5 * simulated.t)


@pytest.mark.parametrize(
    ("activation", "sigma"), [("relu", lambda x: max(x, 0)), ("tanh", np.tanh)]
)
def test_forward_pass_equals_the_papers_integrals(data, activation, sigma):
    basis = fn.BSplineBasis(data.domain, 13)
    curves = fn.smooth(data, basis).curves
    settings = {"encoder_units": 4, "decoder_units": 3, "n_splines": 6, "epochs": 20}
    model = fn.NFunNN(activation=activation, **settings).fit(curves)
    functions, weights, x = model.weight_functions(), model.fitted.decomposition, curves[0]

    def integral(beta):
        return quad(lambda t: (beta(t) * x(t)).item(), 10, 15, points=basis.breaks, limit=200)[0]

    first = [sigma(weights.b_and_d[j, 0] + integral(functions["beta"][j])) for j in range(4)]
    scores = weights.w @ first
    np.testing.assert_allclose(model.transform(x)[0], scores, rtol=1e-6)

    def third(r, t):
        gammas = [functions["gamma"][f"gamma_{k}_{r + 1}"](t).item() for k in (1, 2)]
        return sigma(functions["a"][r](t).item() + scores @ gammas)

    times = [10, 11.3, 14.9]
    output = [sum(weights.u[r] * third(r, t) for r in range(3)) for t in times]
    np.testing.assert_allclose(model.reconstruct(x, times)[0], output, rtol=1e-6)


@pytest.mark.parametrize(("j", "k", "size"), [(20, 2, 10), (7, 3, 15)])
def test_number_of_weights(data, j, k, size):
    model = fn.NFunNN(k, encoder_units=j, decoder_units=j, n_splines=size, epochs=1).fit(data)
    w = model.fitted.decomposition
    stored = w.b_and_d.size + w.w.size + w.alpha_and_v.size + w.u.size
    assert stored == model.n_weights_ == j * (k * size + k + 2 * size + 2)


def test_loss_is_the_right_hand_riemann_sum(data):
    model = fn.NFunNN(n_loss_points=4, learning_rate=0, epochs=1).fit(data)
    t = np.linspace(10, 15, 4)[1:]
    errors = model.fitted.decomposition.representation.curves(data)(t) - model.reconstruct(data, t)
    assert model.loss_history_[0] == pytest.approx(np.mean(errors**2), rel=1e-4)


def test_case_4_is_far_better_than_linear():
    train, test = fn.simulate_case(4, random_state=1), fn.simulate_case(4, random_state=2)
    model = fn.NFunNN().fit(train.observations)
    assert fn.rmse(model.reconstruct(test.observations, GRID), test.truth(GRID)) < 0.36
    assert fn.rmse(model.linear_.reconstruct(test.observations, GRID), test.truth(GRID)) > 0.9


def test_curves_match_the_decoder_despite_its_kinks(data):
    model = fn.NFunNN(epochs=200).fit(data)
    t = np.linspace(10, 15, 1777)
    errors = model.to_curves(model.scores_[:5])(t) - model.inverse_transform(model.scores_[:5], t)
    assert np.abs(errors).max() < 1e-4 * data.values.std()


def test_irregular_times_are_decoded_at_each_curves_own(data):
    model = fn.NFunNN(t=GRID[::2], epochs=5).fit(fn.simulate_case(4, 60).observations)
    sparse = fn.simulate_case(4, 40, n_points=6, irregular=True).observations
    expected = fn.rmse(model.reconstruct(sparse[3], sparse.t[3])[0], sparse.values[3])
    assert model.residuals(sparse)[3] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"activation": "swish"}, "activation must be one of"),
        ({"n_splines": 3}, "n_splines"),
        ({"encoder_units": 10**6}, "number of weights"),
        ({"device": "nowhere"}, "not available"),
        ({"learning_rate": 1e30, "epochs": 5}, "diverged"),
    ],
)
def test_bad_settings_are_named(data, settings, message):
    with pytest.raises(ValueError, match=message):
        fn.NFunNN(**settings).fit(data)


def test_several_variables_are_refused():
    with pytest.raises(ValueError, match="NonlinearFPCA"):
        fn.NFunNN().fit(np.random.default_rng(0).normal(size=(20, 10, 2)))
