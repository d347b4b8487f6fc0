"""Who takes part, and a safe folder name for each."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from tracetruth.formats.tables import find_column, name_key, read_cells
from tracetruth.formats.tables.layout import WHOLE_LINE, find_layout
from tracetruth.support.errors import InputError
from tracetruth.support.limits import Limit
from tracetruth.support.text import read_text

STUDENTS = Limit("students", "TRACETRUTH_MAX_STUDENTS", 5_000)

_FULL = ("name", "full name", "student name", "student", "students", "names", "participant")
_FIRST = ("first name", "given name", "forename", "first")
_LAST = ("last name", "family name", "surname", "last")
_IDS = ("id", "student id", "id number", "username", "login", "email", "email address")
_HEADINGS = (*_FULL, *_FIRST, *_LAST, *_IDS)
_RESERVED_ON_WINDOWS = re.compile(r"con|prn|aux|nul|com\d|lpt\d")
_LONGEST_FOLDER = 40


def numbered_students(count: int) -> list[str]:
    if count < 1:
        raise InputError(f"The number of students must be 1 or more, not {count}.")
    STUDENTS.check(count, "The workshop")
    return [f"Student {number:02d}" for number in range(1, count + 1)]


def read_roster(path: Path) -> list[str]:
    """The names in a table with a heading such as `name`, or in a list of one name a line."""
    text = read_text(path) if path.suffix.lower() not in (".xlsx", ".xls", ".ods") else ""
    if text and not find_column(find_layout(text, str(path), _HEADINGS).names, *_HEADINGS):
        return _listed_names(text, path)
    table = read_cells(path, expected=_HEADINGS)
    first, last, full, known_as = (find_column(table.columns, *names) for names in (_FIRST, _LAST, _FULL, _IDS))
    # Beside a first name, `name` is the family name.
    parts = [first, last or full] if first else [full or last or known_as]
    names = [" ".join(" ".join(row).split()) for row in table[[part for part in parts if part]].to_numpy()]
    ids = table[known_as].tolist() if known_as else [""] * len(names)
    repeats = Counter(map(name_key, names))
    told_apart = (
        f"{name} ({own_id})" if name and own_id and repeats[name_key(name)] > 1 else name or own_id
        for name, own_id in zip(names, ids, strict=True)
    )
    return [name for name in told_apart if name]


def _listed_names(text: str, path: Path) -> list[str]:
    lines = [line.strip().rstrip(",;").strip() for line in text.splitlines()]
    names = [" ".join(line.strip('"').split()) for line in lines if line and not line.startswith("#")]
    # One comma is `Family, Given`.
    has_columns = any(re.search(r"[;\t@]|,.*,", line) for line in lines if not line.startswith("#"))
    if has_columns and find_layout(text, str(path)).separator != WHOLE_LINE:
        raise InputError(f"{path} has several columns, and none is headed `name`. Add a first row that names them.")
    return [name for name in names if name]


def checked_names(names: Sequence[str]) -> list[str]:
    tidy = [" ".join(unicodedata.normalize("NFC", name).split()) for name in names]
    if not tidy or not all(tidy):
        raise InputError("A workshop needs at least one student, and each needs a name.")
    STUDENTS.check(len(tidy), "The roster")
    repeats = Counter(map(name_key, tidy))
    if twice := [name for name in tidy if repeats[name_key(name)] > 1]:
        raise InputError(f"The roster has {twice[0]!r} twice. Tell them apart, for example with a column `id`.")
    return tidy


def folder_name(name: str) -> str:
    """Its letters and digits, joined by dashes."""
    words = re.findall(r"[^\W_]+", unicodedata.normalize("NFC", name).casefold())
    stem = "-".join(words)[:_LONGEST_FOLDER].strip("-") or "student"
    return f"student-{stem}" if _RESERVED_ON_WINDOWS.fullmatch(stem) else stem


def folder_names(names: Sequence[str]) -> list[str]:
    """Different from each other, even where letter case does not count."""
    folders: dict[str, None] = {}
    for stem in map(folder_name, names):
        choices = (f"{stem}-{number}" if number > 1 else stem for number in range(1, len(names) + 2))
        folders[next(choice for choice in choices if choice not in folders)] = None
    return list(folders)
