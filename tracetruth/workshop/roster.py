"""Who takes part, and a safe folder name for each."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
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


@dataclass(frozen=True)
class Person:
    name: str
    id: str = ""


def numbered_students(count: int) -> list[Person]:
    if count < 1:
        raise InputError(f"The number of students must be 1 or more, not {count}.")
    STUDENTS.check(count, "The workshop")
    return [Person(f"Student {number:02d}") for number in range(1, count + 1)]


def read_roster(path: Path) -> list[Person]:
    """The names in a table with a heading such as `name`, or in a list of one name a line."""
    text = read_text(path) if path.suffix.lower() not in (".xlsx", ".xls", ".ods") else ""
    if text and not find_column(find_layout(text, str(path), _HEADINGS).names, *_HEADINGS):
        return [Person(name) for name in _listed_names(text, path)]
    table = read_cells(path, expected=_HEADINGS)
    first, last, full, known_as = (find_column(table.columns, *names) for names in (_FIRST, _LAST, _FULL, _IDS))
    # Beside a first name, `name` is the family name.
    parts = [first, last or full] if first else [full or last or known_as]
    names = [" ".join(" ".join(row).split()) for row in table[[part for part in parts if part]].to_numpy()]
    ids = table[known_as].tolist() if known_as else [""] * len(names)
    return [Person(name or own_id, own_id) for name, own_id in zip(names, ids, strict=True) if name or own_id]


def _listed_names(text: str, path: Path) -> list[str]:
    lines = [line.strip().rstrip(",;").strip() for line in text.splitlines()]
    names = [" ".join(line.strip('"').split()) for line in lines if line and not line.startswith("#")]
    # One comma is `Family, Given`.
    has_columns = any(re.search(r"[;\t@]|,.*,", line) for line in lines if not line.startswith("#"))
    if has_columns and find_layout(text, str(path)).separator != WHOLE_LINE:
        raise InputError(f"{path} has several columns, and none is headed `name`. Add a first row that names them.")
    return [name for name in names if name]


def told_apart(people: Sequence[Person], before: Sequence[Person] = ()) -> list[Person]:
    """Each under a name that nobody else has. Variants are drawn from the name, so it must never change.

    Of equal names the first stays as it is, and the others gain their id. Those who were there `before` keep theirs.
    """
    tidy = [Person(" ".join(unicodedata.normalize("NFC", each.name).split()), each.id) for each in people]
    if not tidy or not all(each.name for each in tidy):
        raise InputError("A workshop needs at least one student, and each needs a name.")
    STUDENTS.check(len(tidy), "The roster")
    earlier_ids = {name_key(each.name): each.id for each in before}
    named: dict[str, Person] = {}
    for person in tidy:
        bare, with_id = person.name, f"{person.name} ({person.id})"
        is_taken = name_key(bare) in named or earlier_ids.get(name_key(bare)) not in (None, "", person.id)
        name = with_id if person.id and (is_taken or name_key(with_id) in earlier_ids) else bare
        if name_key(name) in named or (name_key(bare) in named and named[name_key(bare)].id == person.id):
            raise InputError(f"The roster has {bare!r} twice. Tell them apart, for example with a column `id`.")
        named[name_key(name)] = Person(name, person.id)
    return list(named.values())


def name_words(name: str) -> list[str]:
    """Its runs of letters and digits, with their marks: many scripts write vowels as marks."""
    kinds = ((char, unicodedata.category(char)) for char in unicodedata.normalize("NFC", name).casefold())
    # Cf are the invisible characters, such as the joiners within a word of Persian or Hindi.
    return "".join(char if kind[0] in "LMN" else " " for char, kind in kinds if kind != "Cf").split()


def folder_name(name: str) -> str:
    """Its words, joined by dashes."""
    stem = "-".join(name_words(name))[:_LONGEST_FOLDER].strip("-") or "student"
    return f"student-{stem}" if _RESERVED_ON_WINDOWS.fullmatch(stem) else stem


def folder_names(names: Sequence[str], before: Mapping[str, str] | None = None) -> list[str]:
    """Different from each other, even where letter case does not count. `before` has the folders already given out."""
    folders = dict(before or {})
    taken = set(folders.values())
    for name in names:
        stem = folder_name(name)
        choices = (f"{stem}-{number}" if number > 1 else stem for number in range(1, len(taken) + 2))
        taken.add(folders.setdefault(name, next(choice for choice in choices if choice not in taken)))
    return [folders[name] for name in names]
