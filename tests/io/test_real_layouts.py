"""Files in the shapes that archives, offices and instruments give them."""

import bz2
import datetime
import gzip
import io
import lzma
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl.chart import BarChart

import pyfnpca as fn
from pyfnpca.io import cells

RNG = np.random.default_rng(0)
VALUES = (20 + np.sin(np.arange(10) / 3) * RNG.normal(5, 1, (9, 1)) + RNG.random((9, 10))).round(2)
NAMES = [f"plot {letter}" for letter in "abcdefghi"]
WIDE = pd.DataFrame(VALUES, pd.Index(NAMES, name="id"), np.arange(10) * 2)
LONG = WIDE.rename_axis(columns="t").stack().rename("y").reset_index()


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        text = text.to_csv(index=False) if isinstance(text, pd.DataFrame) else text
        (tmp_path / "curves.txt").write_text(text, encoding="utf-8")
        return fn.read_curves(tmp_path / "curves.txt", **options)

    return read


def bare(*columns, separator="\t"):
    return pd.DataFrame(np.column_stack(columns)).to_csv(sep=separator, header=False, index=False)


def chosen(error, meaning):
    """The options that an error offers for this reading."""
    [sentence] = [part for part in str(error.value).split(" Set ") if meaning in part]
    return eval(f"dict({sentence[: sentence.index(meaning)].replace(' and ', ', ')})")


@pytest.mark.parametrize(
    "labels", [np.arange(9) % 2, np.arange(1990, 1999), np.ones(9), RNG.normal(900, 9, 9)]
)
@pytest.mark.parametrize("is_last", [False, True])
def test_a_column_of_labels_beside_a_bare_matrix_is_asked_about(read, labels, is_last):
    text = bare(VALUES, labels) if is_last else bare(labels, VALUES)
    with pytest.raises(ValueError, match="unlike the other columns") as error:
        read(text)
    assert_array_equal(read(text, **chosen(error, " to leave it out")).values, VALUES)
    assert_array_equal(read(text, **chosen(error, " if it names")).values, VALUES)
    assert read(text, **chosen(error, " if it belongs")).shape == (9, 11)


def test_classes_beside_counts_and_under_counted_names(read):
    counts = np.random.default_rng(1).poisson(600 + 300 * np.sin(np.arange(12)), (60, 12))
    table = pd.DataFrame(np.column_stack([np.arange(60) % 2 + 1, counts]))
    for text in (bare(table), table.add_prefix("V")):
        with pytest.raises(ValueError, match="unlike"):
            read(text)
    assert_array_equal(read(bare(counts)).values, counts)


def test_other_tables_with_no_header(read):
    text = bare(np.linspace(400, 410, 10), VALUES.T)
    with pytest.raises(ValueError, match="unlike") as error:
        read(text)
    assert_array_equal(read(text, **chosen(error, " if it holds the times")).values, VALUES)
    for ids in (LONG.id, np.arange(9).repeat(10) + 1):
        text = LONG.assign(id=ids).to_csv(header=False, index=False)
        with pytest.raises(ValueError, match="id="):
            read(text)
        assert_array_equal(read(text, id=1, t=2, value=3).values, VALUES)


def test_a_climate_index_with_codes_and_notes(read):
    months = np.hstack([VALUES, VALUES[:, -2:]])
    months[-1, -3:] = -99.9
    rows = "".join(f" {1990 + k}  {'  '.join(map(str, row))} \n" for k, row in enumerate(months))
    text = f" 1990 1998\n{rows} -99.9\n Sea index from 1990 on\n"
    with pytest.warns(UserWarning, match="-99.9 was read as a missing"):
        data = read(text)
    assert (data.ids[-1], data.shape, np.isnan(data.values).sum()) == ("1998", (9, 12), 3)
    assert_array_equal(read(text, rows=(2, 10), na_values=[-99.9]).values, data.values)
    assert read(text, na_values=[]).values.min() == -99.9


def test_codes_in_pieces_and_nines_that_are_values(read, monkeypatch):
    monkeypatch.setattr(cells, "CELLS_A_PIECE", 30)
    coded = WIDE.copy()
    coded.iloc[0, :2], coded.iloc[-1, 0], coded.iloc[1, 5:7] = -9999, -9999, 999.9
    with pytest.warns(UserWarning, match="missing"):
        assert np.isnan(read(coded.to_csv()).values).sum() == 5
    assert read("id,0,1,2\na,99,99,80\nb,60,99,70\n").is_complete
    assert np.isnan(read("id,0,1,2\na,1,***,n.d.\n", na_values="n.d.").values[0, 1:]).all()


def test_rows_with_or_without_their_header(read):
    text = f"Title\n{WIDE.to_csv()}Total{',1' * 10}\n"
    for rows in ((2, 11), (3, 11)):
        data = read(text, rows=rows)
        assert (data.ids.tolist(), data.t[-1]) == (NAMES, 18)
    assert read(text, rows=(5, 6)).ids.tolist() == NAMES[2:4]
    with pytest.raises(ValueError, match="Row 10 has 3 cell"):
        read(WIDE[:8].to_csv() + "plot i,1.5,2.5")


