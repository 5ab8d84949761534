import csv
import datetime
import io
import os
import re
import tempfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import pyfnpca as fn
from pyfnpca.io import cells
from pyfnpca.io.options import Options
from pyfnpca.io.reader import Reader

WIDE = "id,-1,0.5,2\nMontréal,1.25,2.5,1200.5\n007,-2.5,,3.5\nNA,3,4,5.5\n"
LONG = (
    "id,t,y\nMontréal,-1,1.25\nMontréal,0.5,2.5\nMontréal,2,1200.5\n007,-1,-2.5\n007,2,3.5\n"
    "NA,-1,3\nNA,0.5,4\nNA,2,5.5\n"
)
COLUMNS = "time,Montréal,007,NA\n-1,1.25,-2.5,3\n0.5,2.5,,4\n2,1200.5,3.5,5.5\n"
IDS, TIMES = ["Montréal", "007", "NA"], [-1, 0.5, 2]
VALUES = [[1.25, 2.5, 1200.5], [-2.5, np.nan, 3.5], [3, 4, 5.5]]


@pytest.fixture
def read(tmp_path):
    def read(text, saved_as="utf-8", **options):
        path = tmp_path / "curves.csv"
        path.write_bytes(text.encode(saved_as))
        return fn.read_curves(path, **options)

    return read


def assert_sample(data, ids=IDS):
    assert data.ids.tolist() == ids
    assert_array_equal(data.t, TIMES)
    assert_array_equal(data.values, VALUES)


def european(text):
    return text.replace(",", ";").replace(".", ",")


def quoted(text):
    out = io.StringIO()
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(csv.reader(io.StringIO(text)))
    return out.getvalue()


SPELLINGS = {
    "clean": lambda text: text,
    "tabs": lambda text: text.replace(",", "\t"),
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": european,
    "thousands points": lambda text: european(text).replace("1200", "1.200"),
    "thousands spaces": lambda text: european(text).replace("1200", "1\u00a0200"),
    "thousands commas": lambda text: text.replace("1200.5", '"1,200.5"'),
    "quoted": quoted,
    "spaces after commas": lambda text: text.replace(",", ", "),
    "windows line ends": lambda text: text.replace("\n", "\r\n"),
    "old mac line ends": lambda text: text.replace("\n", "\r"),
    "title": lambda text: "Growth, by station\n\n" + text,
    "title with commas": lambda text: "Growth, 2024\n\n" + text,
    "source": lambda text: text + "\nSource: the lab,,\n",
    "padded title": lambda text: european("Study 12,,,\n,,,\n" + text),
    "export details": lambda text: "Exported,2024-01-05\nBy,lab 3\n" + text,
    "excel's separator line": lambda text: "sep=;\n" + european(text),
    "empty rows": lambda text: text.replace("\n", "\n\n,,\n"),
    "trailing separators": lambda text: text.replace("\n", ",\n"),
    "NA": lambda text: text.replace(",,", ",NA,"),
    "capitals": lambda text: text.replace("id,t,y", "ID,Time (days),Y").replace("id,", "Id,"),
    "typographic minus": lambda text: text.replace("-", "\u2212"),
    "separate accents": lambda text: text.replace("é", "e\u0301", 1),
}


@pytest.mark.parametrize("text", [WIDE, LONG, COLUMNS], ids=["wide", "long", "columns"])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_curves(read, text, spelling):
    assert_sample(read(SPELLINGS[spelling](text)))


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *[("Montréal", encoding) for encoding in ("utf-8-sig", "utf-16", "cp1252")],
        *[("Tromsø", "cp1252"), ("São Paulo", "cp1252"), ("Москва", "cp1251"), ("東京", "utf-8")],
    ],
)
def test_encodings(read, name, encoding):
    assert_sample(read(WIDE.replace("Montréal", name), encoding), [name, *IDS[1:]])


def test_named_encoding(read):
    assert read(WIDE.replace("Montréal", "Łódź"), "cp1250", encoding="cp1250").ids[0] == "Łódź"


def test_accent_late_in_a_file(read):
    text = "id,0,1\n" + "a,1.0,2.0\n" * 30_000 + "Genève,1,2\n"
    assert read(text, "cp1252").ids[-1] == "Genève"


