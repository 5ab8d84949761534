import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from r_bridge.session import R_SOURCES

ROOT = Path(__file__).parents[2]
LOAD = "import r_bridge; print(len(r_bridge.load_dataset('gait')))"


def run_python(code, **environment):
    """In a process that no conda environment has been activated for."""
    environment = {"PATH": os.defpath, **environment}
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=environment, cwd=ROOT, capture_output=True, text=True)


def test_finds_its_own_r_quietly(r):
    if not Path(sys.prefix, "lib", "R").is_dir():
        pytest.skip("R is not in this Python's environment.")
    result = run_python(LOAD)
    assert (result.stdout, result.stderr) == ("39\n", "")


def test_import_does_not_start_r():
    result = run_python("import r_bridge, sys; print('rpy2' in sys.modules)")
    assert result.stdout == "False\n"


def test_missing_rpy2_is_named():
    result = run_python("import sys; sys.modules['rpy2'] = None; " + LOAD)
    assert "needs rpy2" in result.stderr
    assert "pip install" in result.stderr


def test_missing_r_is_named(r, tmp_path):
    assert "needs R, which was not found" in run_python(LOAD, R_HOME=str(tmp_path)).stderr


def test_missing_fda_is_named(r):
    hide_fda = """
import r_bridge, rpy2.robjects as ro
ro.r("trace(requireNamespace, quote(package <- 'absent'), print = FALSE)")
"""
    result = run_python(hide_fda + LOAD, R_HOME=r("R.home()")[0], PATH=os.environ["PATH"])
    assert 'install.packages("fda")' in result.stderr


def test_wheel_carries_the_r_sources_and_one_copy_of_the_core(tmp_path):
    builder = pytest.importorskip("hatchling.builders.wheel").WheelBuilder(str(ROOT))
    (wheel,) = builder.build(directory=str(tmp_path), versions=["standard"])
    names = zipfile.ZipFile(wheel).namelist()
    assert {path.relative_to(ROOT).as_posix() for path in R_SOURCES} <= set(names)
    assert [name for name in names if name.endswith("/fpca.py")] == ["pyfnpca/linear/fpca.py"]
