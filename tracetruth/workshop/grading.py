"""Marking a class's answer sheets."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from tracetruth.formats.tables import name_key
from tracetruth.support.errors import InputError
from tracetruth.support.output import new_folder
from tracetruth.workshop.key import KEY_FILE, Student, WorkshopKey, read_key
from tracetruth.workshop.marking import Mark, mark_exercise
from tracetruth.workshop.roster import folder_name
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
        rows = []
        for sheet in self.sheets:
            points = {mark.number: mark.points for mark in sheet.marks}
            each = {f"exercise_{one.number}": points.get(one.number) for one in self.key.students[0].solutions}
            percent = None if sheet.points is None else round(100 * sheet.points / self.out_of, 1)
            totals = {"student": sheet.student, "points": sheet.points, "out_of": self.out_of, "percent": percent}
            rows.append({**totals, **each, "sheet": str(sheet.path or ""), "notes": " ".join(sheet.notes)})
        return pd.DataFrame(rows)

    def write(self, folder: str | Path, *, force: bool = False) -> None:
        """Write `marks.csv`, and in `feedback/` a text for each marked student, named like their pack."""
        with new_folder(Path(folder), force=force) as draft:
            write_table(self.to_frame(), draft / MARKS_FILE)
            (draft / "feedback").mkdir()
            for student in self.key.students:
                texts = [self._feedback(each) for each in self.sheets if each.marks and each.student == student.name]
                if texts:
                    (draft / "feedback" / f"{student.folder}.txt").write_text("\n\n".join(texts), encoding="utf-8")

    def _feedback(self, sheet: MarkedSheet) -> str:
        lines = [self.key.title, f"{sheet.student}: {sheet.points:g} of {self.out_of} points", *sheet.notes]
        for mark in sheet.marks:
            lines += ["", f"Exercise {mark.number}, {mark.title}: {mark.points:g} of {mark.out_of}"]
            lines += [f"  {line}" for line in mark.feedback]
        return "\n".join(lines) + "\n"


def grade_workshop(workshop: str | Path, sheets: str | Path | Iterable[str | Path]) -> Grades:
    """Mark answer sheets, or the folders that hold them, against the key in the folder `workshop`.

    A sheet that cannot be read gets a note, and the others are marked all the same.
    """
    key = read_key(workshop)
    sources = [Path(sheets)] if isinstance(sheets, str | Path) else [Path(each) for each in sheets]
    paths = {path.resolve(): path for source in sources for path in _sheet_files(source)}
    if not paths:
        raise InputError(f"There are no answer sheets in {', '.join(map(str, sources))}.")
    marked = [_marked(path, key) for path in paths.values()]
    ordered = [sheet for student in key.students for sheet in _sheets_of(student, marked)]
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
    except InputError as error:
        owner = _owner("", path, key)
        return MarkedSheet(owner.name if owner else "", path, notes=(str(error),))
    student = _owner(sheet.student, path, key)
    if student is None:
        note = f"{path} is of no student in the key: its row `student` has {sheet.student!r}. Correct that row."
        return MarkedSheet("", path, notes=(note,))
    if sheet.workshop_id not in ("", key.workshop_id):
        note = f"{path} is from workshop {sheet.workshop_id}, and this key is for {key.workshop_id}. Use its own key."
        return MarkedSheet(student.name, path, notes=(note,))
    marks = tuple(mark_exercise(sheet.claims.get(each.number, ()), each) for each in student.solutions)
    return MarkedSheet(student.name, path, marks, _notes(sheet, marks), is_blank=not sheet.claims)


def _notes(sheet: Sheet, marks: tuple[Mark, ...]) -> tuple[str, ...]:
    unread = [f"Exercise {mark.number}: {text!r} was not understood." for mark in marks for text in mark.unread]
    unknown = sorted(sheet.claims.keys() - {mark.number for mark in marks})
    blank = [] if sheet.claims else ["The sheet is blank."]
    return (*sheet.notes, *unread, *(f"There is no exercise {number}." for number in unknown), *blank)


def _owner(stated: str, path: Path, key: WorkshopKey) -> Student | None:
    """By the sheet's own row, or else by the name of its file or folder."""
    for student in key.students:
        if name_key(stated.lstrip("'")) == name_key(student.name.lstrip("'")):
            return student
    for name in map(folder_name, (path.stem, path.resolve().parent.name)):
        if owners := [student for student in key.students if f"-{student.folder}-" in f"-{name}-"]:
            return max(owners, key=lambda student: len(student.folder))
    return None


def _sheets_of(student: Student, marked: list[MarkedSheet]) -> list[MarkedSheet]:
    own = [sheet for sheet in marked if sheet.student == student.name]
    # The blank sheet often comes back beside the one that was filled in.
    own = [sheet for sheet in own if not sheet.is_blank] or own[:1]
    if (count := sum(bool(sheet.marks) for sheet in own)) > 1:
        return [replace(sheet, notes=(f"This student has {count} sheets.", *sheet.notes)) for sheet in own]
    return own or [MarkedSheet(student.name, None, notes=("No sheet was handed in.",))]