@pytest.mark.parametrize(
    "text",
    [
        '"","X.1","X0.5","X2"\n"Montréal",1.25,2.5,1200.5\n"007",-2.5,NA,3.5\n"NA",3,4,5.5\n',
        '"";"X.1";"X0.5";"X2"\n"Montréal";1,25;2,5;1200,5\n"007";-2,5;NA;3,5\n"NA";3;4;5,5\n',
        '"X.1" "X0.5" "X2"\n"Montréal" 1.25 2.5 1200.5\n"007" -2.5 NA 3.5\n"NA" 3 4 5.5\n',
        '"","town","X.1","X0.5","X2"\n"1","Montréal",1.25,2.5,1200.5\n"2","007",-2.5,NA,3.5\n'
        '"3","NA",3,4,5.5\n',
        "".join(f'"{row or ""}",{line}\n' for row, line in enumerate(LONG.splitlines())),
    ],
    ids=["write.csv", "write.csv2", "write.table", "row numbers", "long with row numbers"],
)
def test_files_from_r(read, text):
    assert_sample(read(text))


@pytest.mark.parametrize(
    ("labels", "times"),
    [
        ("V1,V2,V3", [1, 2, 3]),
        ("week 0,week 4,week 12", [0, 4, 12]),
        ("day-1,day-2,day-7", [1, 2, 7]),
        ("400nm,410.5nm,420nm", [400, 410.5, 420]),
        ("Jan,Feb,April", [1, 2, 4]),
        ("08:00,08:30,13:15", [8, 8.5, 13.25]),
        ("X1e.04,X0.5,X1", [1e-4, 0.5, 1]),
        ("3,1,2", [3, 1, 2]),
    ],
)
def test_times_in_a_header(read, labels, times):
    assert_array_equal(read(f"id,{labels}\na,1,2,3\nb,4,5,7\n").t, times)


def test_labels_that_are_no_times_are_spread_over_the_domain(read):
    text = "id,before,during,after\na,1,2,3\n"
    with pytest.warns(UserWarning, match="no times"):
        assert_array_equal(read(text).t, [0, 0.5, 1])
    assert_array_equal(read(text, domain=(2, 6)).t, [2, 4, 6])


DATES = [datetime.date(2024, 1, 5), datetime.date(2024, 2, 3), datetime.date(2024, 2, 28)]
DAYS = [(date - datetime.date(1970, 1, 1)).days for date in DATES]


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%y", "%d %b %Y", "%d-%b-%y"]
)
def test_dates(read, form):
    a, b, c = (date.strftime(form) for date in DATES)
    for text in (f"id,{a},{b},{c}\nx,1,2,3\n", f"id,date,y\nx,{a},1\nx,{b},2\nx,{c},3\n"):
        data = read(text)
        assert data.dated
        assert_array_equal(data.t, DAYS)


def test_timestamps_with_offsets_and_compact_dates(read):
    data = read("id,t,y\na,2024-01-05T00:00:00Z,1\na,2024-01-05T13:00:00+01:00,2\n")
    assert_array_equal(data.t, [DAYS[0], DAYS[0] + 0.5])
    assert_array_equal(read("id,date,y\na,20240105,1\na,20240203,2\n").t, DAYS[:2])


AMBIGUOUS = {
    "day_first": ("id,05/01/2024,03/02/2024\na,1,2\n", True, lambda data: data.t[1] == DAYS[1]),
    "decimal": ("id\t0\t1\na\t1,234\t2\n", ".", lambda data: data.values[0, 0] == 1234),
    "layout": ("day,1,2,3\n5,1,2,3\n6,2,3,5\n", "columns", lambda data: list(data.t) == [5, 6]),
    "value": ("id,t,a,b\nx,0,1,2\nx,1,3,4\n", ["b", "a"], lambda data: data.shape == (1, 2, 2)),
    "header_row": ("1,2,4,8\n1,3,4,9\n0,2,5,7\n", 0, lambda data: len(data) == 3),
}


@pytest.mark.parametrize("option", AMBIGUOUS)
def test_an_ambiguous_file_names_the_option_that_settles_it(read, option):
    text, setting, is_right = AMBIGUOUS[option]
    with pytest.raises(ValueError, match=f"{option}="):
        read(text)
    assert is_right(read(text, **{option: setting}))


def test_counts_with_thousands_points_are_not_guessed(read):
    text = "id;t;y\na;0;548\na;1;1.204\n"
    with pytest.raises(ValueError, match="decimal="):
        read(text)
    assert_array_equal(read(text, decimal=",").values, [[548, 1204]])


def test_named_columns(read):
    text = LONG.replace("id,t,y", "mouse,visit,weight")
    with pytest.raises(ValueError, match="id= and t=, from 'mouse', 'visit', 'weight'"):
        read(text)
    data = read(text, id="Mouse", t="visit", domain=(-2, 3))
    assert_sample(data)
    assert (data.variables, data.domain) == (("weight",), (-2, 3))


def test_a_matrix_with_no_header_keeps_its_first_curve(tmp_path):
    values = np.random.default_rng(0).normal(size=(12, 9))
    np.savetxt(tmp_path / "matrix.txt", values)
    assert_array_equal(fn.read_curves(tmp_path / "matrix.txt").values, values)


