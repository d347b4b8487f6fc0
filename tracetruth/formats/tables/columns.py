"""Finding a column by the name that a user gave it, the unit in that name, and what sort of numbers it holds."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from tracetruth.formats.tables.cells import is_number
from tracetruth.support.errors import InputError, unknown_name

_ROW_NUMBER = re.compile(r"column1|unnamed:0|index|id|row|#|no\.?")


def name_key(name: str) -> str:
    """What is left of a name when letter case, spaces, dashes and underscores do not count."""
    return re.sub(r"[\s_-]+", "", unicodedata.normalize("NFKC", name).casefold())


def find_column(columns: Iterable[str], *names: str) -> str | None:
    """The column with the first of `names` that is there, whatever its letter case, spaces, dashes and underscores."""
    known = list(columns)
    for name in names:
        matches = [name] if name in known else [column for column in known if name_key(column) == name_key(name)]
        if matches:
            return matches[0]
    return None


def require_column(columns: Iterable[str], name: str, source: str | Path) -> str:
    """As `find_column`, with an error that lists the columns."""
    known = list(columns)
    found = find_column(known, name)
    if found is None:
        raise InputError(f"{source}: {unknown_name('column', name, known)}")
    return found


def is_row_number(column: "pd.Series[float]") -> bool:
    """Whether this is the index that pandas and R write, or a count of the rows."""
    is_named_so = bool(_ROW_NUMBER.fullmatch(name_key(str(column.name))))
    return is_named_so and column.dtype.kind == "i" and column.is_monotonic_increasing


def require_numbers(table: pd.DataFrame, column: str, source: str | Path) -> "pd.Series[float]":
    """A column of `read_table` as floats, or an error that names the first cell that is empty or no number."""
    values = table[column]
    if pd.api.types.is_numeric_dtype(values):
        wrong = values[~np.isfinite(values)]
    else:
        wrong = values[[not is_number(str(cell)) for cell in values]]
    if len(wrong):
        found = "no value" if pd.isna(wrong.iloc[0]) else repr(str(wrong.iloc[0]))
        raise InputError(f"{source}, line {wrong.index[0]}: the column {column!r} needs a number, and has {found}.")
    return values.astype(float)


SECONDS_IN = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3, "milliseconds": 1e-3}
SECONDS_IN |= {"us": 1e-6, "μs": 1e-6, "usec": 1e-6, "microseconds": 1e-6, "ns": 1e-9, "nanoseconds": 1e-9, "min": 60.0}

_UNIT_IN_BRACKETS = re.compile(r"(.+?)\s*[(\[]\s*(?:in )?([^()\[\]]+?)\s*[)\]]")
_TIME_WITH_UNIT = re.compile(rf"\d[\d.,e+-]*\s*(?:µs|{'|'.join(SECONDS_IN)})", re.IGNORECASE)
_LAST_WORD = re.compile(r"(.+?)[ _/-]+(?:in[ _])?([^\W_]+)")
# Outside brackets, `min` is more often a minimum.
_BARE_UNITS = SECONDS_IN.keys() - {"min"}


def split_unit(name: str) -> tuple[str, str]:
    """`solve` and `ms` for `solve (ms)` or `solve_ms`. A unit of time alone stands for `time`."""
    if name_key(name) in _BARE_UNITS:
        return "time", name_key(name)
    if match := _UNIT_IN_BRACKETS.fullmatch(name):
        return match[1], name_key(match[2])
    if (last := _LAST_WORD.fullmatch(name)) and name_key(last[2]) in _BARE_UNITS:
        return last[1], name_key(last[2])
    return name, ""


def refuse_units_in_cells(text: pd.DataFrame, source: str) -> None:
    """Columns of text are passed over, which must not happen to one of times."""
    for name in text.columns:
        cells = text[name].dropna().astype(str)
        if len(cells) and cells.str.fullmatch(_TIME_WITH_UNIT).all():
            raise InputError(
                f"{source}, line {cells.index[0]}: {cells.iloc[0]!r} in the column {name!r} has its unit beside it. "
                "Leave the numbers bare, and put the unit in the column's name, as in `solve_ms`."
            )
