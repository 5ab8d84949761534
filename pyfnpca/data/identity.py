"""Which cells of a column of labels, such as ids, name the same thing."""

import unicodedata
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Indices
from ..core.errors import InputError, Term
from .labels import repeated_ids


def filled_down(cells: pd.Series) -> pd.Series:
    """Labels that stand only on the first of their rows, as in merged cells, on all of them."""
    is_blank = cells.isna().to_numpy()
    if not is_blank.any() or is_blank[0]:
        return cells
    given = cells[~is_blank].astype(str)
    return cells.ffill() if given.is_unique or is_blank.mean() >= 0.5 else cells


def codes_of(
    cells: pd.Series, match_case: bool | None = None, t: Any = None
) -> tuple[Indices, pd.Index]:
    """Each row's label as a number, and the labels in order of appearance.

    Spellings that differ in width or spacing are one label. Those that differ in case are two if
    they share most of their times `t`; otherwise `match_case` must say.
    """
    codes, labels = pd.factorize(filled_down(cells))
    if (codes < 0).any():
        row = cells.index[codes.argmin()]
        raise ValueError(f"Row {row} has no {cells.name!r}. Fill it in, or delete the row.")
    if labels.inferred_type not in ("string", "categorical"):
        return codes, labels
    spelt = pd.Index([" ".join(unicodedata.normalize("NFKC", str(x)).split()) for x in labels])
    same, folded = pd.factorize(spelt)[0], pd.factorize(spelt.str.casefold())[0]
    if match_case is None and folded.max() < same.max():
        _refuse_cases(cells.name, labels, codes, same, folded, t)
    same = folded if match_case is False else same
    commonest_first = np.lexsort((-np.bincount(codes), same))
    return same[codes], labels[commonest_first[np.unique(same[commonest_first], True)[1]]]


def _refuse_cases(
    name: Any, labels: pd.Index, codes: Indices, same: Indices, folded: Indices, t: Any
) -> None:
    rows = pd.DataFrame({"label": same[codes], "folded": folded[codes], "t": t})
    rows = rows[rows.groupby("folded")["label"].transform("nunique") > 1].drop_duplicates()
    is_shared = rows.duplicated(["folded", "t"], keep=False) & (t is not None)
    if len(unclear := rows[is_shared.groupby(rows["label"]).transform("mean") <= 0.5]):
        first, second, *_ = labels[folded == unclear["folded"].iloc[0]]
        raise InputError(
            f"In column {name!r}, {first!r} and {second!r} differ only in case. Set ",
            Term("match_case", False),
            " if they are the same, or ",
            Term("match_case", True),
            " if they are not.",
        )


def curves_of(
    ids: pd.Series, repeats: pd.Series | None, match_case: bool | None, t: Any = None
) -> tuple[Indices, Any, pd.Index | None, pd.Index | None]:
    """Each row's curve as a number, and the curves' ids, subjects and visits."""
    if repeats is None:
        return *codes_of(ids, match_case, t), None, None
    subject, subjects = codes_of(ids, match_case)
    visit, visits = codes_of(repeats, match_case)
    curve, pairs = pd.factorize(subject * len(visits) + visit)
    subjects, visits = subjects[pairs // len(visits)], visits[pairs % len(visits)]
    return curve, repeated_ids(subjects, visits), subjects, visits
