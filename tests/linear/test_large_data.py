import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.exceptions import NotFittedError
from threadpoolctl import threadpool_info, threadpool_limits

import pyfnpca as fn

BASIS = fn.BSplineBasis((0, 1), 12)
VALUES = fn.simulate_case(4, 6000).observations.values


def fixed():
    return fn.FPCA(3, basis=BASIS, lam=1e-6)


def assert_same_fit(model, expected, values, tolerance=1e-10):
    assert_allclose(model.eigenvalues_, expected.eigenvalues_, rtol=0, atol=tolerance)
    assert_allclose(model.harmonics_.coefs, expected.harmonics_.coefs, rtol=0, atol=tolerance)
    assert_allclose(model.transform(values), expected.scores_, rtol=0, atol=tolerance)


def test_the_banded_moments_equal_those_of_the_smoothed_curves():
    assert_same_fit(
        fixed().fit(VALUES),
        fixed().fit(fn.smooth(VALUES, BASIS, 1e-6).curves),
        fn.smooth(VALUES, BASIS, 1e-6).curves,
    )


@given(cuts=st.sets(st.integers(1, 5999), max_size=4))
def test_any_pieces_give_the_fit_in_memory(cuts):
    expected, pieces, model = fixed().fit(VALUES), np.split(VALUES, sorted(cuts)), fixed()
    for piece in pieces:
        model.partial_fit(piece)
    assert_same_fit(model, expected, VALUES)
    assert_allclose(model.scores_, expected.scores_[-len(pieces[-1]) :], atol=1e-10)
    assert_allclose(model.modes(1).coefs, expected.modes(1).coefs, atol=1e-10)


def test_an_offset_costs_only_its_rounding():
    model = fixed()
    for piece in np.array_split(VALUES + 1e8, 7):
        model.partial_fit(piece)
    assert_same_fit(model, fixed().fit(VALUES), VALUES + 1e8, 1e-6)


def test_partial_fit_waits_for_enough_curves_and_goes_on_after_loading(tmp_path):
    model = fixed().partial_fit(VALUES[:1]).partial_fit(VALUES[1:3])
    with pytest.raises(NotFittedError):
        model.transform(VALUES)
    model.partial_fit(VALUES[3:3000]).save(tmp_path / "model.npz")
    model = fn.load(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="expecting 51"):
        model.partial_fit(VALUES[:, :9])
    assert_same_fit(model.partial_fit(VALUES[3000:]), fixed().fit(VALUES), VALUES)


def test_partial_fit_takes_sparse_pieces():
    simulation, model = fn.simulate_case(1, 2400, n_points=4, irregular=True), fn.FPCA(2)
    model.partial_fit(simulation.observations[:2100]).partial_fit(simulation.observations[2100:])
    assert model.n_curves_ == 2400
    assert_allclose(model.eigenvalues_[:2], simulation.latent.var(axis=0) / 2, rtol=0.03)


@pytest.mark.parametrize("gaps", [0, 20])
def test_streamed_pieces_give_the_same_defaults_scores_and_ids(gaps):
    frame = pd.DataFrame(VALUES.copy(), [f"s{row}" for row in range(6000)], np.linspace(0, 1, 51))
    frame.iloc[3000 : 3000 + gaps, 10:30] = np.nan
    pieces = fn.Pieces(lambda: (frame[start : start + 700] for start in range(0, 6000, 700)))
    model, expected = fn.FPCA(3).fit(pieces), fn.FPCA(3).fit(frame)
    assert_same_fit(model, expected, pieces)
    assert_array_equal(model.ids_, frame.index)
    assert_array_equal(pieces.sample(2000).ids, model.ids_[model.sample_.ids])


def test_pieces_that_cannot_be_read_again_are_refused():
    once = iter(np.split(VALUES, 3))
    with pytest.raises(ValueError, match="0 curves, but 6000 before"):
        fixed().fit(fn.Pieces(lambda: once))


@pytest.mark.parametrize("as_observations", [False, True])
def test_a_mapped_file_is_never_copied(as_observations, tmp_path):
    np.save(tmp_path / "values.npy", np.tile(VALUES.astype(np.float32), (120, 1)))
    mapped = np.load(tmp_path / "values.npy", mmap_mode="r")
    tracemalloc.start()
    data = fn.Observations(mapped, np.linspace(0, 1, 51)) if as_observations else mapped
    model = fixed().fit(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.75 * mapped.nbytes
    assert_same_fit(model, fixed().fit(mapped[:6000]), mapped[:6000])
    assert_array_equal(model.ids_, np.arange(len(mapped)))


def test_threads_give_the_same_fit_and_leave_the_callers_setting(monkeypatch):
    monkeypatch.setattr("pyfnpca.data.pieces.PIECE_VALUES", 40_000)
    found = []
    for count in 1, 2:
        with threadpool_limits(count):
            found.append(fn.FPCA(3).fit(VALUES).scores_)
            assert {pool["num_threads"] for pool in threadpool_info()} == {count}
    assert_array_equal(*found)


def test_a_bounded_estimator_trains_on_a_sample_and_scores_everything(monkeypatch):
    monkeypatch.setattr(fn.NFunNN, "_max_training_curves", 500)
    model = fn.NFunNN(epochs=1).fit(fn.Pieces(lambda: np.array_split(VALUES, 5)))
    assert model.linear_.n_curves_ == 500
    assert_allclose(model.scores_, model.transform(VALUES))
    assert_array_equal(model.ids_, np.arange(6000))


def test_a_dask_array_on_a_cluster_gives_the_fit_in_memory(monkeypatch):
    distributed, da = pytest.importorskip("distributed"), pytest.importorskip("dask.array")
    with (
        distributed.LocalCluster(
            host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None
        ) as cluster,
        distributed.Client(cluster),
    ):
        array = da.from_array(VALUES, chunks=(900, 20)).persist()
        model = fn.FPCA(3).fit(array)
        assert_same_fit(model, fn.FPCA(3).fit(VALUES), array)
        assert_array_equal(model.ids_, np.arange(6000))
        kept = VALUES[:, 0] > 0
        assert_allclose(model.transform(array[array[:, 0] > 0]), model.scores_[kept], atol=1e-10)

        bent = fn.simulate_case(4, 450).observations.values
        monkeypatch.setattr(fn.NonlinearFPCA, "_max_training_curves", 200)
        network = fn.NonlinearFPCA().fit(da.from_array(bent, chunks=(100, -1)))
        assert not network.is_linear_
        assert_allclose(network.scores_, fn.NonlinearFPCA().fit(bent).scores_, atol=1e-5)
        assert_allclose(network.scores_.mean(axis=0), 0, atol=1e-9)