def test_ids_with_no_header(read):
    data = read("a,1.5,0.2,3.1\nb,1.1,0.4,2.9\nc,1.9,0.1,3.3\n")
    assert (data.ids.tolist(), data.t.tolist()) == (["a", "b", "c"], [1, 2, 3])


def test_numbered_curves_beside_a_column_of_times(read):
    assert read("time,s1,s2\n0,1,2\n1,2,3\n5,2,4\n").ids.tolist() == ["s1", "s2"]


def test_a_row_a_day(read):
    data = read("date,0,1,2\n2024-01-05,1,2,3\n2024-01-06,2,3,4\n")
    assert data.ids.tolist() == ["2024-01-05", "2024-01-06"]


def test_a_subject_with_no_values_is_kept(read):
    assert read(LONG + "Oslo,,\n").ids.tolist() == [*IDS, "Oslo"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\n" + WIDE.replace("3.5", "<5"), "Row 5, column '2': '<5' is not a finite number"),
        (WIDE.replace("3.5", "inf"), "Row 3, column '2': 'inf'"),
        (WIDE.replace("3.5", "3_5"), "Row 3, column '2': '3_5'"),
        (european(WIDE).replace("3,5", "3.5"), "Row 3, column '2': '3.5'"),
        (WIDE.replace("0.5,2\n", "0.5,2,3x,4\n"), "Row 2 has 4 cell(s) where the header has 6"),
        (WIDE.replace("-1,", "-l1,"), "The header, column 2: '-l1' is not a time"),
        (WIDE.replace("-1,", "2,"), "Time 2 is repeated"),
        (WIDE.replace("007", ""), "Row 3, column 'id': the id is empty"),
        (WIDE + "Total,1,2,3\n", "The last row, 5, is named 'Total'"),
        (LONG.replace("007,2", "007,soon"), "Row 6, column 't': 'soon' is not a time"),
        (LONG.replace("007,2", "007,"), "Row 6, column 't': the time is empty"),
        ("id,t,y\na,13/01/2024,1\na,14/01/2024,1\na,01/15/2024,2\n", "Row 4, column 't'"),
        ("id,date,time,y\na,2024-01-01,08:00,1\na,2024-01-02,09:00,2\n", "Both 'time' and 'date'"),
        ("id,t,joint,y\na,0,hip,1\na,0,knee,9\na,1,hip,2\na,1,knee,8\n", "differ in 'joint'"),
        ("id,t,y,y\na,0,1,5\na,1,3,6\n", "Several columns are named 'y'"),
        (",boy01,boy02\n1,81,76\n1.25,84,80\n", "Set layout="),
        ("depth,core1,core2\n10,1,2\n20,2,3\n", "Set layout="),
        ("id,t,y\n", "a header but no rows"),
        ("\n\n", "It is empty"),
    ],
)
def test_bad_files_name_the_place(read, text, message):
    with pytest.raises(ValueError, match=re.escape(message)):
        read(text)


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".xls"])
def test_other_bytes_are_refused(tmp_path, suffix):
    path = tmp_path / f"curves{suffix}"
    path.write_bytes(np.random.default_rng(0).bytes(3000))
    with pytest.raises(ValueError, match="Cannot read"):
        fn.read_curves(path)


def test_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes on the study"])
    sheet = book.create_sheet("data")
    for row in (["Study"], [], ["id", *DATES], ["007", 1.5, 2, None], [12, 0.1, "NA", 3]):
        sheet.append([None, *row])
    book.save(tmp_path / "book.XLSX")
    data = fn.read_curves(tmp_path / "book.XLSX")
    assert data.ids.tolist() == ["007", "12"]
    assert_array_equal(data.t, DAYS)
    assert_array_equal(data.values, [[1.5, 2, np.nan], [0.1, np.nan, 3]])
    with pytest.raises(ValueError, match="no sheet 'other'"):
        fn.read_curves(tmp_path / "book.XLSX", sheet="other")


def test_parquet(tmp_path):
    path = tmp_path / "curves.parquet"
    pd.DataFrame(VALUES, IDS, list(map(str, TIMES))).to_parquet(path)
    assert_sample(fn.read_curves(path))
    for times in (DATES, pd.to_datetime(DATES)):
        pd.DataFrame({"id": 7, "t": times, "y": [1, None, 3]}).to_parquet(path)
        data = fn.read_curves(path)
        assert (data.ids.tolist(), data.dated, data.t.tolist()) == (["7"], True, DAYS)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_pieces_are_bounded_and_add_up_to_the_file(tmp_path, monkeypatch, suffix):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=map(str, DATES))
    path = tmp_path / f"curves{suffix}"
    (frame.to_csv if suffix == ".csv" else frame.to_parquet)(path, index=False)
    monkeypatch.setattr(cells, "CELLS_A_PIECE", 30)
    with tempfile.TemporaryFile() as file:
        pieces = list(Reader(path, Options(), name="curves").read(file).map(lambda piece: piece))
    assert max(map(len, pieces)) < 50
    assert_array_equal(np.vstack([piece.values for piece in pieces]), frame)
    assert (pieces[-1].dated, pieces[-1].ids[-1]) == (True, "200")
    data = fn.read_curves(path)
    assert_array_equal(data.values, frame)
    assert (data.dated, data.t.tolist(), data.ids[-1]) == (True, DAYS, "200")


