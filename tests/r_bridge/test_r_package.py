"""What the R package repeats from the Python project stays equal to it, in any clone."""

import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

import pyfnpca
from tests.r_session import r  # noqa: F401

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "r_bridge" / "fnpca"


def test_same_version():
    assert f"\nVersion: {pyfnpca.__version__}\n" in (PACKAGE / "DESCRIPTION").read_text()


def test_requirements_are_the_projects():
    declared = set(re.findall(r'"([a-z-]+>=[\d.]+)"', (PACKAGE / "R" / "python.R").read_text()))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert len(declared) == 11
    assert declared <= {*project["dependencies"], *project["optional-dependencies"]["parquet"]}


def test_the_core_is_linked_not_copied():
    assert (PACKAGE / "inst" / "python" / "pyfnpca").resolve() == ROOT.resolve() / "pyfnpca"


@pytest.mark.usefixtures("r")
@pytest.mark.parametrize("remote", [None, "local", "xgit"])
def test_a_clone_without_links_gets_the_core(remote, tmp_path):
    """In the checkout itself, and in the copy of the package's folder that remotes installs."""
    clone = tmp_path / "a clone"
    package = clone / "r_bridge/fnpca"
    (package / "inst/python").mkdir(parents=True)
    (package / "inst/python/pyfnpca").write_text("../../../../pyfnpca")
    (clone / "pyfnpca").mkdir()
    (clone / "pyfnpca/__init__.py").write_text("the core")
    for name in "DESCRIPTION", "bootstrap.R":
        shutil.copy(PACKAGE / name, package)

    def bootstrap():
        return subprocess.run(["Rscript", "bootstrap.R"], cwd=package, capture_output=True)

    if remote:
        git = ["git", "-c", "user.name=A", "-c", "user.email=a@example.org"]
        for command in ["init"], ["add", "."], ["commit", "-m", "All"]:
            subprocess.run([*git, *command], cwd=clone, check=True, capture_output=True)
        url = package if remote == "local" else clone
        package = shutil.copytree(package, tmp_path / "alone")
        assert b"Python code was not found" in bootstrap().stderr
        with (package / "DESCRIPTION").open("a") as file:
            file.write(f"RemoteType: {remote}\nRemoteUrl: {url}\nRemoteSha: HEAD\n")
    assert bootstrap().returncode == 0
    assert (package / "inst/copy/pyfnpca/__init__.py").read_text() == "the core"
