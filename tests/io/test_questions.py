"""Every option that the reader offers leads to the reading that it describes."""

import ast
import re
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import pyfnpca as fn
from pyfnpca.cli.arguments import in_flags, parser, table_options
from pyfnpca.core.errors import InputError
from pyfnpca.io.reader import Reader

RNG = np.random.default_rng(0)
Y = (20 + np.sin(np.arange(12) / 3) * RNG.normal(5, 1, (8, 1)) + RNG.random((8, 12))).round(2)
T, NAMES, PAIRS = 2 * np.arange(12), list("abcdefgh"), list("aabbccdd")
HOURS = pd.date_range("2021-06-13", periods=96, freq="h")
DAYS = Y.reshape(4, 24)


def wide(**columns):
    return pd.concat([pd.DataFrame(columns), pd.DataFrame(Y, columns=T)], axis=1).to_csv(
        index=False
    )


def long(**columns):
    table = pd.DataFrame({name: np.repeat(cells, 12) for name, cells in columns.items()})
    return table.assign(t=np.tile(T, 8), y=Y.ravel()).to_csv(index=False)


def lines(*columns, head=""):
    return head + "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))


def has(values=Y, subjects=None, **expected):
    def check(data):
        assert_allclose(data.values, values)
        assert (None if data.subjects is None else data.subjects.tolist()) == subjects
        assert len(set(data.ids)) == len(data)
        for name, right in expected.items():
            found = getattr(data, name) if name in ("ids", "t") else data.covariates[name]
            assert list(found) == list(right)

    return check


def sized(*shape):
    def check(data):
        assert (len(data), len(data.points().t), data.n_variables) == shape

    return check


TWO_VARIABLES = has(Y.reshape(4, 2, 12).transpose(0, 2, 1))
SUBJECTS, CLASSES = has(subjects=PAIRS), 4 * [1, 2]
MEANS = np.column_stack([Y, Y.reshape(8, 4, 3).mean(2).round(2), Y.mean(1).round(2)])
PLATE = lines(T, 12 * [30], *Y[:4], head="Time,T° OD,A1,A2,A3,A4\n")
TITLES = "Report,Made on,6/9/21,By,,\nB,2/3/04,,,,\n"
GLUCOSE = [HOURS.strftime("%m/%d/%y %H:%M"), 96 * [1], Y.ravel(), *(96 * [""],) * 3]

# For each file, the words of each offer, and a check of the reading or the next question's offers.
# None marks an offer that does not suit this file, and so must not read it without more ado.
QUESTIONS = {
    "subjects or classes": (
        wide(mouse=PAIRS),
        {"are subjects": SUBJECTS, "are classes": has(mouse=PAIRS)},
    ),
    "labels with no header": (
        lines(PAIRS, *Y.T),
        {"are subjects": SUBJECTS, "are classes": has(id=PAIRS)},
    ),
    "an empty id": (wide(id=["", *NAMES[1:]]), {"number the rows": has(ids="12345678")}),
    "a class beside a matrix": (
        lines(CLASSES, *Y.T),
        {
            "leave it out": has(),
            "a class": has(V1=CLASSES),
            "names the curves": has(subjects=list(map(str, CLASSES))),
            "belongs": has(np.column_stack([CLASSES, Y])),
        },
    ),
    "times beside a matrix": (
        lines(T + 400.5, *Y),
        {
            "leave it out": has(Y.T),
            "a class": has(Y.T, V1=T + 400.5),
            "names the curves": has(Y.T, ids=list(map(str, T + 400.5))),
            "holds the times": has(t=T + 400.5),
            "belongs": has(np.column_stack([T + 400.5, Y.T])),
        },
    ),
    "months and then their means": (
        lines(range(1990, 1998), *MEANS.T),
        {"twelve months": has(ids=list(map(str, range(1990, 1998)))), "if not": has(MEANS)},
    ),
    "times both ways": (
        lines(T, *Y, head="day,1,2,3,4,5,6,7,8\n"),
        {"row is a curve": has(Y.T), "column is a curve": has(t=T)},
    ),
    "a first row of times or values": (
        "1,2,4,8\n1,3,4,9\n0,2,5,7\n",
        {"the times": has([[1, 3, 4, 9], [0, 2, 5, 7]], t=[1, 2, 4, 8]), "data": sized(3, 12, 1)},
    ),
    "columns with the same names": (
        lines(T, *Y, head=f"time,{','.join(PAIRS)}\n"),
        {"are subjects": SUBJECTS, "if not": has()},
    ),
    "three header rows": (
        lines(T, *Y, head=f"time{',strain' * 8}\n,1,1,1,1,2,2,2,2\n,9,5,0,3,9,5,0,3\n"),
        {"rows with a time": has(t=T)},
    ),
    "two blocks": (
        f"OD\n\n{PLATE}\nGFP\n\n" + lines(T, *Y[4:], 12 * [""], head="Time,A1,A2,A3,A4,\n"),
        {
            "table 1": {"leave it out": has(Y[:4]), "belongs": sized(5, 60, 1)},
            "table 2": has(Y[4:]),
        },
    ),
    "two blocks with one header": (
        f"{wide(id=NAMES)}\nAfter\n{wide(id=NAMES[::-1])}",
        {"table 1": has(ids=NAMES), "table 2": has(ids=NAMES[::-1])},
    ),
    "a meter with two titles": (
        lines(*GLUCOSE, head=f"{TITLES}Stamp,Type,mg,Scan,Food,N\n"),
        {"cut a series": has(DAYS), "column is a curve": None},
    ),
    "a meter with rows of settings": (
        lines(
            range(3, 99),
            HOURS,
            96 * ["EGV"],
            Y.ravel(),
            head="Index,Timestamp,Type,mg\n1,,Name,\n2,,Alert,70\n",
        ),
        {
            "rows with a time": {"cut a series": has(DAYS), "column is a curve": None},
        },
    ),
    "names of time zones": (
        lines([f"{hour}.25+0200 [Europe/Oslo]" for hour in HOURS], Y.ravel(), head="time,acc\n"),
        {"cut a series": has(DAYS), "column is a curve": has(Y.reshape(1, -1))},
    ),
    "wide rows that differ in a factor": (
        wide(id=PAIRS, side=4 * ["left", "right"]),
        {"tells apart": SUBJECTS, "variables": TWO_VARIABLES, "a covariate": SUBJECTS},
    ),
    "long rows that differ in a factor": (
        long(id=PAIRS, visit=CLASSES),
        {"tells apart": SUBJECTS, "variables": TWO_VARIABLES, "replicates": sized(4, 96, 1)},
    ),
    "sessions of trials": (
        long(id=list("aaaabbbb"), session=2 * [1, 1, 2, 2], trial=CLASSES),
        {
            "tells apart": {
                "tells apart": has(subjects=list("aaaabbbb")),
                "variables": sized(4, 48, 2),
            },
            "variables": {
                "tells apart": sized(4, 48, 2),
                "variables": None,
                "replicates": sized(2, 48, 2),
            },
            "replicates": sized(2, 96, 1),
        },
    ),
    "ids in two cases": (
        "id,t,y\nAnn,0,1\nANN,1,2\nBo,0,3\nBo,1,4\n",
        {"the same": has([[1, 2], [3, 4]]), "if not": sized(3, 4, 1)},
    ),
    "two columns of times": (
        "id,date,time,y\na,1970-01-02,06:00,1\na,1970-01-03,12:00,2\n",
        {
            "for 'time'": has([[1, 2]], t=[6, 12]),
            "for 'date'": has([[1, 2]], t=[1, 2]),
            "a date and a time": has([[1, 2]], t=[1.25, 2.5]),
        },
    ),
    "two columns of values": (
        "id,t,u,v\nx,0,1,2\nx,1,3,4\n",
        {
            "'u' holds": has([[1, 3]]),
            "'v' holds": has([[2, 4]]),
            "a variable": has([[[1, 2], [3, 4]]]),
            "column is a curve": has([[1, 3], [2, 4]]),
        },
    ),
    "day or month": (
        "id,01/02/1970,01/03/1970\na,1,2\n",
        {"the day": has([[1, 2]], t=[31, 59]), "the month": has([[1, 2]], t=[1, 2])},
    ),
    "the decimal mark": (
        "id\t0\t1\na\t1,234\t2\n",
        {"0.5": has([[1234, 2]]), "0,5": has([[1.234, 2]])},
    ),
}

