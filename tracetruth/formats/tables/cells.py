"""What one cell means: numbers as people write them (1,234.5, 1.234,5, 12%), labels, and text that stays text."""

import csv
import io
import re
import unicodedata
import warnings

import pandas as pd

from tracetruth.support.errors import TracetruthWarning

# "none" in lower case is left out, because it is a usual setting of a knob.
_MISSING = re.compile(r"|None|(?i:n/?a|n\.a\.|-?nan|null|<na>|#n/a|#[a-z/0]+[!?])|[-\u2013\u2014?.]|--")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?:[1-9]\d{{0,2}}([{group} '\u2019])\d{{3}}(?:\1\d{{3}})*(?:[{mark}]\d*)?"
        rf"|(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:[eE][+-]?\d+)?) ?%?|[+-]?(?i:inf|infinity)",
        re.ASCII,
    )
    for mark, group in ((".", ","), (",", "."))
}


def _plain(cell: str) -> str:
    return cell if cell.isascii() else unicodedata.normalize("NFKC", cell).replace("\u2212", "-")


def is_missing(cell: str) -> bool:
    return bool(_MISSING.fullmatch(cell))


def decimal_marks(cell: str) -> str:
    """The decimal marks under which the cell is a number: both for 12 and 1,234, and none for text."""
    cell = _plain(cell)
    return "".join(mark for mark, pattern in _WRITTEN_WITH.items() if pattern.fullmatch(cell))


def is_number(cell: str) -> bool:
    return bool(decimal_marks(cell))


def to_number(cell: str, mark: str) -> float:
    digits = re.sub(rf"[{',' if mark == '.' else '.'} '\u2019%]", "", _plain(cell)).replace(",", ".")
    return float(digits) / 100 if cell.endswith("%") else float(digits)


# Spellings that are both common are meant to differ, as with the options -o and -O.
_RARE = 0.25


def one_spelling(column: "pd.Series[str]") -> "pd.Series[str]":
    """`Sorted` among many `sorted` becomes `sorted`, with a warning."""
    commonest: dict[str, str] = {}
    usual = {word: commonest.setdefault(_key(word), word) for word in column.value_counts().index}
    odd = [word for word in usual if word != usual[word]]
    if not odd or column.isin(odd).sum() > _RARE * column.isin([usual[word] for word in odd]).sum():
        return column
    message = f"In the column {column.name!r}, {odd[0]!r} is read as {usual[odd[0]]!r}."
    warnings.warn(message, TracetruthWarning, stacklevel=2)
    return column.map(usual)


def _key(word: str) -> str:
    return unicodedata.normalize("NFKC", word).casefold().strip(" .")


_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def table_text(frame: pd.DataFrame) -> str:
    """CSV without the index. Text that a spreadsheet would run as a formula gets a `'`, which the readers remove."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_written, frame.columns))
    writer.writerows(zip(*(map(_written, values.tolist()) for _, values in frame.items()), strict=True))
    return out.getvalue()


def _written(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return "" if value is None or value is pd.NA or value != value else value


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
