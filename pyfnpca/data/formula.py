"""A formula of covariates as a design matrix. It is checked first, so that it never runs code."""

import ast
import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..core.arrays import Array, Indices, finite_array, whole_number
from ..core.limits import MAX_COVARIATES, MAX_FORMULA_LENGTH
from ..core.records import Recordable
from .labels import Labels, as_names

_NUMPY = "log", "log10", "log2", "log1p", "exp", "sqrt", "abs", "sin", "cos"
_FUNCTIONS = {*_NUMPY, "C", "I", "bs", "cr", "cc", "ns", "poly", "center", "scale"}
_CODINGS = {"Treatment", "Sum", "contr.treatment", "contr.sum"}
_CONSTANTS = {"np.pi", *_CODINGS}
_PLAIN = ast.Constant, ast.UnaryOp, ast.Compare, ast.List
_MAX_CROSSINGS = 2**12  # terms that `*` and `**` may spell out


def covariate_table(labels: Labels) -> pd.DataFrame:
    """The curves' covariates, with their visits as `visit`."""
    table = pd.DataFrame(labels.covariates, range(len(labels.ids)))
    if labels.visits is not None and "visit" not in table:
        table = table.assign(visit=labels.visits)
    return table.set_axis(labels.index)


@dataclass(frozen=True)
class Formula(Recordable):
    """It keeps what the training data decided: levels, knots and centres."""

    kind = "formula"
    text: str
    categories: tuple[str, ...]  # the columns that have levels
    levels: tuple[list[Any], ...]
    transforms: dict[str, Any]
    names: tuple[str, ...]  # of the design's columns
    terms: Indices  # each column's, with 0 for the intercept

    @classmethod
    def of(cls, text: "str | Formula", table: pd.DataFrame) -> "Formula":
        """Refuses a design without full rank."""
        if isinstance(text, Formula):
            require_full_rank(text.matrix(table), text.names)
            return text
        parsed = _Parsed(text)
        table = parsed.columns_of(table)
        levels = {
            name: pd.Categorical(column).remove_unused_categories().categories.tolist()
            for name, column in table.items()
            if name in parsed.coded or column.dtype.kind not in "fiub"
        }
        for term in parsed.terms:
            sizes = (len(levels.get(parsed.lone_column(each), [0])) for each in term.factors)
            whole_number(math.prod(sizes), f"The number of levels of {term}", 1, MAX_COVARIATES)
        if single := [name for name, each in levels.items() if len(each) < 2]:
            raise ValueError(f"Covariate {single[0]!r} has one level only. Leave it out.")
        matrix, spec = parsed.evaluated(table, levels, {})
        widths = [len(spec.term_indices[term]) for term in parsed.terms]
        whole_number(sum(widths), "The number of the design's columns", 1, MAX_COVARIATES)
        require_full_rank(matrix, spec.column_names)
        return cls(
            text,
            tuple(levels),
            tuple(levels.values()),
            _plain(spec.transform_state),
            tuple(spec.column_names),
            np.repeat(range(len(widths)), widths),
        )

    @cached_property
    def _parsed(self) -> "_Parsed":
        return _Parsed(self.text)

    @property
    def term_names(self) -> list[str]:
        return ["Intercept", *map(str, self._parsed.terms[1:])]

    @property
    def is_marginal(self) -> Array:
        """Columns x columns: whether the row's term is a part of the column's, as a is of a:b."""
        parts = [set(), *(set(term.factors) for term in self._parsed.terms[1:])]
        return np.array([[parts[a] < parts[b] for b in self.terms] for a in self.terms])

    def matrix(self, table: pd.DataFrame) -> Array:
        table = self._parsed.columns_of(table)
        levels = dict(zip(self.categories, self.levels, strict=True))
        for name, column in table.items():
            if name not in levels and column.dtype.kind not in "fiub":
                raise ValueError(f"Covariate {name!r} must hold numbers, as it did in the fit.")
            if name in levels and (unknown := column[~column.isin(levels[name])].tolist()):
                raise ValueError(
                    f"Covariate {name!r} has the level {unknown[0]!r}, which the fit did not see. "
                    f"Use one of {levels[name]}."
                )
        return self._parsed.evaluated(table, levels, _plain(self.transforms))[0]

    def __getstate__(self) -> dict[str, Any]:
        return self._fields()


