import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pyfnpca as fn
from pyfnpca.linear.exchange import from_components, to_components

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")

BASIS = fn.BSplineBasis((0, 2), 9)


def curves(seed, variables=()):
    rng = np.random.default_rng(seed)
    return fn.Curves(BASIS, 1 + rng.normal(size=(25, 9, *variables)).cumsum(axis=1))


@given(
    seed=st.integers(0, 1000),
    variables=st.sampled_from([(), (2,)]),
    settings=st.fixed_dictionaries(
        {
            "n_components": st.integers(1, 3),
            "center": st.booleans(),
            "harmonic_lam": st.sampled_from([0, 0.01]),
            "harmonic_basis": st.sampled_from([None, fn.FourierBasis((0, 2), 5)]),
            "rotation": st.sampled_from([None, "varimax"]),
            "variable_weights": st.sampled_from([None, "variance"]),
        }
    ),
)
def test_components_alone_score_and_reconstruct_like_the_model(seed, variables, settings):
    model = fn.FPCA(**settings).fit(curves(seed, variables))
    rebuilt = from_components(to_components(model) | {"center": None})
    new = curves(seed + 1, variables)
    assert rebuilt.center == model.center
    assert_allclose(rebuilt.scores_, model.scores_, atol=1e-12)
    assert_allclose(rebuilt.transform(new), model.transform(new), atol=1e-10)
    assert_allclose(rebuilt.reconstruct(new), model.reconstruct(new), atol=1e-10)
    assert_allclose(rebuilt.variable_shares_, model.variable_shares_)


def test_measurements_are_scored_with_or_without_gaps(tmp_path):
    model = fn.FPCA(2).fit(curves(0))
    from_components(to_components(model)).save(tmp_path / "model.npz")
    rebuilt, t, new = fn.load(tmp_path / "model.npz"), np.linspace(0, 2, 40) ** 2 / 2, curves(1)
    values = new(t)
    assert_allclose(rebuilt.transform(fn.Observations(values, t)), model.transform(new), atol=1e-3)
    values[:, 10:15] = np.nan
    assert_allclose(rebuilt.transform(fn.Observations(values, t)), model.transform(new), atol=1e-3)


def test_the_source_lends_its_smoothing_and_is_left_alone():
    data = fn.simulate_case(1, 30).observations
    model = fn.FPCA(2, lam=1e-2).fit(data)
    record = to_components(model, data[:4])
    record["harmonics"]["coefs"] = -record["harmonics"]["coefs"]
    assert_allclose(from_components(record, model).transform(data), -model.scores_, atol=1e-12)
    assert_allclose(model.transform(data), model.scores_, atol=1e-12)
