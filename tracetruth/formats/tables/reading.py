"""From the text of a table to its cells, and from those to numbers."""

import re
import warnings
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd

from tracetruth.formats.tables.ambiguity import choose_decimal_marks, summary_lines
from tracetruth.formats.tables.cells import decimal_marks, is_missing, is_number, to_number, unescaped
from tracetruth.formats.tables.columns import name_key
from tracetruth.formats.tables.layout import Layout, find_layout
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.text import first_text, read_text

# A column with this share of numbers is meant to hold nothing else, unless it repeats a few settings: 1, 2, auto.
_MOSTLY = 0.75
_MOST_SETTINGS = 20
_LARGEST_EXACT_INTEGER = 2**53
_ROWS_TO_RECOGNISE = 200

_UNIT = re.compile(
    r"[(\[].*[)\]]|[nuµm]?s|secs?|seconds|min|h|[kmgt]?i?b(/s)?|bytes|[kmg]?hz|%|#|count|units?|-|", re.I
)


def read_table(
    path: str | Path, *, expected: Collection[str] = (), text: Collection[str] = (), summaries: bool = True
) -> pd.DataFrame:
    """The table in a file, with numbers as numbers and missing values as NaN.

    `expected` are names that the header may hold, which tells it from title rows. Columns named in `text` stay text.
    Without `summaries`, rows of totals and means are left out. A row of units goes into `attrs["units"]`.
    """
    return parse_table(_file_text(Path(path)), str(path), expected=expected, text=text, summaries=summaries)


def parse_table(
    content: str, source: str, *, expected: Collection[str] = (), text: Collection[str] = (), summaries: bool = True
) -> pd.DataFrame:
    """As `read_table`, from the content of a file. Messages name it `source`."""
    cells, separator = _cells(content, source, expected)
    units = _units(cells)
    if units:
        warnings.warn(f"{source}, line {cells.index[0]}: read as a row of units.", TracetruthWarning, stacklevel=2)
    if units or (len(cells) and set(cells.iloc[0]) <= {"", "-"}):
        cells = cells.iloc[1:]
    kept_as_text = set(map(name_key, text))
    marks = {name: _marks(cells[name]) for name in cells.columns if name_key(name) not in kept_as_text}
    if not summaries and (lines := summary_lines(cells, marks, source)):
        cells = cells.drop(index=lines)
        marks = {name: {cell: own[cell] for cell in cells[name].unique() if cell in own} for name, own in marks.items()}
    marks = {name: own for name, own in marks.items() if _holds_numbers(cells[name], own, source)}
    table = cells.mask(cells == "")
    for name, mark in choose_decimal_marks(cells, marks, separator, source).items():
        table[name] = _as_numbers(cells[name], {cell: to_number(cell, mark) for cell in marks[name]})
    table.attrs["units"] = units
    return table


def _marks(cells: "pd.Series[str]") -> dict[str, str]:
    return {cell: decimal_marks(cell) for cell in cells.unique() if not is_missing(cell)}


def read_cells(path: str | Path, *, expected: Collection[str] = ()) -> pd.DataFrame:
    """The table in a file with every cell as trimmed text; an empty cell is ""."""
    return _cells(_file_text(Path(path)), str(path), expected)[0]


def column_names(path: str | Path, *, expected: Collection[str] = ()) -> list[str]:
    """The header, from the start of the file alone. Empty if this is no table; never an error."""
    try:
        start = first_text(Path(path))
        if re.match(r'\s*(?:<|\{|\[\s*[\[{"\d])', start):
            return []
        return [name for name in find_layout(start, "", expected, _ROWS_TO_RECOGNISE).names if name]
    except (InputError, OSError):
        return []


def _file_text(path: Path) -> str:
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers") and path.is_file() and not first_text(path):
        raise InputError(f"{path} is a spreadsheet's own file. Save the sheet as CSV.")
    text = read_text(path)
    if re.match(r'\s*(?:\{\s*"|\[\s*\{|<\?xml)', text):
        raise InputError(f"{path} is JSON or XML, and a CSV table is needed.")
    return text


def _cells(text: str, source: str, expected: Collection[str]) -> tuple[pd.DataFrame, str]:
    layout = find_layout(text, source, expected)
    _check_widths(layout, source, ends_cleanly=text.endswith("\n"))
    columns: dict[str, list[str]] = {}
    for position, name in enumerate(layout.names):
        cells = [unescaped(row.cells[position]) if position < len(row.cells) else "" for row in layout.rows]
        if name or any(cells):
            name = unescaped(" ".join(name.split())) or f"column {position + 1}"
            if name in columns:
                raise InputError(f"{source} has two columns named {name!r}. Rename or remove one.")
            columns[name] = cells
    lines = pd.Index([row.line for row in layout.rows], name="line", dtype=int)
    return pd.DataFrame(columns, index=lines, dtype=str), layout.separator


def _check_widths(layout: Layout, source: str, *, ends_cleanly: bool) -> None:
    width = len(layout.names)
    for row in layout.rows:
        if any(row.cells[width:]):
            raise InputError(
                f"{source}, line {row.line}: there are {len(row.cells)} values for {width} columns. "
                "Name every column, and put quotation marks around a value that holds the separator."
            )
    short = [row for row in layout.rows if len(row.cells) < width]
    if not ends_cleanly and len(layout.rows) > _MOST_SETTINGS and short == layout.rows[-1:]:
        raise InputError(f"{source}, line {short[0].line}: the file ends in the middle of a row. Was it cut off?")


def _units(cells: pd.DataFrame) -> dict[str, str]:
    """The units by column, if the first row holds nothing else and there are numbers under them."""
    if len(cells) < 2 or not all(_UNIT.fullmatch(cell) for cell in cells.iloc[0]):
        return {}
    units = {str(name): cell.strip("()[]") for name, cell in cells.iloc[0].items() if not is_missing(cell)}
    return units if any(is_number(cells[name].iloc[1]) for name in units) else {}


def _holds_numbers(cells: "pd.Series[str]", marks: dict[str, str], source: str) -> bool:
    words = [cell for cell, mark in marks.items() if not mark]
    if not words:
        return True
    wrong, given = cells[cells.isin(words)], cells.isin(marks).sum()
    is_setting = len(marks) <= min(_MOST_SETTINGS, given / 2) and len(wrong) > len(words)
    if len(wrong) <= (1 - _MOSTLY) * given and not is_setting:
        raise InputError(
            f"{source}, line {wrong.index[0]}: {wrong.iloc[0]!r} is not a number, unlike the rest of the column "
            f"{cells.name!r}. Correct it, or leave the cell empty."
        )
    return False


def _as_numbers(cells: "pd.Series[str]", numbers: dict[str, float]) -> "pd.Series[float] | pd.Series[int]":
    values = cells.map(numbers).astype(float)
    is_whole = ((values.abs() < _LARGEST_EXACT_INTEGER) & (values == values.round())).all()
    return values.astype(np.int64) if is_whole else values
