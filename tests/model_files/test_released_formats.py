import json
import subprocess
from pathlib import Path

import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn
from tests.model_files.make_files import answers
from tests.r_session import r  # noqa: F401

FOLDER = Path(__file__).parent
FILES = sorted(FOLDER.glob("version*/*.npz"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_released_file_gives_the_results_it_gave_also_once_saved_again(path, tmp_path):
    fn.load(path).save(tmp_path / "again.npz", include_curves=True)
    for model in fn.load(path), fn.load(tmp_path / "again.npz"):
        assert type(model).__name__ == path.stem.split("-")[0]
        for case in json.loads(path.with_suffix(".json").read_text()):
            given = answers(model, case.pop("values"), case.pop("t"))
            for name, expected in case.items():
                assert_allclose(given[name], expected, atol=1e-6, err_msg=name)


def test_an_old_file_regains_its_dates_and_keeps_its_curves():
    model = fn.load(FOLDER / "version1/FPCA-dated.npz")
    assert model.harmonics_.dated
    assert model.mean_.variables == ("a", "b")
    assert len(model.outliers(model.sample_)) == 30


@pytest.mark.usefixtures("r")
def test_fits_that_r_saved_give_the_results_they_gave():
    package = FOLDER.parents[1] / "r_bridge/fnpca"
    command = ["Rscript", FOLDER / "check_rds.R", package, *FOLDER.glob("version*/*.rds")]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "nonlinear" in result.stdout
