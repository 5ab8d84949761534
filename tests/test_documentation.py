"""The code in the README and the manual runs as written, one page at a time."""

import re
import runpy
import shlex
import subprocess
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from pyfnpca.cli import main
from tests.r_session import r  # noqa: F401

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


PAGES = [page for page in [README, *sorted(ROOT.glob("docs/**/*.md"))] if blocks(page, "python")]


@pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_python_blocks_run(page, tmp_path, monkeypatch, request):
    code = "\n".join(blocks(page, "python"))
    if "r_bridge" in code:
        request.getfixturevalue("r")
    monkeypatch.chdir(tmp_path)
    Path("page.py").write_text(code)
    names = runpy.run_path("page.py")
    plt.close("all")
    assert "fn" in names
    if "baseline" in names and page.parent.name == "gallery":
        assert names["error"] < names["baseline"] / 2


def test_the_readmes_command_writes_a_report(tmp_path, monkeypatch):
    (command,) = re.findall(r"^pyfnpca (fit [^#\n]*)", README.read_text(), re.MULTILINE)
    monkeypatch.chdir(tmp_path)
    assert not main(shlex.split(command))
    assert Path("results/report.html").exists()


@pytest.mark.usefixtures("r")
def test_the_readmes_r_block_runs(tmp_path):
    (code,) = blocks(README, "r")
    install, *analysis = code.splitlines()
    assert "install_local" in install
    script = [f'pkgload::load_all("{ROOT.as_posix()}/r_bridge/fnpca", quiet = TRUE)', *analysis]
    (tmp_path / "readme.R").write_text("\n".join(script))
    result = subprocess.run(["Rscript", "readme.R"], cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
