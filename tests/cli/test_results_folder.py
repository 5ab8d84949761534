"""`fit` touches nothing outside its folder, and never throws a finished fit away."""

import errno
import os
import shutil
import threading
from pathlib import Path

import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn
from pyfnpca.cli import commands, main
from pyfnpca.core import files

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")

DATA = fn.simulate_case(3, 30, n_points=21).observations
OUT, ALL = Path("out"), sorted(commands.RESULTS)
BEFORE_THE_REPORT = ["model.npz", "reconstructions.csv", "scores.csv"]


@pytest.fixture(autouse=True)
def during_report(tmp_path, monkeypatch):
    """A list of things to do, one in place of each report that is drawn."""
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(DATA.values, columns=DATA.t).to_csv("curves.csv", index_label="id")
    actions = []
    monkeypatch.setattr(fn, "write_report", lambda *_, **__: actions and actions.pop()())
    return actions


@pytest.fixture
def earlier():
    assert fit("-k 1") == 0
    return contents()


@pytest.fixture
def no_fit(monkeypatch):
    monkeypatch.setattr(fn.FPCA, "fit", lambda *_: pytest.fail("The fit was begun."))


def fit(options=""):
    return main(f"fit curves.csv --method linear -q -o {OUT} {options}".split())


def names(folder=OUT):
    return sorted(path.name for path in folder.iterdir())


def contents():
    return {path.name: path.read_bytes() for path in OUT.iterdir() if path.is_file()}


def raising(error):
    def fail(*arguments):
        raise error

    return fail


def assert_kept(message, expected):
    [folder] = OUT.glob("unfinished-*")
    assert names(folder) == expected
    assert message.endswith(f"Kept {', '.join(expected)} in {folder}.\n")
    assert message.count("\n") == 1
    assert_allclose(fn.load(folder / "model.npz").scores_, fn.FPCA().fit(DATA).scores_, atol=1e-9)


@pytest.mark.parametrize("link", [Path.symlink_to, Path.hardlink_to])
@pytest.mark.parametrize("name", [*ALL, commands.SPANS])
def test_a_link_is_replaced_and_its_target_left_alone(name, link):
    OUT.mkdir()
    (other := Path("other").resolve()).write_text("mine")
    link(OUT / name, other)
    assert fit("--force") == 0
    assert other.read_text() == "mine"
    assert names() == ALL
    assert not any(path.is_symlink() for path in OUT.iterdir())


def test_a_link_to_a_folder_or_to_nothing_needs_force_and_is_not_followed(tmp_path):
    OUT.mkdir()
    (OUT / "scores.csv").symlink_to(tmp_path / "absent")
    assert fit() == 1
    Path("other").mkdir()
    Path("other/file").write_text("mine")
    (OUT / "spans.csv").symlink_to(tmp_path / "other")
    assert fit("--force") == 0
    assert (names(), names(tmp_path)) == (ALL, ["curves.csv", "other", "out"])
    assert Path("other/file").read_text() == "mine"


def test_the_folder_itself_may_be_a_link(tmp_path):
    Path("real").mkdir()
    OUT.symlink_to(tmp_path / "real")
    assert fit() == 0
    assert names(Path("real")) == ALL


def test_a_tilde_means_the_home_folder_also_to_the_check_for_earlier_results(tmp_path, monkeypatch):
    for variable in "HOME", "USERPROFILE":
        monkeypatch.setenv(variable, str(tmp_path))
    assert (fit("-o ~/out"), fit("-o ~/out")) == (0, 1)
    assert main(["transform", "out/model.npz", "curves.csv", "-o", "~/out/scores.csv"]) == 1
    assert names(tmp_path) == ["curves.csv", "out"]


@pytest.mark.usefixtures("earlier")
def test_a_private_result_stays_private():
    (OUT / "model.npz").chmod(0o600)
    assert fit("--force") == 0
    assert (OUT / "model.npz").stat().st_mode & 0o777 == 0o600


@pytest.mark.usefixtures("no_fit")
def test_a_folder_in_the_place_of_a_result_is_refused_before_the_fit(capsys):
    (OUT / "spans.csv/mine").mkdir(parents=True)
    assert fit("--force") == 1
    assert "spans.csv: It is a folder" in capsys.readouterr().err
    assert (names(), names(OUT / "spans.csv")) == (["spans.csv"], ["mine"])


