"""Whose each curve is, and what else a table says of it."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pandas.testing import assert_frame_equal

import pyfnpca as fn
from pyfnpca.cli import main
from pyfnpca.io import cells

T = np.linspace(0, 1, 20)


def trials(n_mice=7, n_trials=12):
    """A trial's number is missing after the second cue, as are most in a real such file."""
    rng, mouse = np.random.default_rng(0), np.repeat(np.arange(n_mice), n_trials)
    values = rng.normal(size=(n_mice, 1))[mouse] + rng.normal(size=(len(mouse), 1)) * np.sin(3 * T)
    values += 0.05 * rng.normal(size=values.shape)
    trial = np.tile(np.arange(1.0, n_trials + 1), n_mice)
    table = pd.DataFrame({"id": mouse + 1, "session": 1, "trial": trial, "cs": (trial > 4) * 1})
    table["trial"] = table.trial.mask(table.cs == 1).astype("Int64")
    return table.join(pd.DataFrame(values.round(4), columns=[f"Y.{k + 1}" for k in range(20)]))


@pytest.fixture
def read(tmp_path):
    def read(table, **options):
        table.to_csv(tmp_path / "curves.csv", index=False)
        return fn.read_curves(tmp_path / "curves.csv", **options)

    return read


@pytest.mark.parametrize("n_mice", [1, 2, 7])
@pytest.mark.parametrize("repeat", [None, ["session", "trial"]])
def test_rows_with_one_id_are_one_subject(read, n_mice, repeat):
    data = read(table := trials(n_mice), repeat=repeat)
    assert_array_equal(data.subjects, table.id.astype(str))
    assert data.ids[[0, 3, 4, 11]].tolist() == ["1/1/1", "1/1/4", "1/1/NA#1", "1/1/NA#8"]
    assert_array_equal(data["1/1/NA#2"].values, table.iloc[[5], 4:])
    assert len(data["1"]) == 12
    assert (data.visits is None) == (repeat is None)
    assert_frame_equal(
        data.covariates, table.iloc[:, 1:4].astype({"trial": float}).set_axis(data.labels.index)
    )


@given(ids=st.lists(st.sampled_from("abcdefgh"), min_size=3, max_size=30))
def test_the_size_of_the_pieces_changes_no_subject(tmp_path_factory, ids):
    path = tmp_path_factory.mktemp("table") / "curves.csv"
    path.write_text("id,dose,0,1\n" + "".join(f"{id},{k},{k},1.5\n" for k, id in enumerate(ids)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cells, "CELLS_A_PIECE", 8)
        data = fn.read_curves(path)
    assert (data.ids if data.subjects is None else data.subjects).tolist() == ids
    assert [data[id].values.tolist() for id in data.ids] == [[[k, 1.5]] for k in range(len(ids))]
    assert data.covariates.dose.tolist() == list(range(len(ids)))


def test_labels_in_merged_cells_fill_their_rows_and_missing_ones_do_not(read):
    table = trials(1, 4).assign(session=[1, None, 2, None], trial=[1, 2, 1, 2])
    data = read(table.astype({"session": "Int64"}), repeat=["trial", "session"])
    assert data.ids.tolist() == ["1/1/1", "1/2/1", "1/1/2", "1/2/2"]
    assert read(trials(), repeat=["trial", "session"]).ids[4] == "1/NA/1#1"


def test_a_long_table_with_missing_repeats(read):
    table = trials(2, 5)
    long = table.melt(["id", "session", "trial", "cs"], var_name="t", value_name="y")
    long = long.sort_values(["id", "trial"], kind="stable")
    for data in (
        read(long, repeat=["session", "trial"]),
        fn.Observations.from_long(long, repeat=["session", "trial"]),
    ):
        assert data.ids[3:6].tolist() == ["1/1/4", "1/1/NA", "2/1/1"]
        assert_array_equal(data.values, table.iloc[:, 4:])
        assert data.covariates.cs.tolist() == table.cs.tolist()


def test_covariates_keep_their_kind(tmp_path):
    text = "id;zip;dose;drug;0;1\na;007;0,5;none;1;2\nb;120;NA;aspirin;2;4\nc;120;2;;3;5\n"
    (tmp_path / "a.csv").write_text(text)
    table = fn.read_curves(tmp_path / "a.csv").covariates
    assert table.zip.tolist() == ["007", "120", "120"]
    assert_array_equal(table.dose, [0.5, np.nan, 2])
    assert table.drug.fillna("?").tolist() == ["none", "aspirin", "?"]


def test_a_column_that_changes_along_a_curve_is_no_covariate(read):
    table = pd.DataFrame({"id": list("aabb"), "t": [0, 1] * 2, "y": [1, 2, 4, 3]})
    with pytest.warns(UserWarning, match="left out: 'pulse'"):
        data = read(table.assign(age=[30, None, 41, 41], pulse=[60, 70, 65, 80]))
    assert data.covariates.to_dict() == {"age": {"a": 30, "b": 41}}


def test_the_command_counts_subjects_and_names_trials(tmp_path, capsys):
    table = trials()
    table.iloc[17, 4:] += 8 * np.cos(9 * T)
    table.to_csv(path := tmp_path / "trials.csv", index=False)
    assert main(["fit", str(path), "--method=linear", "--group=cs", "-o", str(tmp_path)]) == 0
    assert "84 curves of 7 subjects" in capsys.readouterr().err
    assert "2/1/NA#2" in (tmp_path / "report.html").read_text(encoding="utf-8")
    assert pd.read_csv(tmp_path / "scores.csv").id.is_unique


def test_a_column_of_subjects_beside_the_curves_own_ids(read):
    table = trials().rename(columns={"id": "Subject"}).reset_index(names="id")
    data = read(table)
    assert_array_equal(data.subjects, table.Subject.astype(str))
    assert_array_equal(fn.Observations.from_long(data.to_frame()).subjects, data.subjects)


def test_a_frame_whose_id_recurs_has_subjects():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(12, 20)).cumsum(1), columns=T)
    mice = np.repeat(list("abcd"), 3)
    assert_array_equal(fn.FPCA(1).fit(frame.assign(id=mice)).sample_.subjects, mice)
    assert fn.FPCA(1).fit(pd.concat([frame, frame + 1])).sample_.subjects is None