OFFER = re.compile(r"((?:(?: and )?\w+=(?:'[^']*'|\[[^\]]*\]|\w+))+) (.*)")


def offers(error):
    """What each offer means, its options in Python, and its flags."""
    python, shell = (text.split(" Set ")[1:] for text in (str(error), in_flags(error)))
    for sentence, flags in zip(python, shell, strict=True):
        settings, meaning = OFFER.fullmatch(sentence).groups()
        call = ast.parse(f"f({settings.replace(' and ', ', ')})", mode="eval").body
        options = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
        yield meaning, options, shlex.split(flags.removesuffix(meaning).replace(" and ", " "))


def follow(path, expected, options, flags):
    arguments = table_options(parser().parse_args(["fit", str(path), *flags]))
    readings = (lambda: fn.read_curves(path, **options), Reader(path, arguments, name="").read)
    if callable(expected):
        for read in readings:
            expected(read())
        return
    with pytest.raises(ValueError, match="Cannot read") as error:
        readings[0]()
    if expected is not None:
        for (meaning, more, typed), words in zip(offers(error.value), expected, strict=True):
            assert words in meaning
            follow(path, expected[words], options | more, flags + typed)


@pytest.mark.filterwarnings("ignore:Columns of numbers were left out")
@pytest.mark.parametrize("name", QUESTIONS)
def test_each_offer_leads_to_its_reading(tmp_path, name):
    text, expected = QUESTIONS[name]
    (path := tmp_path / "curves.csv").write_text(text, encoding="utf-8")
    follow(path, expected, {}, [])


@pytest.mark.filterwarnings("ignore:Columns of numbers were left out")
def test_no_question_is_left_out(tmp_path, monkeypatch):
    """Each place in the source that raises a question is reached by a file above."""
    package, asked = Path(fn.__file__).parent, set()
    places = {
        (path.name, node.lineno)
        for path in package.rglob("*.py")
        for parent in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(parent, ast.Raise | ast.Return)
        for node in ast.iter_child_nodes(parent)
        if isinstance(node, ast.Call) and getattr(node.func, "id", "") == "ask"
    }

    def note(self, *parts):
        caller = sys._getframe(2)
        asked.add((Path(caller.f_code.co_filename).name, caller.f_lineno))

    monkeypatch.setattr(InputError, "__init__", note)
    for text, expected in QUESTIONS.values():
        (path := tmp_path / "curves.csv").write_text(text, encoding="utf-8")
        follow(path, expected, {}, [])
    assert len(places) > 10
    assert places <= asked