def test_a_lock_that_a_killed_run_left_is_cleared(monkeypatch):
    monkeypatch.setattr(files, "LOCK_SECONDS", 0.1)
    (OUT / ".writing").mkdir(parents=True)
    assert fit() == 0
    assert names() == ALL


def test_a_run_that_holds_the_lock_is_waited_for(during_report, monkeypatch, capsys):
    def finish():
        (OUT / "scores.csv").write_text("theirs")
        (OUT / ".writing").rmdir()

    monkeypatch.setattr(files, "LOCK_SECONDS", 60)
    (OUT / ".writing").mkdir(parents=True)
    during_report.append(threading.Timer(0.3, finish).start)
    assert fit() == 1
    assert contents() == {"scores.csv": b"theirs"}
    assert_kept(capsys.readouterr().err, ALL)


@pytest.mark.parametrize("force", ["", "--force"])
def test_of_two_runs_the_first_to_finish_gets_the_folder(during_report, capsys, force):
    during_report.append(lambda: fit("-k 1"))
    assert fit(force) == 1
    assert (sorted(contents()), fn.load(OUT / "model.npz").n_components_) == (ALL, 1)
    message = capsys.readouterr().err
    assert "out: Another run" in message
    assert_kept(message, ALL)


@pytest.mark.parametrize(
    ("error", "code"), [(ValueError("No."), 1), (MemoryError(), 1), (KeyboardInterrupt(), 130)]
)
def test_a_report_that_fails_or_is_interrupted(earlier, during_report, capsys, error, code):
    during_report.append(raising(error))
    assert fit("--force") == code
    assert contents() == earlier
    assert_kept(capsys.readouterr().err, BEFORE_THE_REPORT)


def test_an_unforeseen_error_names_the_kept_files_too(during_report):
    during_report.append(raising(ZeroDivisionError()))
    with pytest.raises(ZeroDivisionError) as caught:
        fit()
    assert_kept(caught.value.__notes__[0] + "\n", BEFORE_THE_REPORT)


def test_a_full_disk_keeps_the_model_and_no_half_file(earlier, monkeypatch, capsys):
    monkeypatch.setattr(commands, "write_rows", raising(OSError(errno.ENOSPC, "No space left")))
    assert fit("--force") == 1
    assert contents() == earlier
    message = capsys.readouterr().err
    assert "scores.csv: No space left." in message
    assert_kept(message, ["model.npz"])


@pytest.mark.parametrize("step", range(2 * len(ALL)))
@pytest.mark.parametrize("is_interrupt", [False, True])
def test_a_failure_at_any_rename_undoes_the_others(
    earlier, monkeypatch, capsys, step, is_interrupt
):
    replace, steps = Path.replace, iter(range(100))

    def faulty(source, target):
        if OUT not in (source.parent, target.parent) or next(steps) != step:
            return replace(source, target)
        if not is_interrupt:
            raise PermissionError(errno.EACCES, "Permission denied", os.fspath(source))
        replace(source, target)
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "replace", faulty)
    assert fit("--force") == (130 if is_interrupt else 1)
    assert contents() == earlier
    message = capsys.readouterr().err
    assert is_interrupt or f"{OUT / commands.RESULTS[step // 2]}: Permission denied. If" in message
    assert_kept(message, ALL)


@pytest.mark.usefixtures("earlier")
def test_a_folder_that_is_deleted_during_the_fit_is_made_again(monkeypatch):
    plain_fit = fn.FPCA.fit
    monkeypatch.setattr(fn.FPCA, "fit", lambda *given: shutil.rmtree(OUT) or plain_fit(*given))
    assert fit("--force") == 0
    assert names() == ALL


def test_an_interrupt_before_the_fit_ends_leaves_nothing(earlier, monkeypatch, capsys):
    monkeypatch.setattr(fn.FPCA, "fit", raising(KeyboardInterrupt()))
    assert fit("--force") == 130
    assert "No results were written" in capsys.readouterr().err
    assert (names(), contents()) == (ALL, earlier)