@dataclass(frozen=True)
class ReadyColumns(Formula):
    """A design whose columns another program has made, as R does. The covariates hold them."""

    kind = "ready_columns"
    labels: tuple[str, ...]  # of the terms, after the intercept
    parts: Array  # terms x terms: whether the row's is a part of the column's

    @property
    def term_names(self) -> list[str]:
        return ["Intercept", *self.labels]

    @property
    def is_marginal(self) -> Array:
        return self.parts[np.ix_(self.terms, self.terms)]

    def matrix(self, table: pd.DataFrame) -> Array:
        return np.insert(finite_array(table[list(self.names[1:])], "The design"), 0, 1, axis=1)


def require_full_rank(matrix: Array, names: Any) -> None:
    """The first column is the intercept."""
    if len(matrix) <= len(names):
        raise ValueError(
            f"The design has {len(names)} columns, too many for {len(matrix)} curves. Drop terms."
        )
    centred = np.column_stack([matrix[:, 0], matrix[:, 1:] - matrix[:, 1:].mean(axis=0)])
    sizes = np.linalg.norm(centred, axis=0) + 1e-6 * np.linalg.norm(matrix, axis=0) + 1e-300
    triangle = np.linalg.qr(centred / sizes, "r")
    if (is_redundant := np.abs(np.diag(triangle)) < 1e-6).any():
        k = int(is_redundant.argmax())
        shares = np.abs(np.linalg.solve(triangle[:k, :k], triangle[:k, k]))
        others = [repr(names[j]) for j in np.flatnonzero(shares > 1e-4) if j]
        cause = f"follows from {', '.join(others)}" if others else "is the same for all curves"
        raise ValueError(
            f"The design's column {names[k]!r} {cause}, so its effect cannot be told. Drop its "
            "term, or join levels."
        )


class _Parsed:
    """formulaic's terms, of which every factor is a column, arithmetic or a known function."""

    def __init__(self, text: str) -> None:
        from formulaic import Formula, errors

        _require_short(text)
        try:
            self.terms = Formula(text.rpartition("~")[2])
        except (errors.FormulaicError, SyntaxError) as error:
            cause = str(error).partition("\n")[0]
            raise ValueError(f"The formula {text!r} cannot be read. {cause}") from None
        if list(self.terms)[:1] != ["1"]:
            raise ValueError(f"The formula {text!r} needs its intercept. Leave out the 0 or -1.")
        self.columns: dict[str, None] = {}
        self.coded: dict[str, str] = {}  # for each column in C(), that factor
        for factor in (each for term in self.terms[1:] for each in term.factors):
            self._read(factor)

    def _read(self, factor: Any) -> None:
        from formulaic.utils.code import sanitize_variable_names

        if factor.eval_method.value == "lookup":
            self.columns[factor.expr] = None
            return
        aliases: dict[str, str] = {}
        tree = ast.parse(sanitize_variable_names(factor.expr, {}, aliases), mode="eval").body
        names = [aliases.get(name, name) for name in _columns(tree, factor.expr)]
        self.columns |= dict.fromkeys(names)
        if isinstance(tree, ast.Call) and ast.unparse(tree.func) == "C":
            if not tree.args or not isinstance(tree.args[0], ast.Name):
                raise ValueError(f"In {factor.expr!r}, C takes a column. Make one for it first.")
            self.coded[names[0]] = factor.expr

    def lone_column(self, factor: Any) -> str:
        return {expr: name for name, expr in self.coded.items()}.get(factor.expr, factor.expr)

    def columns_of(self, table: pd.DataFrame) -> pd.DataFrame:
        """Those that the formula names: numbers, or levels as text or categories."""
        if absent := [name for name in self.columns if name not in table]:
            known = f"only {list(table.columns)[:20]}" if table.shape[1] else "nor any other"
            raise ValueError(
                f"There is no covariate {absent[0]!r}, {known}. Add it, or correct the formula."
            )
        table = table[list(self.columns)].infer_objects()
        for name, column in table.items():
            if column.isna().any():
                raise ValueError(
                    f"Covariate {name!r} is missing for {column.isna().sum()} curve(s), first for "
                    f"{as_names(table.index[column.isna()])[0]!r}. Fill it in, or leave those out."
                )
            if column.dtype.kind in "mM" and name not in self.coded:
                raise ValueError(f"Covariate {name!r} holds times. Give them as numbers of days.")
            if column.dtype.kind not in "fiub":
                levels = pd.Categorical(column)
                if levels.categories.dtype.kind not in "fiub":
                    levels = levels.rename_categories(as_names(levels.categories))
                table[name] = levels
        return table.reset_index(drop=True)

    def evaluated(
        self, table: pd.DataFrame, levels: dict[str, list[Any]], transforms: dict[str, Any]
    ) -> tuple[Array, Any]:
        from formulaic import ModelSpec, errors

        columns = {
            name: pd.Categorical(column.tolist(), levels[name])
            if name in levels
            else column.astype(float)
            for name, column in table.items()
        }
        spec = ModelSpec(self.terms, na_action="ignore", transform_state=transforms)
        try:
            with np.errstate(all="ignore"):
                found = spec.get_model_matrix(pd.DataFrame(columns, table.index), _context())
        except errors.FormulaicError as error:
            raise ValueError(str(error)) from None
        matrix = found.to_numpy(float)
        if not (is_finite := np.isfinite(matrix)).all():
            row, column = np.argwhere(~is_finite)[0]
            raise ValueError(
                f"{found.columns[column]!r} is not finite for curve number {row + 1}. Correct it."
            )
        return matrix, found.model_spec


