"""Marking a class's answer sheets."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from tracetruth.support.errors import InputError
from tracetruth.support.output import new_folder
from tracetruth.workshop.identity import named_by_path, owner_of
from tracetruth.workshop.key import KEY_FILE, WorkshopKey, read_key
from tracetruth.workshop.marking import Mark, mark_exercise
from tracetruth.workshop.sheets import Sheet, read_sheet, write_table

MARKS_FILE = "marks.csv"
_SHEET_ENDINGS = (".csv", ".tsv", ".txt", ".xlsx", ".xls", ".ods", ".numbers")
_EXERCISE_FOLDER = re.compile(r"exercise-\d+")


@dataclass(frozen=True)
class MarkedSheet:
    """A sheet, or a student who handed in none. Without `marks` it could not be marked, and `notes` say why."""

    student: str
    path: Path | None
    marks: tuple[Mark, ...] = ()
    notes: tuple[str, ...] = ()
    is_blank: bool = False

    @property
    def points(self) -> float | None:
        return round(sum(mark.points for mark in self.marks), 1) if self.marks else None

    @property
    def out_of(self) -> int:
        return sum(mark.out_of for mark in self.marks)


@dataclass(frozen=True)
class Grades:
    """The marks of a class."""

    key: WorkshopKey
    sheets: tuple[MarkedSheet, ...]
    """In the order of the roster. Those of no known student come last."""

    @property
    def out_of(self) -> int:
        return sum(solution.points for solution in self.key.students[0].solutions)

    def to_frame(self) -> pd.DataFrame:
        """A row per sheet: student, points, out_of, percent, a column per exercise, sheet and notes."""
        rows, count = [], max(len(self.key.students[0].solutions), *(len(sheet.marks) for sheet in self.sheets))
        for sheet in self.sheets:
            points, out_of = {mark.number: mark.points for mark in sheet.marks}, sheet.out_of or self.out_of
            each = {f"exercise_{number}": points.get(number) for number in range(1, count + 1)}
            percent = None if sheet.points is None else round(100 * sheet.points / out_of, 1)
            totals = {"student": sheet.student, "points": sheet.points, "out_of": out_of, "percent": percent}
            rows.append({**totals, **each, "sheet": str(sheet.path or ""), "notes": " ".join(sheet.notes)})
        return pd.DataFrame(rows)

    def write(self, folder: str | Path, *, force: bool = False) -> None:
        """Write `marks.csv`, and in `feedback/` a text for each marked student, named like their pack."""
        with new_folder(Path(folder), force=force) as draft:
            write_table(self.to_frame(), draft / MARKS_FILE)
            (draft / "feedback").mkdir()
            keys = (*reversed(self.key.earlier), self.key)
            for name, own in {student.name: student.folder for key in keys for student in key.students}.items():
                if texts := [self._feedback(each) for each in self.sheets if each.marks and each.student == name]:
                    (draft / "feedback" / f"{own}.txt").write_text("\n\n".join(texts), encoding="utf-8")

    def _feedback(self, sheet: MarkedSheet) -> str:
        lines = [self.key.title, f"{sheet.student}: {sheet.points:g} of {sheet.out_of} points", *sheet.notes]
        for mark in sheet.marks:
            lines += ["", f"Exercise {mark.number}, {mark.title}: {mark.points:g} of {mark.out_of}"]
            lines += [f"  {line}" for line in mark.feedback]
        return "\n".join(lines) + "\n"


def grade_workshop(workshop: str | Path, sheets: str | Path | Iterable[str | Path]) -> Grades:
    """Mark answer sheets, or the folders that hold them, against the key in the folder `workshop`.

    A sheet that cannot be read, or whose student is in doubt, gets a note and no points. The others are marked all
    the same. `create_workshop` has an example.

    Args:
        workshop: The folder that `create_workshop` wrote, its `teacher` folder, or the key itself.
        sheets: One or several CSV files, or folders that are searched for them.
    """
    key = read_key(workshop)
    sources = [Path(sheets)] if isinstance(sheets, str | Path) else [Path(each) for each in sheets]
    paths = {path.resolve(): path for source in sources for path in _sheet_files(source)}
    if not paths:
        raise InputError(f"There are no answer sheets in {', '.join(map(str, sources))}.")
    marked = [_marked(path, key) for path in paths.values()]
    names = dict.fromkeys([*(student.name for student in key.students), *(sheet.student for sheet in marked)])
    ordered = [sheet for name in names if name for sheet in _sheets_of(name, marked)]
    return Grades(key, (*ordered, *(sheet for sheet in marked if not sheet.student)))


def _sheet_files(source: Path) -> Iterator[Path]:
    if not source.exists():
        raise InputError(f"{source} does not exist.")
    if not source.is_dir():
        yield source
    for folder, inner, files in os.walk(source):
        # Students hand in whole packs, whose data has tables too; and the teacher's folder has solved sheets.
        is_key = KEY_FILE in files and Path(folder) != source
        kept = (name for name in inner if not name.startswith((".", "__")) and not _EXERCISE_FOLDER.fullmatch(name))
        inner[:] = [] if is_key else sorted(kept)
        names = (name for name in sorted(files) if name.lower().endswith(_SHEET_ENDINGS) and name[0] not in ".~")
        yield from (Path(folder, name) for name in names if not is_key)


def _marked(path: Path, key: WorkshopKey) -> MarkedSheet:
    try:
        sheet = read_sheet(path)
        owner = owner_of(sheet, path, key)
    except InputError as error:
        # It earns no marks, so it is merely listed beside the student whose name it bears.
        names = named_by_path(path, key.students)
        return MarkedSheet(names.pop() if len(names) == 1 else "", path, notes=(str(error),))
    student = owner.student
    marks = tuple(mark_exercise(sheet.claims.get(each.number, ()), each) for each in student.solutions)
    replaced = [] if student in key.students else ["It answers a pack that was replaced, and is marked for that one."]
    notes = (*owner.notes, *replaced, *_notes(sheet, marks))
    return MarkedSheet(student.name, path, marks, notes, is_blank=not sheet.claims)


def _notes(sheet: Sheet, marks: tuple[Mark, ...]) -> tuple[str, ...]:
    unread = [f"Exercise {mark.number}: {text!r} was not understood." for mark in marks for text in mark.unread]
    unknown = sorted(sheet.claims.keys() - {mark.number for mark in marks})
    blank = [] if sheet.claims else ["The sheet is blank."]
    return (*sheet.notes, *unread, *(f"There is no exercise {number}." for number in unknown), *blank)


def _sheets_of(name: str, marked: list[MarkedSheet]) -> list[MarkedSheet]:
    own = [sheet for sheet in marked if sheet.student == name]
    # The blank sheet often comes back beside the one that was filled in.
    own = [sheet for sheet in own if not sheet.is_blank] or own[:1]
    if (count := sum(bool(sheet.marks) for sheet in own)) > 1:
        return [replace(sheet, notes=(f"This student has {count} sheets.", *sheet.notes)) for sheet in own]
    return own or [MarkedSheet(name, None, notes=("No sheet was handed in.",))]
