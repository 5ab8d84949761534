"""What the R package repeats from the Python project must stay equal to it."""

import re
import tomllib
from pathlib import Path

import pyfnpca

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "r_bridge" / "fnpca"


def test_same_version():
    assert f"\nVersion: {pyfnpca.__version__}\n" in (PACKAGE / "DESCRIPTION").read_text()


def test_requirements_are_the_projects():
    declared = set(re.findall(r'"([a-z-]+>=[\d.]+)"', (PACKAGE / "R" / "python.R").read_text()))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert len(declared) == 6
    assert declared <= set(project["dependencies"])


def test_the_core_is_linked_not_copied():
    assert (PACKAGE / "inst" / "python" / "pyfnpca").resolve() == ROOT.resolve() / "pyfnpca"
