import csv
import io

import numpy as np
import pytest

from pyfnpca.io.writing import as_cell, write_rows


@pytest.mark.parametrize("label", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =A1", "\tx"])
def test_formulas_are_escaped(label):
    assert as_cell(label) == "'" + label


def test_other_ids_and_all_digits_survive():
    ids = ["007", "-5", "a=b", 'say "hi", twice', "two\nlines", "Montréal"]
    values = np.random.default_rng(0).normal(size=(6, 2))
    file = io.StringIO(newline="")
    write_rows(file, zip(ids), values)
    file.seek(0)
    rows = list(csv.reader(file))
    assert [row[0] for row in rows] == ids
    assert [[float(cell) for cell in row[1:]] for row in rows] == values.tolist()
