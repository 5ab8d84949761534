import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import pyfnpca as fn
from pyfnpca.core.records import Recordable
from pyfnpca.estimator.contract import Decomposition
from pyfnpca.representation.choice import represent
from pyfnpca.representation.interface import Representation

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")

T = np.linspace(0, 1, 21)
DAYS = pd.date_range("2024", periods=21)


@dataclass(frozen=True)
class Levels(Decomposition):
    """A curve is the mean, raised by its one score."""

    kind = "levels"
    representation: Representation
    mean: np.ndarray

    def scores(self, data):
        return (self.representation.coefficients(data) - self.mean).mean(axis=1, keepdims=True)

    def curves(self, scores):
        return fn.Curves(self.representation.basis, self.mean + scores)


class LevelModel(fn.CurveEstimator):
    def _fit(self, training):
        representation, moments = represent(training.pieces, training.sample)
        return training.finish(Levels(representation, moments.mean))


def raised(n_curves, seed):
    rng = np.random.default_rng(seed)
    truth = np.sin(3 * T) + rng.normal(size=(n_curves, 1))
    return truth + rng.normal(0, 0.1, truth.shape), truth


def test_a_toy_model_gets_everything_from_the_contract(tmp_path):
    train, (new, truth) = raised(100, 0)[0], raised(500, 1)
    model = LevelModel().fit(train)
    assert model.variance_explained_ > 0.99
    assert fn.rmse(model.reconstruct(new), truth) < 0.04

    bands = model.prediction_bands(new[:, :21] * np.where(T < 0.5, 1, np.nan))
    assert np.mean((bands.lower < new) & (new < bands.upper), where=T > 0.5) == pytest.approx(
        0.9, abs=0.03
    )
    table = model.outliers(np.vstack([new[0] + 10, new[1] + T, new[2:]]))
    assert (table.by_score[0], table.by_residual[1]) == (True, True)
    assert table.outlier[2:].mean() < 0.03

    assert len(fn.plots.modes(model, ax=Figure()).lines) == 5
    assert len(fn.plots.scores(model, ax=Figure()).collections[0].get_offsets()) == 100
    assert fn.plots.reconstructions(model, new[:2], ax=Figure()).shape == (2,)
    assert "LevelModel(1)" in fn.write_report(tmp_path / "report.html", model, train)

    model.save(tmp_path / "model.npz")
    assert_array_equal(fn.load(tmp_path / "model.npz").transform(new), model.transform(new))


def test_new_settings_wait_for_the_next_fit(tmp_path):
    values = fn.simulate_case(4, 40).observations.values + 5
    model = fn.FPCA().fit(values)

    def results(model):
        intervals = fn.bootstrap(model, values, 50).eigenvalues.upper
        return model.reconstruct(values), model.outliers(values).residual, intervals

    expected = results(fn.FPCA().fit(values))
    model.set_params(center=False, rotation="varimax", lam=1.0, n_components=3)
    model.save(tmp_path / "model.npz", include_curves=True)
    for changed in model, fn.load(tmp_path / "model.npz"):
        assert changed.center is False
        for ours, theirs in zip(results(changed), expected, strict=True):
            assert_allclose(ours, theirs)


class Doubled(fn.FPCA):
    def transform(self, X):
        return 2 * super().transform(X)


def test_a_subclass_loads_as_itself_or_is_asked_for(tmp_path, monkeypatch):
    Doubled(1).fit(raised(20, 0)[0]).save(tmp_path / "model.npz")
    assert type(fn.load(tmp_path / "model.npz")) is Doubled
    monkeypatch.delitem(Recordable._classes, Doubled.kind)
    with pytest.raises(ValueError, match=r"Doubled.*import it"):
        fn.load(tmp_path / "model.npz")


@pytest.mark.parametrize("as_curves", [False, True])
def test_dates_and_names_reach_every_result(as_curves):
    data = fn.Observations(raised(30, 0)[0], DAYS, variables="mm")
    data = fn.smooth(data).curves if as_curves else data
    for model in fn.FPCA(1).fit(data), fn.FPCA(1).partial_fit(data[:9]).partial_fit(data[9:]):
        results = model.mean_, model.harmonics_, model.modes(0), model.to_curves([1]), model.sample_
        assert {(each.dated, each.variables) for each in results} == {(True, ("mm",))}
    assert model.mean_.project(fn.BSplineBasis(model.domain_, 5)).dated


def test_plots_after_partial_fit_show_every_piece():
    values = raised(60, 0)[0]
    model = fn.FPCA(1).partial_fit(values[:57]).partial_fit(values[57:])
    whole = fn.FPCA(1).fit(values)
    assert len(fn.plots.scores(model, ax=Figure()).collections[0].get_offsets()) == 60
    for plot in fn.plots.modes, fn.plots.perturbations:
        assert_allclose(*(plot(m, ax=Figure()).lines[1].get_ydata() for m in (model, whole)))


def test_joined_curves_match_their_variables_by_name():
    values = np.dstack([raised(3, 0)[0], 100 + raised(3, 1)[0]])
    first = fn.Observations(values, T, variables=["hip", "knee"])
    second = fn.Observations(values[..., ::-1], T, variables=["knee", "hip"])
    assert_array_equal(first.followed_by(second).values[3:], values)
    assert_array_equal(first.followed_by(second.at_times(T < 2 / 3)).values[3], values[0, :14])


def test_an_error_holds_the_name_of_its_argument_as_data():
    with pytest.raises(fn.InputError) as caught:
        fn.FPCA(9).fit(raised(4, 0)[0])
    error = pickle.loads(pickle.dumps(caught.value))
    assert error.terms == ("n_components",)
    assert error.spelled({"n_components": "-k"}, " ").startswith("-k 9 exceeds")
