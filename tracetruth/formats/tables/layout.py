"""Where the table is in a file that someone typed or saved: its separator, its header and its rows."""

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median_high

from tracetruth.formats.tables.cells import is_number
from tracetruth.formats.tables.columns import name_key
from tracetruth.support.errors import InputError

SPACES = " "
WHOLE_LINE = "\0"
# Where two fit equally well the earlier wins, since a comma may also be a decimal mark.
_SEPARATORS = ("\t", ";", ",", "|")
# Enough to outnumber any title and export details.
_SAMPLE_ROWS = 200
_MOST_TITLE_ROWS = 20

_SEPARATOR_LINE = re.compile(r'\A\s*"?sep=(.)"?[,;\t ]*$', re.IGNORECASE | re.MULTILINE)
_FENCE_OR_RULE = re.compile(r"^(?:```[\w ]*|[ |:]*---[ |:+-]*)$", re.MULTILINE)
_COMMENT = re.compile(r"#+(?:\s+|$)")
_UNIT = re.compile(r"[(\[][^\W\d][\w/]*[)\]]")
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\ufeff\u200b]")


@dataclass(frozen=True)
class Row:
    line: int
    cells: list[str]

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def has_numbers(self) -> bool:
        return any(map(is_number, self.cells))

    @property
    def is_comment(self) -> bool:
        return bool(_COMMENT.match(self.cells[0]))


@dataclass(frozen=True)
class Layout:
    separator: str
    names: list[str]
    rows: list[Row]


def find_layout(text: str, source: str, expected: Collection[str] = (), most_rows: int | None = None) -> Layout:
    """The table in `text`. A row that holds one of the `expected` names is its header."""
    text = _FENCE_OR_RULE.sub("", _INVISIBLE.sub("", unicodedata.normalize("NFC", text)))
    stated = _SEPARATOR_LINE.match(text)
    if stated:
        text = "\n" * stated[0].count("\n") + text[stated.end() :]
    keys = set(map(name_key, expected))
    separator = stated[1] if stated else _guess_separator(text, keys)
    rows = list(islice(_rows(text, separator, source), most_rows))
    if not rows:
        raise InputError(f"{source} is empty. A table needs a row of column names, and rows of values below it.")
    start = _header_position(rows[:_SAMPLE_ROWS], keys)
    header, body = rows[start], rows[start + 1 :]
    if all(is_number(cell) for cell in header.cells if cell):
        return Layout(separator, [""] * len(header.cells), rows[start:])
    # Files that were joined with `cat` repeat their header.
    body = [row for row in body if row.cells != header.cells and not (row.is_comment and row.filled < header.filled)]
    names = _names(header, separator)
    if separator == SPACES and body:
        names = _with_words_joined(names, text.split("\n")[header.line - 1], max(row.filled for row in body))
    return Layout(separator, names, body)


def _rows(text: str, separator: str, source: str, *, strict: bool = True) -> Iterator[Row]:
    """The rows that hold anything, with their cells trimmed."""
    if separator == SPACES:
        text = text.replace("\t", " ")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if strict and reader.line_num > line and cells[-1].endswith("\n") and text.count('"') % 2:
                raise InputError(f'{source}, line {line}: a quotation mark (") is never closed. Close or remove it.')
            if separator == SPACES:
                cells = _with_units_joined(cells)
            if any(trimmed := [cell.strip() for cell in cells]):
                yield Row(line, trimmed)
            line = reader.line_num + 1
    except csv.Error as error:
        if strict:
            raise InputError(f"{source}, line {line}: {error}. Is a quotation mark left open?") from error


def _with_units_joined(cells: list[str]) -> list[str]:
    """`Latency (us)` is one name, also where spaces separate the columns."""
    joined: list[str] = []
    for cell in cells:
        if joined and _UNIT.fullmatch(cell) and joined[-1][-1:].isalpha():
            joined[-1] += f" {cell}"
        else:
            joined.append(cell)
    return joined


def _guess_separator(text: str, expected: set[str]) -> str:
    samples = {
        separator: list(islice(_rows(text, separator, "", strict=False), _SAMPLE_ROWS))
        for separator in (*_SEPARATORS, SPACES, WHOLE_LINE)
    }
    named = {
        separator: max((_expected_names(row, expected) for row in rows[:_MOST_TITLE_ROWS]), default=0)
        for separator, rows in samples.items()
    }
    if named[WHOLE_LINE] and max(named.values()) == 1:
        return WHOLE_LINE
    best = max(_SEPARATORS, key=lambda separator: (named[separator], _regularity(samples[separator])))
    if named[best] > 1 or (_regularity(samples[best]) > 0 and not _is_one_column_of_numbers(samples)):
        return best
    # Spaces separate only where there are numbers between them: a list of full names is one column.
    spaced = samples[SPACES]
    return SPACES if _regularity(spaced) >= 0.5 and spaced[-1].has_numbers and _fits_header(spaced) else WHOLE_LINE


def _regularity(rows: list[Row]) -> float:
    """The share of rows that have the most usual number of cells; 0 if most rows are not split at all."""
    widths = [len(row.cells) for row in rows if not row.is_comment]
    split = Counter(width for width in widths if width > 1)
    return max(split.values()) / len(widths) if split and 3 * split.total() >= len(widths) else 0.0


def _fits_header(rows: list[Row]) -> bool:
    return any(row.filled - row.is_comment == rows[-1].filled and not row.has_numbers for row in rows) or all(
        is_number(cell) for cell in rows[-1].cells if cell
    )


def _is_one_column_of_numbers(samples: dict[str, list[Row]]) -> bool:
    """One name above values such as 1,5."""
    lines = samples[WHOLE_LINE]
    return len(lines) > 1 and "," not in lines[0].cells[0] and all(is_number(row.cells[0]) for row in lines[1:])


def _expected_names(row: Row, expected: set[str]) -> int:
    return len(expected.intersection(map(name_key, row.cells))) if expected else 0


def _header_position(rows: list[Row], expected: set[str]) -> int:
    top = rows[:_MOST_TITLE_ROWS]
    named = [_expected_names(row, expected) for row in top]
    if max(named):
        return max(range(len(top)), key=lambda position: (named[position], top[position].filled))
    usual = median_high(row.filled for row in rows[len(rows) // 2 :])
    # pandas and R leave the name of their first column empty.
    full = [
        position
        for position, row in enumerate(rows)
        if row.filled >= usual or (row.filled == usual - 1 > 0 and row.cells[0] == "" and not row.has_numbers)
    ]
    for before, position in pairwise(full[:_MOST_TITLE_ROWS]):
        above, row = rows[before], rows[position]
        set_apart = above.is_comment or row.line > rows[position - 1].line + 1
        if set_apart and not row.has_numbers and all(below.has_numbers for below in rows[position + 1 :] or [row]):
            return position
    return full[0]


def _names(header: Row, separator: str) -> list[str]:
    if not header.is_comment or (header.cells[0] == "#" and separator != SPACES):
        return header.cells
    first = _COMMENT.sub("", header.cells[0], count=1)
    return [first, *header.cells[1:]] if first else header.cells[1:]


def _with_words_joined(names: list[str], line: str, columns: int) -> list[str]:
    """`# Size    Avg Latency(us)` above two columns is two names: the wider gaps separate them."""
    phrases = re.split(r"\s{2,}|\t", line.strip().lstrip("#").strip())
    return phrases if len(phrases) == columns < len(list(filter(None, names))) else names