def _require_short(text: str) -> None:
    if not isinstance(text, str):
        raise TypeError(f'A formula must be text such as "age + sex", not {text!r}.')
    whole_number(len(text), "The length of a formula", 0, MAX_FORMULA_LENGTH)
    if "|" in text:
        raise ValueError(
            f"The formula {text!r} has a bar. The data's subjects get random functions without "
            "one, and `random` names the covariates whose slopes differ between them."
        )
    powers = [int(x) for x in re.findall(r"(?:\*\*|\^)[\s(]*(\d+)", text)]
    crossings = max(map(len, (re.findall(r"[*:/]", x) for x in re.split(r"\+(?![^(]*\))", text))))
    if max(2**crossings, (1 + text.count("+")) ** min(max(powers, default=1), 13)) > _MAX_CROSSINGS:
        raise ValueError(f"The formula {text!r} crosses too many terms. Name those that you need.")


def _columns(node: ast.AST, factor: str) -> list[str]:
    """The names of columns in an expression. Refuses all that a formula has no use for."""
    if isinstance(node, ast.Name | ast.Attribute) and ast.unparse(node) in _CONSTANTS:
        return []
    if isinstance(node, ast.Name):
        return [node.id]
    name = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
    if name.removeprefix("np.") in _NUMPY or name in _FUNCTIONS | _CODINGS:
        assert isinstance(node, ast.Call)
        parts = [*node.args, *(each.value for each in node.keywords)]
        sizes = [*node.args[1:], *(x.value for x in node.keywords if x.arg in ("df", "degree"))]
        for size in (x.value for x in sizes if isinstance(x, ast.Constant)):
            if name not in _CODINGS and isinstance(size, int):
                whole_number(size, f"The size in {factor!r}", 1, MAX_COVARIATES)
    elif isinstance(node, (ast.BinOp, *_PLAIN)):
        parts = [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
    else:
        raise ValueError(
            f"A formula cannot hold {factor!r}. It takes columns, arithmetic within I(), and "
            f"{', '.join(sorted(_FUNCTIONS))}."
        )
    names = [name for part in parts for name in _columns(part, factor)]
    if isinstance(node, ast.BinOp) and not names and "np.pi" not in map(ast.unparse, parts):
        raise ValueError(f"In {factor!r}, write {ast.unparse(node)} as one number.")
    return names


def _context() -> dict[str, Any]:
    """Splines leave out the constant, which the intercept has."""
    from formulaic.transforms import TRANSFORMS, stateful_transform

    def centred(spline: Any) -> Any:
        def columns(x: Any, df: int = 3, *, _state: Any = None, **options: Any) -> Any:
            size = {} if "knots" in options else {"df": df}
            return spline(x, **size | {"constraints": "center"} | options, _state=_state)

        return stateful_transform(columns)

    natural, cyclic = centred(TRANSFORMS["cr"]), centred(TRANSFORMS["cc"])
    return {name: getattr(np, name) for name in _NUMPY} | {
        "cr": natural,
        "ns": natural,
        "cc": cyclic,
    }


def _plain(state: Any) -> Any:
    """A copy that a model file can hold, with lists for dictionaries that count from 0."""
    if not isinstance(state, dict):
        return state
    if state and set(state) == set(range(len(state))):
        return [state[k] for k in range(len(state))]
    return {name: _plain(item) for name, item in state.items()}
