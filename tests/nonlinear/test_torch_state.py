"""What the caller has set in torch changes no result, and is still set afterwards."""

from contextlib import contextmanager
from functools import cache, partial

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal

import pyfnpca as fn

T = np.linspace(0, 1, 21)


def peaks(n):
    rng = np.random.default_rng(0)
    centres, heights = rng.uniform(0.3, 0.7, (n, 1)), rng.uniform(3, 6, (n, 1))
    return heights * np.exp(-((T - centres) ** 2) / 0.03) + rng.normal(0, 0.1, (n, len(T)))


BENT = fn.simulate_case(4, 60, n_points=21).observations.values
MODELS = {
    "free": (partial(fn.NonlinearFPCA, hidden_units=4), peaks(40)),
    "tethered": (partial(fn.NonlinearFPCA, hidden_units=4), BENT[:, :, None] ** [1, 2]),
    "published": (partial(fn.NFunNN, epochs=3), peaks(40)),
}


@contextmanager
def setting(change, value, usual):
    change(value)
    try:
        yield
    finally:
        change(usual)


STATES = {
    "default device": partial(setting, torch.set_default_device, "meta", None),
    "device context": partial(torch.device, "meta"),
    "float64": partial(setting, torch.set_default_dtype, torch.float64, torch.float32),
    "bfloat16": partial(setting, torch.set_default_dtype, torch.bfloat16, torch.float32),
    "autocast": partial(torch.autocast, "cpu"),
    "no_grad": torch.no_grad,
    "inference_mode": torch.inference_mode,
}


def global_state():
    product = torch.ones(1, 1) @ torch.ones(1, 1)
    modes = torch.is_grad_enabled(), torch.is_inference_mode_enabled(), torch.get_default_dtype()
    seeds = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist()  # noqa: NPY002
    return product.device, product.dtype, modes, seeds


def with_gaps(values):
    values = values.copy()
    values[:, 12:] = np.nan
    return values


def results(model, values):
    values, gappy = (fn.Observations(x, T) for x in (values[:3], with_gaps(values[:3])))
    return [
        model.scores_,
        model.transform(values),
        model.reconstruct(gappy),
        model.reconstruct(values, deriv=1),
        model.residuals(gappy),
        model.modes(1)(T),
        model.weight_functions()["beta"](T),
        getattr(model, "explained_variance_ratio_", 0),
        getattr(model, "encode", model.transform)(values),
    ]


@cache
def usual_results(name):
    make, values = MODELS[name]
    model = make().fit(values)
    if name != "published":
        assert model._components.surface.node_decoder.is_shared == (name == "tethered")
    return results(model, values)


@pytest.mark.parametrize("state", STATES)
@pytest.mark.parametrize("name", MODELS)
def test_the_callers_state_changes_nothing_and_is_kept(name, state, tmp_path):
    (make, values), expected = MODELS[name], usual_results(name)
    with STATES[state]():
        before = global_state()
        make().fit(values).save(tmp_path / "model.npz")
        given = results(fn.load(tmp_path / "model.npz"), values)
        assert global_state() == before
    for pair in zip(given, expected, strict=True):
        assert_array_equal(*pair)


@pytest.mark.parametrize("state", STATES)
def test_a_fit_that_fails_keeps_the_callers_state(state):
    with STATES[state]():
        before = global_state()
        with pytest.raises(ValueError, match="device='meta' is not available"):
            fn.NFunNN(device="meta").fit(peaks(40))
        assert global_state() == before


@pytest.mark.parametrize("generator", [np.random.RandomState, np.random.default_rng])
@pytest.mark.parametrize("name", ["free", "published"])
def test_a_device_and_a_generator_are_saved_as_settings_that_repeat_the_fit(
    name, generator, tmp_path
):
    (make, values), rng, device = MODELS[name], generator(0), torch.device("cpu")
    model = make(random_state=rng, device=device).fit(values)
    model.save(tmp_path / "model.npz")
    assert (model.random_state, model.device) == (rng, device)
    loaded = fn.load(tmp_path / "model.npz")
    assert (loaded.device, type(loaded.random_state)) == ("cpu", int)
    assert_array_equal(loaded.transform(values), model.transform(values))
    assert_array_equal(loaded.fit(values).scores_, model.scores_)
    # As in scikit-learn, a generator moves on from fit to fit.
    assert not np.array_equal(model.fit(values).scores_, loaded.scores_)
