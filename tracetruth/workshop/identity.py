"""Whose a sheet is, and which pack it answers. Where the signs disagree, that is said and nothing is guessed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tracetruth.formats.tables import name_key
from tracetruth.support.errors import InputError
from tracetruth.workshop.key import Student, WorkshopKey
from tracetruth.workshop.roster import folder_name, name_words
from tracetruth.workshop.sheets import Sheet

# What browsers and file managers add to the name of a second copy.
_COPY_MARK = re.compile(r"\s*(\(\d+\)|[- ]+copy( \d+)?)$", re.IGNORECASE)
# A learning platform puts its own words before the name of an upload.
_UP_TO_ANSWERS = re.compile(r"^.*answers[-_ ]+", re.IGNORECASE)


@dataclass(frozen=True)
class Owner:
    student: Student
    notes: tuple[str, ...] = ()


def owner_of(sheet: Sheet, path: Path, key: WorkshopKey) -> Owner:
    """The sheet's row `student`, its row `pack` and the name of its file must not point to different students."""
    everyone = [student for each in (key, *key.earlier) for student in each.students]
    candidates = _of_its_workshop(sheet, path, key)
    holder = next((student for student in candidates if sheet.pack and student.pack == sheet.pack), None)
    if sheet.pack and holder is None:
        raise InputError(f"{path} is for pack {sheet.pack}, which this key does not have. Use the key it came with.")
    stated, filed = _named(sheet.student, everyone), named_by_path(path, everyone)
    if holder and len(filed) == 1 and filed <= stated and holder.name not in filed:
        # Both the row and the file were renamed on purpose.
        source = f"This sheet was made from the one that was handed to {holder.name}."
        return Owner(_only_pack(filed.pop(), candidates, path), (source,))
    signs = {"its row `student`": stated, "its row `pack`": {holder.name} if holder else set(), "its path": filed}
    signs = {sign: names for sign, names in signs.items() if names}
    if not signs or (sheet.student and not stated and not holder):
        raise InputError(f"{path} is of no student in the key: its row `student` has {sheet.student!r}. Correct it.")
    agreed = set.intersection(*signs.values())
    if len(agreed) != 1:
        said = ", and ".join(f"{sign} points to {' or '.join(sorted(names))}" for sign, names in signs.items())
        raise InputError(f"{path} is not marked, because {said}. Name both the row and the file as in the pack.")
    student = holder or _only_pack(agreed.pop(), candidates, path)
    if sheet.id and student.id and sheet.id.lstrip("'0") != student.id.lstrip("0"):
        raise InputError(
            f"{path} has the id {sheet.id}, and {student.name} has {student.id}. Use the key it came with."
        )
    is_exact = _same(sheet.student, student.name)
    return Owner(student, () if is_exact else (f"Its row `student` has {sheet.student!r}; it is {student.name}'s.",))


def _of_its_workshop(sheet: Sheet, path: Path, key: WorkshopKey) -> list[Student]:
    keys = [each for each in (key, *key.earlier) if sheet.workshop_id in ("", each.workshop_id)]
    if not keys:
        raise InputError(
            f"{path} is from workshop {sheet.workshop_id}, and this key is for {key.workshop_id}. Use its own key."
        )
    # One secret gives other packs in another release. Only sheets of the first format were handed out without a code.
    is_uncoded = bool(sheet.workshop_id) and sheet.format == 1
    students = [student for each in keys for student in each.students if not (is_uncoded and student.pack)]
    if not students:
        raise InputError(f"{path} was handed out by an earlier release of tracetruth. Use the key it came with.")
    return students


def _only_pack(name: str, candidates: Sequence[Student], path: Path) -> Student:
    packs = [student for student in candidates if student.name == name]
    if len(packs) != 1:
        raise InputError(
            f"{path} does not say which of {name}'s packs it answers. Copy the rows `workshop` and `pack` into it "
            "from the sheet that was handed out."
        )
    return packs[0]


def _same(typed: str, name: str) -> bool:
    # An apostrophe keeps a spreadsheet from reading a name as a formula.
    return name_key(typed.lstrip("'")) == name_key(name.lstrip("'"))


def _named(text: str, students: Sequence[Student]) -> set[str]:
    """Those who have this name, with or without their id; or else its words in another order."""
    bare = [(student.name, student.name.removesuffix(f" ({student.id})")) for student in students]
    exact = {name for name, short in bare if _same(text, name) or _same(text, short)}
    words = sorted(name_words(text))
    return exact or {name for name, short in bare if words and words == sorted(name_words(short))}


def named_by_path(path: Path, students: Sequence[Student]) -> set[str]:
    """Those whom the whole name of the file stands for, or else that of its folder. A part of a name never counts."""
    for text in (_UP_TO_ANSWERS.sub("", path.stem), path.resolve().parent.name):
        # Brackets may hold an id, so the name is tried as it is first.
        for each in filter(name_words, (text, _COPY_MARK.sub("", text))):
            by_folder = {student.name for student in students if student.folder == folder_name(each)}
            if names := by_folder or _named(each, students):
                return names
    return set()