@pytest.mark.parametrize(
    ("labels", "times"),
    [
        ("108,109,110+", [108, 109, 110]),
        ("<1,1-4,85 and over", [0, 1, 85]),
        ("3 Mo,1 Yr,10 Yr", [0.25, 1, 10]),
        ("6M,1Y,2Y", [0.5, 1, 2]),
        ("15 min,1 h,2 h", [0.25, 1, 2]),
        ("day 1,day 7,week 2", [1 / 7, 1, 2]),
        ("1990 [YR1990],1991 [YR1991],1995 [YR1995]", [1990, 1991, 1995]),
        ("2018-19,2019-20,2020-21", [2018, 2019, 2020]),
        ("1970Q1,1970Q2,1970Q3", [0, 90, 181]),
        ("900 nm,902 nm,910 nm", [900, 902, 910]),
        ("08:30,09:00,12:15", [8.5, 9, 12.25]),
    ],
)
@pytest.mark.filterwarnings("ignore::pyfnpca.DataWarning")
def test_a_file_and_a_frame_have_the_same_times(read, labels, times):
    text = f"date,{labels}\n2024-01-05,1,2,3\n2024-01-08,2,3,5\n"
    assert_allclose(read(text).t, times)
    assert_allclose(fn.FPCA(1).fit(pd.read_csv(io.StringIO(text), index_col=0)).t_, times)


def test_terms_that_could_be_curves_are_asked_about(read):
    text = "date,R1,R2,R5,R30\n2024-01-05,1,2,3,4\n2024-01-08,2,3,5,6\n"
    with pytest.raises(ValueError, match=r"layout='wide'.*layout='columns'"):
        read(text)
    assert read(text, layout="wide", times=[1, 2, 5, 29]).t[-1] == 29


