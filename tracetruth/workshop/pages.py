"""The handout, the worked solutions and the teacher's overview, as HTML that needs no network and no script."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from tracetruth.data.finding import KINDS
from tracetruth.support.wording import duration
from tracetruth.workshop.building import Built, Task
from tracetruth.workshop.course import Course
from tracetruth.workshop.key import STUDENTS, Student, WorkshopKey
from tracetruth.workshop.marking import model_answers
from tracetruth.workshop.questions import QUESTIONS
from tracetruth.workshop.sheets import sheet_name


def _prose(text: str) -> Markup:
    """A blank line starts a paragraph, and backticks mark code. All else stays text."""
    marked = re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(text.strip())))
    return Markup("".join(f"<p>{paragraph}</p>" for paragraph in re.split(r"\n\s*\n", marked) if paragraph))


@cache
def _environment() -> Environment:
    loader = PackageLoader("tracetruth.workshop")
    environment = Environment(
        loader=loader, autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"prose": _prose, "duration": duration, "answers": model_answers}
    environment.globals |= {"questions": QUESTIONS, "kinds": KINDS}
    return environment


def _write(folder: Path, page: str, **values: Any) -> None:
    (folder / page).write_text(_environment().get_template(page).render(values), encoding="utf-8")


def write_handout(course: Course, student: Student, tasks: Sequence[Task], folder: Path) -> None:
    shown = {"title": course.title, "introduction": course.introduction, "name": student.name}
    _write(folder, "handout.html", **shown, sheet=sheet_name(student), tasks=tasks)


def write_solutions(course: Course, student: Student, built: Sequence[Built], folder: Path) -> None:
    pack = f"../../{STUDENTS}/{student.folder}"
    _write(folder, "solutions.html", title=course.title, name=student.name, pack=pack, exercises=built)


def write_overview(key: WorkshopKey, folder: Path) -> None:
    _write(folder, "index.html", title=key.title, students=key.students, key=key)
