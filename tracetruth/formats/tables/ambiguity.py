"""What a table leaves open, settled from its own values or else refused: what 1.234 means, and which rows are sums.

`marks` holds, by column and distinct cell, the decimal marks under which that cell is a number.
"""

import re
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tracetruth.data.columns import Floats
from tracetruth.data.measurements import RANK_NAMES
from tracetruth.formats.tables.cells import to_number
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.wording import numbered

Marks = Mapping[str, Mapping[str, str]]

_OTHER_MARK = {".": ",", ",": "."}
# Spreadsheets separate with semicolons where the comma is the decimal mark.
_MARK_THAT_GOES_WITH = {",": ".", " ": ".", ";": ","}

_TOTAL = re.compile(r"((grand|sub)[ -]?)?totals?:?", re.I)
SUMMARY = re.compile(
    r"(.* )?((sub)?totals?|sum|overall|average|avg|mean|median|min(imum)?|max(imum)?|st(d|d?dev))[:.]?|total .*", re.I
)
_AGGREGATES: tuple[Callable[..., Any], ...] = (
    np.nansum,
    np.nanmean,
    np.nanmedian,
    np.nanmin,
    np.nanmax,
    np.nanstd,
    partial(np.nanstd, ddof=1),
)
# Below fewer rows, a row without a telling label can equal their sum by chance.
_FEWEST_FOR_A_BARE_SUM = 5


def choose_decimal_marks(cells: pd.DataFrame, marks: Marks, separator: str, source: str) -> dict[str, str]:
    """For each column of numbers. Its own cells decide, then those of the other columns, then its pattern of values."""
    chosen = {name: mark for name in marks if (mark := _proven_mark(cells[name], marks[name], source))}
    doubtful = {name: [cell for cell in marks[name] if "." in cell or "," in cell] for name in marks.keys() - chosen}
    doubtful = {name: doubtful[name] for name in marks if doubtful.get(name)}
    if len(set(chosen.values())) != 1:
        chosen |= {name: mark for name in doubtful if (mark := _mark_from_values(cells[name], marks[name], separator))}
    in_file = set(chosen.values())
    for name, (cell, *_) in doubtful.items():
        if name not in chosen and len(in_file) == 1:
            chosen[name] = min(in_file)
        elif name not in chosen and not _follows_custom(cells[name], marks[name], separator):
            raise InputError(
                f"{source}, {_place(cells[name], cell)} in the column {name!r} may have decimals or a thousands "
                f"separator. Write {re.sub('[.,]', '', cell)} or {cell.replace(',', '.')}0, and the others alike."
            )
    return {name: chosen.get(name) or _sign_in(marks[name]) or "." for name in marks}


def _place(column: "pd.Series[str]", cell: str) -> str:
    return f"line {column.index[column == cell][0]}: {cell!r}"


def _proven_mark(column: "pd.Series[str]", marks: Mapping[str, str], source: str) -> str | None:
    """A cell such as 0.5 or 1.234,5 is a number under one mark only."""
    proofs = {mark: cell for cell, mark in reversed(list(marks.items())) if len(mark) == 1}
    if len(proofs) == 2:
        raise InputError(
            f"{source}: the column {column.name!r} has both a decimal point ({_place(column, proofs['.'])}) and a "
            f"decimal comma ({_place(column, proofs[','])}). Use one of them throughout."
        )
    return min(proofs, default=None)


def _sign_in(marks: Mapping[str, str]) -> str:
    """The point or comma in a column's cells; or both, or neither."""
    return "".join(sign for sign in ".," if any(sign in cell for cell in marks))


def _whole_sizes(marks: Mapping[str, str]) -> list[float]:
    """Of the cells without a point or comma. A zero is often written so among decimals too."""
    return [size for cell in marks if "." not in cell and "," not in cell and (size := abs(to_number(cell, ".")))]


def _mark_from_values(column: "pd.Series[str]", marks: Mapping[str, str], separator: str) -> str | None:
    """Where every cell with a point or comma has three digits after it."""
    sign, whole = _sign_in(marks), _whole_sizes(marks)
    if len(sign) > 1:
        return None
    if RANK_NAMES.fullmatch(str(column.name)) and any(to_number(cell, sign) % 1 for cell in marks):
        return _OTHER_MARK[sign]
    if any(cell.isdigit() and len(cell) > 3 for cell in marks):
        return sign  # 2500 shows that thousands are not set off.
    if whole and _MARK_THAT_GOES_WITH.get(separator) != sign and _is_smoother_as_thousands(column, marks, sign):
        return _OTHER_MARK[sign]  # 250, 500, 1.000
    return None


def _follows_custom(column: "pd.Series[str]", marks: Mapping[str, str], separator: str) -> bool:
    """Whether the sign is the usual decimal mark beside this separator, and no value speaks against that."""
    sign, usual = _sign_in(marks), _MARK_THAT_GOES_WITH.get(separator)
    if _whole_sizes(marks):
        return sign == usual and not _is_smoother_as_thousands(column, marks, sign)
    return sign == (usual or ".")