def test_a_panel_needs_no_usual_name_for_its_ids(read):
    panel = LONG.rename(columns={"id": "Entity", "t": "Year", "y": "Share"})
    panel.insert(1, "Code", panel.Entity.str[-1].mask(panel.Entity == "plot a"))
    for table in (
        panel,
        panel.assign(area=panel.index // 10),
        panel.sort_values("Year", kind="stable"),
    ):
        data = read(table)
        assert data.ids.tolist() == NAMES
        assert_array_equal(data.values, VALUES)


def test_an_axis_needs_no_usual_name(read):
    table = WIDE.T.set_axis(np.arange(10) * 20 + 300).rename_axis("band").reset_index()
    assert_array_equal(read(table).values, VALUES)
    table.insert(1, "T° 600", 37 + np.arange(10) % 2 / 10)
    with pytest.raises(ValueError, match="T° 600") as error:
        read(table)
    assert_array_equal(read(table, **chosen(error, " to leave")).values, VALUES)


def test_units_under_the_header_and_ids_on_first_rows_only(read):
    header, *rows = LONG.assign(id=LONG.id.mask(LONG.t > 0)).to_csv(index=False).splitlines(True)
    data = read("".join([header, ",(days),mg/dL\n", *rows]))
    assert data.ids.tolist() == NAMES
    assert_array_equal(data.values, VALUES)


def test_ids_in_another_case_or_width(read):
    table = LONG.copy()
    table.loc[3, "id"] = "\uff50lot  a"
    assert read(table).ids.tolist() == NAMES
    table.loc[0, "id"] = "PLOT A"
    with pytest.raises(ValueError, match="'PLOT A' and 'plot a' differ only in case"):
        read(table)
    assert read(table, match_case=False).ids.tolist() == NAMES
    assert len(read(table, match_case=True)) == 10
    assert len(read(LONG.replace("plot b", "Plot A"))) == 9


def test_serial_dates_and_a_date_with_a_time_of_day(read):
    data = read(LONG.assign(t=LONG.t + 45292).rename(columns={"t": "Date"}))
    assert repr(data).endswith("[2024-01-01, 2024-01-19]>")
    text = "id,date,time,y\na,1970-01-02,06:00,1\na,1970-01-03,12:00,2\n"
    assert read(text, t=["date", "time"]).t.tolist() == [1.25, 2.5]


def test_stacked_variables(read):
    table = pd.concat([LONG.assign(test="a"), LONG.assign(test="b", t=LONG.t + 1, y=LONG.y * 9)])
    with pytest.raises(ValueError, match="variable='test'"):
        read(table)
    data = read(table, variable="test")
    assert_allclose(data.values[:, 1::2, 1], 9 * VALUES)
    named = table.rename(columns={"test": "variable"})
    assert read(named, value=["b", "a"]).variables == ("b", "a")
    assert_array_equal(read(named, value="a").values, VALUES)


def test_repeated_curves_in_both_layouts(read):
    wide = pd.concat([WIDE.reset_index().assign(visit=k) for k in (1, 2)], ignore_index=True)
    wide.iloc[9:, 1:11] += 1
    long = wide.melt(["id", "visit"], var_name="t", value_name="y")
    with pytest.raises(ValueError, match="repeat='visit'"):
        read(long)
    for table in (wide, long):
        data = read(table, repeat="visit")
        assert (data.ids[9], data.subjects[9], data.visits[9]) == ("plot a/2", "plot a", "2")
        assert_allclose(data.values[9:], VALUES + 1)
    many = pd.concat([WIDE, WIDE.rename(index=str.upper).add_suffix("2", axis=0)] * 2)
    assert len(set(read(many.to_csv()).subjects)) == 18


def test_a_series_is_cut_by_its_own_clock(read):
    times = pd.date_range("2023-10-28", "2023-10-31", freq="h", tz="Europe/London")[:-1]
    table = pd.DataFrame({"timestamp": times, "load": times.hour + 100 * times.day})
    with pytest.raises(ValueError, match="period="):
        read(table)
    data = read(table, period="1D")
    assert data.ids.tolist() == ["2023-10-28", "2023-10-29", "2023-10-30"]
    assert_array_equal(data.values, np.add.outer([2800, 2900, 3000], np.arange(24)))
    both = read(table.assign(other=1), period="1D", layout="columns")
    assert both.subjects.tolist() == 3 * ["load"] + 3 * ["other"]


def test_compressed_files_and_standard_input(tmp_path, monkeypatch):
    content = WIDE.to_csv().encode()
    for suffix, module in (("gz", gzip), ("bz2", bz2), ("xz", lzma)):
        (tmp_path / f"a.csv.{suffix}").write_bytes(module.compress(content))
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.writestr("folder/a.csv", content)
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
    for path in (*tmp_path.iterdir(), "-"):
        assert_array_equal(fn.read_curves(path).values, VALUES)
    (tmp_path / "cut.gz").write_bytes(gzip.compress(content)[:-20])
    with pytest.raises(ValueError, match="cannot be unpacked"):
        fn.read_curves(tmp_path / "cut.gz")


def test_a_workbook_is_read_as_it_is_seen(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "book.xlsx"
    for row in (["id", 1, 2], ["x", 1, 2], ["y", 3, 4]):
        book.active.append(row)
    book.active.sheet_state = "hidden"
    book.create_chartsheet("chart").add_chart(BarChart())
    sheet = book.create_sheet("plate")
    sheet.append(["Time", "A1", "A2"])
    for hours in (0, 12, 24, 50):
        sheet.append([datetime.timedelta(hours=hours), 1.5, hours])
    sheet["B3"], sheet["B3"].number_format, book.active = None, "0.0", 2
    book.save(path)
    data = fn.read_curves(path)
    assert (data.t.tolist(), np.isnan(data.values).sum()) == ([0, 12, 24, 50], 1)
    with pytest.raises(ValueError, match="no sheet 'chart' of cells"):
        fn.read_curves(path, sheet="chart")
    sheet["C4"] = "=B2*2"
    book.save(path)
    with pytest.raises(ValueError, match="Row 4, column 'A2' is a formula with no saved value"):
        fn.read_curves(path)


def test_parquet_keeps_an_evenly_spaced_index(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "CELLS_A_PIECE", 30)
    WIDE.set_axis(pd.RangeIndex(101, 110)).rename(columns=str).to_parquet(tmp_path / "a.parquet")
    assert fn.read_curves(tmp_path / "a.parquet").ids.tolist() == list(map(str, range(101, 110)))


def test_closing_rows_are_notes_only_if_they_could_not_be_data(read):
    text = LONG.to_csv(index=False)
    for same in (
        text.replace("\n", ",\n"),
        text + "\nMeasured in May,,\n",
        text + "The lab, Oslo\n\n",
    ):
        assert_array_equal(read(same).values, VALUES)
    for cut in ("plot j,0", "plot j"):
        with pytest.raises(ValueError, match="Row 92 has"):
            read(text + cut)


@pytest.mark.parametrize("separator", " ,")
def test_the_header_that_numpy_writes(tmp_path, separator):
    header = separator.join(map(str, WIDE.columns))
    np.savetxt(tmp_path / "a.txt", VALUES, delimiter=separator, header=header)
    data = fn.read_curves(tmp_path / "a.txt")
    assert_array_equal(data.t, WIDE.columns)
    assert_array_equal(data.values, VALUES)


@pytest.mark.parametrize("axis", [np.linspace(300, 700, 200).round(2), np.arange(400, 600)])
def test_one_spectrum_is_one_curve(read, axis):
    values = RNG.normal(10, 0.1, 200).round(2)
    data = read(bare(axis, values, separator=","))
    assert_array_equal(data.values, [values])
    assert_array_equal(data.t, axis)


def test_a_folder_of_parquet_files(tmp_path):
    table = WIDE.rename(columns=str)
    for k in range(9):
        table[k : k + 1].to_parquet(tmp_path / f"part.{k + 5}.parquet")
    (tmp_path / "_SUCCESS").touch()
    data = fn.read_curves(tmp_path)
    assert data.ids.tolist() == NAMES
    assert_array_equal(data.values, VALUES)
    with pytest.raises(FileNotFoundError):
        fn.read_curves(tmp_path / "absent.parquet")
    LONG.to_parquet(tmp_path / "by id", partition_cols=["id"])
    assert_array_equal(fn.read_curves(tmp_path / "by id").values, VALUES)
