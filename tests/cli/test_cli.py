import io
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn
from pyfnpca.cli import commands, main
from pyfnpca.io import cells

pytestmark = pytest.mark.filterwarnings("ignore::pyfnpca.UnidentifiedWarning")

DATA = fn.simulate_case(3, 60, n_points=21).observations
IDS = ["007", "Montréal", "=1+1", *(f"s{row}" for row in range(57))]
WIDE = pd.DataFrame(DATA.values, pd.Index(IDS, name="id"), DATA.t)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    WIDE.to_csv("curves.csv")
    return tmp_path


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(fn, "write_report", lambda *arguments, **options: "")


def run(command):
    return main(command.split())


def read(source):
    return pd.read_csv(source, index_col="id", dtype={"id": str}, float_precision="round_trip")


def test_fit_then_transform(folder, capsys):
    assert run("fit curves.csv -o out/first --quick") == 0
    summary = capsys.readouterr().out
    assert "FPCA(2)" in summary.split()
    assert "NonlinearFPCA(2)" in summary.split()
    assert sorted(path.name for path in (folder / "out/first").iterdir()) == sorted(
        commands.RESULTS
    )
    model, scores = fn.load("out/first/model.npz"), read("out/first/scores.csv")
    assert scores.index[:3].tolist() == ["007", "Montréal", "'=1+1"]
    assert_allclose(scores, model.scores_, rtol=0)
    curves = fn.read_curves("out/first/reconstructions.csv")
    assert_allclose(curves.values, model.inverse_transform(scores, curves.t), atol=1e-10)
    assert run("transform out/first/model.npz curves.csv") == 0
    assert_allclose(read(io.StringIO(capsys.readouterr().out)), scores, atol=1e-4)


@pytest.mark.usefixtures("no_report")
def test_a_long_table_of_two_dated_variables(capsys):
    long = WIDE.set_axis(pd.date_range("2024", periods=21, name="date"), axis=1).stack()
    pd.DataFrame({"a": long, "b": 1000 * long**2}).to_csv("long.csv")
    assert run("fit long.csv --method linear") == 1
    assert "--value 'a' --value 'b' if each is a variable" in capsys.readouterr().err
    assert run("fit long.csv --method linear --value b --value a --scale") == 0
    model, curves = fn.load("results/model.npz"), read("results/reconstructions.csv")
    assert curves.columns[:2].tolist() == ["variable", "2024-01-01"]
    assert_allclose(
        curves[curves.pop("variable") == "a"], model.inverse_transform(model.scores_)[..., 1]
    )
    assert run("transform results/model.npz long.csv -o new.csv") == 0
    assert_allclose(read("new.csv"), read("results/scores.csv"), atol=1e-10)


def test_a_header_with_no_times_stands_for_the_models():
    model = fn.FPCA(t=np.arange(21) ** 2).fit(DATA.values)
    model.save("model.npz")
    WIDE.set_axis(list("abcdefghijklmnopqrsuv"), axis=1).to_csv("new.csv")
    assert run("transform model.npz new.csv -o scores.csv") == 0
    assert_allclose(read("scores.csv"), model.scores_, atol=1e-10)


@pytest.mark.parametrize("offset", [0, 1e8])
@pytest.mark.parametrize("name", ["large.csv", "large.parquet"])
def test_a_file_read_in_pieces_gives_the_result_in_memory(monkeypatch, name, offset):
    frame = (WIDE + offset).rename(columns=str)
    (frame.to_csv if name.endswith("csv") else frame.to_parquet)(name)
    expected = fn.FPCA(basis=fn.BSplineBasis((0, 1), 9), lam=1e-4).fit(frame)
    monkeypatch.setattr(cells, "CELLS_A_PIECE", 50)
    monkeypatch.setattr(commands, "VALUES_A_WRITE", 100)
    assert run(f"fit {name} --method linear --n-basis 9 --lam 1e-4 --quick") == 0
    tolerance = {"rtol": 0, "atol": 1e-10 + 50 * np.spacing(offset)}
    assert_allclose(read("results/scores.csv"), expected.scores_, **tolerance)
    assert_allclose(read("results/reconstructions.csv"), expected.reconstruct(frame), **tolerance)


