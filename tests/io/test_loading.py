import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

import pyfnpca as fn
from pyfnpca.core import archive

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")

DATA = fn.simulate_case(4, 60, n_points=15).observations


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.npz"
    fn.FPCA().fit(DATA).save(path)
    return path


def two_dated_variables():
    values = np.stack([DATA.values, DATA.values**2], axis=-1)
    ids = [f"é{row}" for row in range(len(DATA))]
    return fn.Observations(values, pd.date_range("2024", periods=15), ids, variables=["a", "b"])


@pytest.mark.parametrize(
    ("make", "data"),
    [
        (lambda: fn.FPCA(3, rotation="varimax", harmonic_lam=1e-6), DATA),
        (lambda: fn.FPCA(basis=fn.FourierBasis((0, 1), 7), penalty=fn.Operator([0, 4, 0])), DATA),
        (lambda: fn.FPCA(), fn.simulate_case(1, 80, n_points=5, irregular=True).observations),
        (lambda: fn.FPCA(variable_weights="variance"), two_dated_variables()),
        (lambda: fn.NonlinearFPCA(), DATA),
        (lambda: fn.NFunNN(epochs=5), DATA),
    ],
)
def test_a_loaded_model_gives_the_same_results(tmp_path, make, data):
    model = make().fit(data)
    model.save(tmp_path / "model")
    loaded = fn.load(tmp_path / "model")
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert_array_equal(loaded.ids_, model.ids_)
    # Arrays come back contiguous, which can change the order of a sum and so its last bit.
    assert_allclose(loaded.transform(data), model.transform(data), rtol=0, atol=1e-12)
    assert_allclose(loaded.reconstruct(data), model.reconstruct(data), rtol=0, atol=1e-12)


def rewritten(saved, path, change_header=lambda header: None, **entries):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(path, "w") as new:
        header = json.loads(np.load(old.open("header.npy")).tobytes())
        change_header(header)
        text = io.BytesIO()
        np.save(text, np.frombuffer(json.dumps(header).encode(), np.uint8))
        entries["header"] = text.getvalue()
        for name in old.namelist():
            new.writestr(name, entries.get(name.removesuffix(".npy"), old.read(name)))
    return path


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda header: header.update(version=99), "format version 99.*Upgrade"),
        (lambda header: header.update(format="other"), "not a pyfnpca model"),
        (lambda header: header["model"].pop("settings"), "not a pyfnpca model"),
        (lambda header: header["model"]["fit"]["decomposition"].pop("mean"), "damaged"),
    ],
)
def test_a_wrong_header_is_refused(saved, tmp_path, change, message):
    with pytest.raises(ValueError, match=message):
        fn.load(rewritten(saved, tmp_path / "model.npz", change))


def test_pickles_and_false_sizes_are_refused(saved, tmp_path):
    pickled, boastful = io.BytesIO(), io.BytesIO()
    np.save(pickled, np.array([{}], dtype=object))
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    np.lib.format.write_array_header_1_0(boastful, header)
    for entry in (pickled, boastful):
        with pytest.raises(ValueError, match="damaged"):
            fn.load(rewritten(saved, tmp_path / "model.npz", array0=entry.getvalue()))


def test_a_broken_array_header_is_named_as_damage(saved, tmp_path):
    entry = zipfile.ZipFile(saved).read("array0.npy").replace(b"}", b"(", 1)
    with pytest.raises(ValueError, match=r"model\.npz is damaged"):
        fn.load(rewritten(saved, tmp_path / "model.npz", array0=entry))


def test_foreign_files_are_refused(tmp_path):
    np.savez(tmp_path / "arrays.npz", x=np.ones(3))
    (tmp_path / "curves.csv").write_text("id,1,2\n")
    for path in tmp_path.iterdir():
        with pytest.raises(ValueError, match="not a pyfnpca model"):
            fn.load(path)


def test_an_oversized_model_is_neither_read_nor_written(saved, tmp_path, monkeypatch):
    model = fn.load(saved)
    monkeypatch.setattr(archive, "MAX_ARCHIVE_BYTES", 1000)
    for act in (lambda: fn.load(saved), lambda: model.save(tmp_path / "model.npz")):
        with pytest.raises(ValueError, match="limit of 1,000"):
            act()
    assert not list(tmp_path.iterdir())


def test_a_setting_that_would_need_pickle_is_refused(saved, tmp_path):
    with pytest.raises(ValueError, match="only numbers and text"):
        fn.load(saved).set_params(lam=object()).save(tmp_path / "model.npz")


@settings(max_examples=150, deadline=None)
@given(place=st.floats(0, 1, exclude_max=True), flip=st.integers(0, 255))
def test_damage_is_refused_or_harmless(saved, place, flip):
    data = bytearray(saved.read_bytes())
    position = int(place * len(data))
    data[position] ^= flip
    damaged = saved.with_name("damaged.npz")
    damaged.write_bytes(data if flip else data[:position])
    try:
        model = fn.load(damaged)
    except archive.ModelFileError:
        return
    assert_array_equal(model.reconstruct(DATA), fn.load(saved).reconstruct(DATA))


@pytest.mark.parametrize("name", ["FPCA", "NonlinearFPCA", "NFunNN", "ElasticFPCA"])
def test_measurements_are_saved_only_on_request(name, tmp_path):
    model = getattr(fn, name)(**({"epochs": 1} if name == "NFunNN" else {}))
    path, measurement = tmp_path / "model.npz", DATA.values[3, 4].tobytes()
    model.fit(DATA).save(path)
    assert measurement not in path.read_bytes()
    model.save(path, include_curves=True)
    assert measurement in path.read_bytes()