@settings(max_examples=60, deadline=None)
@given(
    st.lists(
        st.tuples(
            st.text("aé0 ,;\"'=-7", min_size=1).map(str.strip).filter(bool),
            *3 * [st.floats(-1e100, 1e100)],
        ),
        min_size=1,
        max_size=6,
    ),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ",")]),
)
def test_what_pandas_writes_comes_back_exactly(tmp_path_factory, rows, dialect):
    frame = pd.DataFrame([*rows, ("last", 0.5, 0.25, 1.0)], columns=["id", "1", "2", "4"])
    path = tmp_path_factory.mktemp("table") / "curves.csv"
    frame.to_csv(path, sep=dialect[0], decimal=dialect[1], index=False)
    data = fn.read_curves(path)
    assert (data.ids if data.subjects is None else data.subjects).tolist() == frame["id"].tolist()
    assert_array_equal(data.values, frame.iloc[:, 1:])


@pytest.mark.parametrize(
    ("labels", "times"),
    [
        ("Oct,Nov,Dec,Jan", [10, 11, 12, 13]),
        ("22:00,23:30,00:00,06:00", [22, 23.5, 24, 30]),
        ("10:00,11:00,8:00,9:00", [10, 11, 8, 9]),
        ("Apr,Feb,Jan,Mar", [4, 2, 1, 3]),
    ],
)
def test_a_winter_or_a_night_stays_in_one_piece(read, labels, times):
    assert read(f"id,{labels}\na,1,2,3,4\nb,2,3,4,6\n").t.tolist() == times
    rows = "".join(f"{label},1.5,2\n" for label in labels.split(","))
    assert read(f"time,a,b\n{rows}").t.tolist() == times


@pytest.mark.parametrize(
    ("labels", "steps"),
    [
        ("20200130,20200131,20200201", [1, 1]),
        ("X202011,X202012,X202101", [30, 31]),
        ("9:00 AM,12:30 pm,1:00PM", [3.5, 0.5]),
        ("200000,200100,200200", [100, 100]),
    ],
)
def test_packed_dates_and_a_twelve_hour_clock(read, labels, steps):
    data = read(f"id,{labels}\na,1,..,3\nb,2,3,4\n")
    assert np.diff(data.t).tolist() == steps
    assert np.isnan(data.values[0, 1])


@pytest.mark.parametrize("text", [WIDE, LONG, COLUMNS])
def test_files_joined_end_to_end(read, text):
    header, first, *others = text.splitlines(keepends=True)
    assert_sample(read("".join([header, first, header, *others])))


BY_VARIABLE = "id,variable,0,1,2\nb,knee,1,2,3\na,knee,4,5,6\nb,hip,7,8,9\nc,hip,0,0,1\n"


def test_a_wide_table_with_a_row_for_each_variable(read, monkeypatch):
    monkeypatch.setattr(cells, "CELLS_A_PIECE", 5)
    data = read(BY_VARIABLE)
    assert (data.ids.tolist(), data.variables) == (["b", "a", "c"], ("knee", "hip"))
    assert_array_equal(data.values[:, 0], [[1, 7], [4, np.nan], [np.nan, 0]])
    assert_array_equal(read(BY_VARIABLE, value="hip").values, data.values[..., 1])
    with pytest.raises(ValueError, match="no variable 'toe'"):
        read(BY_VARIABLE, value=["hip", "toe"])
    with pytest.raises(ValueError, match="Row 6 repeats"):
        read(BY_VARIABLE + "a,knee,1,1,1\n")


@pytest.mark.parametrize(
    "text", [BY_VARIABLE.replace("variable", "joint"), "id,hr0,hr1,bp0,bp1\na,1,2,3,4\nb,2,3,4,6\n"]
)
def test_variables_are_not_mixed_unless_asked(read, text):
    with pytest.raises(ValueError, match="several variables"):
        read(text)
    assert read(text, layout="wide", domain=(0, 2)).n_variables == 1


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ValueError, match="pipe or a device"):
        fn.read_curves(tmp_path / "pipe")
