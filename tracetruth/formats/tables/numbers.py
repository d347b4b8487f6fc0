"""Numbers as people write them: 1234.5, 1,234.5, 1.234,5, 1 234,5 and 12%."""

import re
import unicodedata
from collections.abc import Iterable

# "none" in lower case is left out, because it is a usual setting of a knob.
_MISSING = re.compile(r"|None|(?i:n/?a|n\.a\.|-?nan|null|<na>|#n/a|#[a-z/0]+[!?])|[-\u2013\u2014?.]|--")
_WRITTEN_WITH = {
    mark: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+|\d+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][+-]?\d+)? ?%?|[+-]?(?i:inf|infinity)",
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


def shown_marks(marks: Iterable[str]) -> set[str]:
    """The decimal marks that some cell proves, given each cell's `decimal_marks`."""
    return set(marks) & {".", ","}


def to_number(cell: str, mark: str) -> float:
    digits = re.sub(rf"[{',' if mark == '.' else '.'} '\u2019%]", "", _plain(cell)).replace(",", ".")
    return float(digits) / 100 if cell.endswith("%") else float(digits)
