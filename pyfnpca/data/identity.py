"""Which cells of a column of labels, such as ids, name the same thing."""

import unicodedata
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Indices
from ..core.errors import ask
from .labels import Labels, as_ids, joined_ids
from .names import SUBJECT_NAMES, key
from .spelling import as_text


def filled_down(cells: pd.Series) -> pd.Series:
    """Labels that stand only on the first of their rows, as in merged cells, on all of them."""
    is_blank = cells.isna().to_numpy()
    if not is_blank.any() or is_blank[0]:
        return cells
    given = cells[~is_blank].astype(str)
    # Where labels are merely missing, the others stand on each of their rows.
    is_written_out = (cells == cells.shift()).sum() > len(given) / 4
    is_merged = given.is_unique or (is_blank.mean() >= 0.5 and not is_written_out)
    return cells.ffill() if is_merged else cells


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
        readings = {"if they are the same": {"match_case": False}, "if not": {"match_case": True}}
        raise ask(f"In column {name!r}, {first!r} and {second!r} differ only in case.", readings)


def curves_of(
    ids: pd.Series, repeats: list[pd.Series], match_case: bool | None, t: Any = None
) -> tuple[Indices, Any, Any, Any]:
    """Each row's curve as a number, and the curves' ids, subjects and visits.

    A missing label among the `repeats` is one more label, NA.
    """
    if not repeats:
        return *codes_of(ids, match_case, t), None, None
    filled = (x.astype(object).map(as_text).replace("", "NA") if x.hasnans else x for x in repeats)
    codes, labels = zip(*(codes_of(cells, match_case) for cells in (ids, *filled)), strict=True)
    curve = pd.MultiIndex.from_arrays(codes).factorize()[0]
    first = np.unique(curve, return_index=True)[1]
    subjects, *parts = (names[code[first]] for code, names in zip(codes, labels, strict=True))
    visits = parts[0] if len(parts) == 1 else pd.Index(joined_ids(*parts))
    return curve, pd.Index(joined_ids(subjects, visits)), subjects, visits


def numbered(ids: Any) -> list[str]:
    """Ids that recur gain their count, so that "Ann#3" is the third with the id "Ann"."""
    names = pd.Series(np.asarray(ids, object), dtype=str)
    counts = (names.groupby(names).cumcount() + 1).astype(str)
    return names.mask(names.duplicated(keep=False), names + "#" + counts).tolist()


def by_curve(table: pd.DataFrame, curve: Indices) -> pd.DataFrame:
    """One row a curve, of the columns that have one value a curve on any of its rows."""
    table = table.loc[:, ~table.columns.duplicated()]
    counts = table.astype(str).where(table.notna()).groupby(curve).nunique().max()
    return table.loc[:, counts == 1].groupby(curve).first()


def described(labels: Labels, covariates: pd.DataFrame) -> Labels:
    """With these covariates. If one is named as subjects are, it gives those."""
    for name, cells in covariates.items():
        if key(str(name)) in SUBJECT_NAMES and labels.subjects is None and not cells.hasnans:
            labels = replace(labels, subjects=as_ids(cells, len(cells)))
    return labels.with_covariates(covariates)
