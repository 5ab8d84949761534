import json
import lzma
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn
from tests.model_files.questions import INPUTS, Case, answer
from tests.r_session import r  # noqa: F401

FOLDER = Path(__file__).parent
NAMES = sorted(
    f"{path.parent.name}/{path.name.split('.')[0]}" for path in FOLDER.glob("version*/*.npz*")
)
WRONG_ANSWERS = {
    "version2/FPCA-level": ["covariance"],  # that of both levels together
    # Another model's band, stretched to reach the estimate.
    "version2/FunctionalRegression": ["coef_band"],
    "version2/FunctionalRegression-binomial": ["coef_band"],
}


def contents(name):
    [path] = FOLDER.glob(f"{name}*")
    return lzma.decompress(path.read_bytes()) if path.suffix == ".xz" else path.read_bytes()


@pytest.fixture
def released(tmp_path):
    def load(name):
        (tmp_path / "released.npz").write_bytes(contents(f"{name}.npz"))
        return fn.load(tmp_path / "released.npz")

    return load


def test_every_released_version_has_its_files():
    versions = pd.Series([name.split("/")[0] for name in NAMES]).value_counts()
    assert versions.to_dict() == {"version1": 7, "version2": 37}


@pytest.mark.parametrize("name", NAMES)
def test_a_released_file_gives_the_results_it_gave_also_once_saved_again(name, released, tmp_path):
    first = released(name)
    options = {"include_curves": True} if isinstance(first, fn.CurveEstimator) else {}
    first.save(tmp_path / "again.npz", **options)
    for model in first, fn.load(tmp_path / "again.npz"):
        assert type(model).__name__ == Path(name).name.split("-")[0]
        for number, record in enumerate(json.loads(contents(f"{name}.json"))):
            case = Case(**{key: record.pop(key) for key in INPUTS if key in record})
            for question in WRONG_ANSWERS.get(name, ()):
                record.pop(question, None)
            for question, expected in record.items():
                given, place = answer(question, model, case), f"{question} of case {number}"
                assert given.shape == np.shape(expected), place
                if given.dtype.kind in "UO":
                    assert given.tolist() == expected, place
                else:
                    assert_allclose(given, expected, atol=1e-6, err_msg=place)


@pytest.mark.parametrize("name", ["version1/FPCA-dated", "version2/FPCA-dated"])
def test_an_old_file_regains_its_dates_and_keeps_its_curves(name, released):
    model = released(name)
    assert model.harmonics_.dated
    assert len(model.outliers(model.sample_)) == 30


def test_an_old_file_keeps_its_labels(released):
    assert released("version1/FPCA-dated").mean_.variables == ("a", "b")
    model = released("version2/FPCA-dated")
    assert model.ids_[0] == pd.Timestamp("2024", tz="Asia/Tokyo")
    assert model.sample_.subjects[:4].tolist() == ["a", "a", "a", "b"]
    assert model.sample_.visits[:4].tolist() == [1, 2, 3, 1]


@pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")
@pytest.mark.parametrize("name", ["FPCA", "FPCA-given", "FPCA-partial", "FPCA-sparse"])
def test_an_old_file_takes_more_curves(name, released):
    model = released(f"version2/{name}")
    before = model.n_curves_
    model.partial_fit(fn.simulate_case(4, 5, n_points=21).observations)
    assert model.n_curves_ == before + 5
    assert np.isfinite(model.scores_).all()


@pytest.mark.usefixtures("r")
@pytest.mark.parametrize("path", sorted(FOLDER.glob("version*/*.rds")), ids=lambda x: x.parent.name)
def test_fits_that_r_saved_give_the_results_they_gave(path):
    command = ["Rscript", FOLDER / "check_rds.R", FOLDER.parents[1] / "r_bridge/fnpca", path]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout[-200:] + result.stderr
    assert "Checking nonlinear" in result.stdout