def _is_smoother_as_thousands(column: "pd.Series[str]", marks: Mapping[str, str], sign: str) -> bool:
    def travel(mark: str) -> float:
        sizes = column.map({cell: abs(to_number(cell, mark)) for cell in marks}).to_numpy(float)
        return float(np.abs(np.diff(np.log(sizes[(sizes > 0) & np.isfinite(sizes)]))).sum())

    return travel(_OTHER_MARK[sign]) < travel(sign)


def summary_lines(cells: pd.DataFrame, marks: Marks, source: str) -> list[int]:
    """The lines that hold a total, mean or the like of other rows. A label only suggests one; the values must agree."""
    numeric = [name for name, own in marks.items() if 2 * sum(map(bool, own.values())) >= len(own) > 0]
    if len(cells) < 3 or not numeric:
        return []
    labels = pd.Series("", index=cells.index)
    for name in cells.columns:
        words = [cell for cell, mark in marks[name].items() if not mark] if name in marks else cells[name].unique()
        labels = labels.mask(cells[name].isin(list(filter(SUMMARY.fullmatch, words))), cells[name])
    # The decimal marks are not known yet, so the sums may come out under either.
    found: list[int] = []
    for mark in {
        mark for name in numeric for cell in marks[name] if not cell.isdigit() for mark in marks[name][cell]
    } or ".":
        numbers = [
            {cell: to_number(cell, mark) for cell, can in marks[name].items() if mark in can} for name in numeric
        ]
        values: Floats = np.column_stack(
            [cells[name].map(own).to_numpy(float) for name, own in zip(numeric, numbers, strict=True)]
        )
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            found = max(found, _labelled(cells[numeric], values, labels) or _bare_sum(cells, numeric, values), key=len)
    for line, label in labels[labels.str.fullmatch(_TOTAL) & ~labels.duplicated(keep=False)].items():
        if line == cells.index[-1] and line not in found:
            raise InputError(f"{source}, line {line}: {label!r} is not the sum of the rows above. Remove or rename it.")
    if found:
        message = f"{source}: left out {numbered('line', found)}, as a summary of other rows."
        warnings.warn(message, TracetruthWarning, stacklevel=3)
    return found


def _agrees(written: "pd.Series[str]", value: Floats, expected: Floats) -> Floats:
    """For each filled cell, 1 if it is `expected` up to its last written digit, and else 0."""
    decimals = np.array([len(match[1]) if (match := re.search(r"[.,](\d+)$", cell)) else 0 for cell in written])
    # The rows above were rounded too, and a whole number may well be exact.
    slack = np.where(decimals, 2.0, 0.5) * 10.0**-decimals + 1e-5 * np.abs(value)
    agrees: Floats = (np.abs(value - expected) <= slack)[~np.isnan(value)].astype(float)
    return agrees


def _labelled(cells: pd.DataFrame, values: Floats, labels: "pd.Series[str]") -> list[int]:
    """Rows that sum up all the others, or those since the last such row. A label counts only if all its rows do."""
    rows = np.flatnonzero(labels != "")
    if not 0 < len(rows) <= len(values) / 2:
        return []
    of_all = [aggregate(np.delete(values, rows, axis=0), axis=0) for aggregate in _AGGREGATES]
    is_once, refuted = ~labels.duplicated(keep=False).to_numpy(), set()
    for start, row in zip([0, *(rows[:-1] + 1)], rows, strict=True):
        if labels.iloc[row] not in refuted:
            of_block = [aggregate(values[start:row], axis=0) for aggregate in _AGGREGATES if row - start > 1]
            votes = [_agrees(cells.iloc[row], values[row], expected) for expected in of_all + of_block]
            # A closing row often sums one column and averages another, such as a percentage.
            is_closing = is_once[row] and len(values) - row <= len(rows) - np.searchsorted(rows, row)
            if not (np.max(votes, axis=0).all() if is_closing else any(vote.all() for vote in votes)):
                refuted.add(labels.iloc[row])
    return [int(labels.index[row]) for row in rows.tolist() if labels.iloc[row] not in refuted]


def _bare_sum(cells: pd.DataFrame, numeric: list[str], values: Floats) -> list[int]:
    """A last row of sums, with no label or one in another language."""
    above, last, filled = values[:-1], values[-1], ~np.isnan(values[-1])
    if len(above) < _FEWEST_FOR_A_BARE_SUM or not (filled.any() and (last > np.nanmax(above, axis=0))[filled].all()):
        return []
    # In a sweep at 1, 2, 3, 4, 5 and 15, a time in proportion to the size is a sum as well.
    has_gap = (~filled & ~np.isnan(above).any(axis=0)).any()
    if not has_gap and np.linalg.matrix_rank(np.nan_to_num(above[:, filled] / last[filled]), tol=0.01) < 2:
        return []
    is_sum = _agrees(cells[numeric].iloc[-1], last, np.nansum(above, axis=0)).all()
    return [int(cells.index[-1])] if is_sum else []
