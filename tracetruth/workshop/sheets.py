"""Answer sheets: a CSV table with one answer a row."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tracetruth.formats.tables import find_column, read_cells, table_text
from tracetruth.formats.tables.layout import find_layout
from tracetruth.support.errors import InputError
from tracetruth.support.text import first_text, read_text
from tracetruth.workshop.key import Solution, Student
from tracetruth.workshop.marking import Claim, model_answers
from tracetruth.workshop.questions import ABOUT_THE_RUN, QUESTIONS
from tracetruth.workshop.typed import is_blank, plain

SHEET_FORMAT = 2
_COLUMNS = ("exercise", "question", "asks", "answer")
_LABEL = re.compile(r"([a-z]+?)s?[ _-]*(\d?)[:?.]?")
_NUMBER = re.compile(r"\d{1,6}(\.\d+)?(e\+\d\d?)?", re.IGNORECASE)
_SINGULAR = {name.removesuffix("s"): name for name in QUESTIONS}


@dataclass(frozen=True)
class Sheet:
    student: str
    id: str
    workshop_id: str
    pack: str
    format: int | None
    claims: Mapping[int, Sequence[Claim]]
    """By exercise."""
    notes: tuple[str, ...]
    """Rows that were passed over."""


def sheet_name(student: Student) -> str:
    return f"answers-{student.folder}.csv"


def write_table(table: pd.DataFrame, path: Path) -> None:
    text = table_text(table)
    # Excel takes a file without the mark for a legacy encoding.
    path.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")


def write_sheet(student: Student, workshop_id: str, folder: Path, *, solved: bool = False) -> None:
    about = {"student": student.name, "id": student.id, "workshop": workshop_id, "pack": student.pack}
    about["format"] = str(SHEET_FORMAT)
    rows = [("", name, "Leave this as it is", value) for name, value in about.items() if value]
    rows += [row for solution in student.solutions for row in _rows(solution, solved)]
    write_table(pd.DataFrame(rows, columns=list(_COLUMNS)), folder / sheet_name(student))


def _rows(solution: Solution, solved: bool) -> Iterator[tuple[str, str, str, str]]:
    answers = dict(enumerate(model_answers(solution))) if solved else {}
    for slot in range(solution.problems):
        for name in (name for name in solution.questions if not slot or name not in ABOUT_THE_RUN):
            label = f"{name} {slot + 1}" if slot else name
            asks = "Is anything else wrong?" if slot and name == "problem" else QUESTIONS[name].asks
            yield str(solution.number), label, asks, answers.get(slot, {}).get(name, "")


def read_sheet(path: Path) -> Sheet:
    about: dict[str, str] = {}
    slots: dict[int, dict[str, dict[str, str]]] = {}
    notes, number = [], None
    for line, exercise, question, answer in _cells(path):
        if plain(question) in ("student", "name", "id", "workshop", "pack", "format"):
            about[plain(question)] = answer
            continue
        # A spreadsheet user may write an exercise's number only once.
        if exercise:
            digits = _NUMBER.search(exercise)
            number = int(float(digits[0])) if digits else None
        label = _LABEL.fullmatch(plain(question))
        if is_blank(answer):
            continue
        if number is None or label is None or label[1] not in _SINGULAR:
            notes.append(f"Line {line} is no question of the sheet, and was passed over: {question!r}.")
            continue
        claim = slots.setdefault(number, {}).setdefault(label[2] or "1", {})
        if claim.setdefault(_SINGULAR[label[1]], answer) != answer:
            notes.append(f"Line {line} answers {question!r} of exercise {number} again. The first answer counts.")
    if (version := re.match(r"\d{1,6}", about.get("format", ""))) and int(version[0]) > SHEET_FORMAT:
        raise InputError(f"{path} has format {version[0]}, and this tracetruth reads up to format {SHEET_FORMAT}.")
    claims = {number: [claims[slot] for slot in sorted(claims)] for number, claims in slots.items()}
    return Sheet(
        student=about.get("student") or about.get("name", ""),
        id=about.get("id", ""),
        workshop_id=plain(about.get("workshop", "")),
        pack=plain(about.get("pack", "")),
        format=int(version[0]) if version else None,
        claims=claims,
        notes=tuple(notes),
    )


def is_untouched(path: Path) -> bool:
    """Whether it is a sheet without a single answer."""
    try:
        sheet = read_sheet(path)
    except InputError:
        return False
    return not sheet.claims and not sheet.notes


def _cells(path: Path) -> Iterator[tuple[int, str, str, str]]:
    """Each row's line, exercise, question and answer."""
    if not first_text(path):
        read_cells(path)  # It says why: the file is empty, or a spreadsheet's own.
    layout = find_layout(read_text(path), str(path), _COLUMNS)
    places = []
    for name in ("exercise", "question", "answer"):
        if (column := find_column(layout.names, name, f"{name}s")) is None:
            raise InputError(f"{path} is no answer sheet: it has no column `{name}`.")
        places.append(layout.names.index(column))
    is_last = not any(layout.names[places[-1] + 1 :])
    for row in layout.rows:
        cells = row.cells + [""] * (len(layout.names) - len(row.cells))
        exercise, question, answer = (cells[place] for place in places)
        if is_last:
            # In a text editor people type `3, 5` without quotation marks.
            answer = layout.separator.join(filter(None, cells[places[-1] :]))
        yield row.line, exercise, question, answer