@pytest.mark.usefixtures("no_report")
def test_results_are_replaced_only_when_asked_and_never_an_input(capsys):
    assert run("fit curves.csv --method linear -k 1") == 0
    assert run("fit curves.csv --method linear") == 1
    assert "--force" in capsys.readouterr().err
    assert read("results/scores.csv").shape == (60, 1)
    assert run("fit curves.csv --method linear --force") == 0
    assert read("results/scores.csv").shape == (60, 2)
    assert run("transform results/model.npz curves.csv -o curves.csv --force") == 1
    assert read("curves.csv").shape == WIDE.shape


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit absent.csv", "absent.csv: No such file"),
        ("fit curves.csv --method linear -k 50 -o a/b", "-k 50 exceeds the rank"),
        ("transform n_components=1.csv curves.csv", "error: n_components=1.csv: No such"),
        ("fit curves.csv --id n_components", "'n_components'"),
        ("fit curves.csv --lam 1", "--lam does not apply"),
        ("fit curves.csv --id mouse", "Set --id to one of"),
        ("fit curves.csv --encoding nonsense", "Set --encoding"),
        ("fit curves.csv --method linear -o curves.csv", "curves.csv: File exists"),
        ("transform curves.csv curves.csv", "not a pyfnpca model"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_nothing(folder, capsys, command, message):
    assert run(command + " -q") == 1
    output = capsys.readouterr()
    assert (output.out, output.err.count("\n")) == ("", 1)
    assert message in output.err
    assert [path.name for path in folder.iterdir()] == ["curves.csv"]


@pytest.mark.parametrize(
    ("command", "code"), [("--help", 0), ("fit --help", 0), ("", 2), ("fit curves.csv -k 0", 2)]
)
def test_usage(command, code):
    with pytest.raises(SystemExit) as stop:
        run(command)
    assert stop.value.code == code


def test_compare_prints_the_table_and_the_recommendation(capsys):
    assert run("compare curves.csv -k 1 --cv 2") == 0
    table = fn.compare(fn.read_curves("curves.csv"), [1], cv=2)
    output = capsys.readouterr().out
    assert table.attrs["recommendation"] in output
    assert all(f"{error:.4g}" in output for error in table["rmse"])


def test_version_from_a_new_process():
    command = [sys.executable, "-m", "pyfnpca", "--version"]
    assert subprocess.check_output(command, text=True) == f"pyfnpca {fn.__version__}\n"


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize("values", ["--value z", "--value z --value y"])
def test_transform_reads_the_variables_that_were_fitted(values):
    long = WIDE.rename_axis(columns="t").stack()
    pd.DataFrame({"y": long, "z": 5 - long**2}).to_csv("long.csv")
    assert run(f"fit long.csv --method linear {values}") == 0
    for file in ("long.csv", "results/reconstructions.csv"):
        assert run(f"transform results/model.npz {file} -f -o new.csv") == 0
        assert_allclose(read("new.csv"), read("results/scores.csv"), atol=0.01)


def test_compare_takes_the_basis_and_the_scaling_of_fit(monkeypatch):
    given, table = {}, pd.DataFrame()
    table.attrs["recommendation"] = ""
    monkeypatch.setattr(fn, "compare", lambda *arguments, **options: given.update(options) or table)
    assert run("compare curves.csv --n-basis 7 --scale") == 0
    assert (given["basis"], given["variable_weights"]) == (fn.BSplineBasis((0, 1), 7), "variance")


@pytest.mark.usefixtures("no_report")
def test_fit_says_what_it_read_from_standard_input(monkeypatch, capsys):
    table = WIDE.assign(note="fine").to_csv().encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(table)))
    assert run("fit - --method linear -k 0.9 --basis fourier --n-basis 7") == 0
    told = capsys.readouterr().err
    assert "Read 60 curves at 21 times, from 0 to 1." in told
    assert "Covariates: 'note'" in told
    model = fn.load("results/model.npz")
    assert (model.n_components, model.basis) == (0.9, fn.FourierBasis((0, 1), 7, period=1.05))


@pytest.mark.usefixtures("no_report")
def test_a_derivative():
    assert run("fit curves.csv --method linear --deriv 1 --no-screen") == 0
    expected = fn.FPCA(2, deriv=1, screen=False).fit(WIDE)
    assert_allclose(read("results/scores.csv"), expected.scores_)


@pytest.mark.usefixtures("no_report")
def test_curves_that_end_early_or_are_empty(folder):
    gappy = WIDE.copy()
    gappy.iloc[0, 11:] = gappy.iloc[1] = np.nan
    gappy.to_csv("gappy.csv")
    assert run("fit gappy.csv --method linear") == 0
    assert "Montréal,,\n" in (folder / "results/scores.csv").read_text("utf-8")
    assert_allclose(read("results/spans.csv")[:3], [[0, 0.5], [np.nan, np.nan], [0, 1]])
    assert run("fit curves.csv --method linear --force") == 0
    assert not (folder / "results/spans.csv").exists()


@pytest.mark.usefixtures("no_report")
def test_a_console_that_cannot_print_the_folders_name(monkeypatch):
    console = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", console)
    assert run("fit curves.csv --method linear -o résultats") == 0
    assert rb"r\xe9sultats" in console.buffer.getvalue()


def test_ctrl_c_during_the_imports(folder):
    (folder / "sklearn.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)")
    command = [sys.executable, "-m", "pyfnpca", "fit", "curves.csv"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr.count("\n")) == (130, 1)


def test_a_share_for_the_nonlinear_method_and_a_column_of_groups(monkeypatch, capsys):
    given = {}
    monkeypatch.setattr(fn, "write_report", lambda *arguments, **options: given.update(options))
    long = WIDE.rename_axis(columns="t").stack().rename("y").reset_index()
    long.assign(arm=long.index // 21 % 2).sort_values("t", kind="stable").to_csv("long.csv")
    assert run("fit long.csv -k 0.5 --group arm") == 0
    assert fn.load("results/model.npz").n_components_ == fn.FPCA(0.5).fit(WIDE).n_components_
    assert given["groups"] == ["0", "1"] * 30
    assert run("fit long.csv --group 1 --force") == 1
    assert "For --group, give each curve one label" in capsys.readouterr().err
