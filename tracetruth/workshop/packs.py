"""Making a workshop: a pack for each student, and the teacher's key."""

import os
import secrets
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import closing
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path

from tracetruth.harness.running.runner import local_cores
from tracetruth.support.errors import InputError
from tracetruth.support.output import new_folder, refuse_existing
from tracetruth.workshop import pages
from tracetruth.workshop.building import Built, Job
from tracetruth.workshop.course import Course, load_course
from tracetruth.workshop.key import STUDENTS, TEACHER, Student, WorkshopKey, write_key
from tracetruth.workshop.roster import checked_names, folder_names, numbered_students, read_roster
from tracetruth.workshop.sheets import write_sheet
from tracetruth.workshop.workers import built_in_order

# Students can test a guess at the secret against their own data.
_SHORTEST_SECRET = 12
_EVERYONE = ""


def create_workshop(
    course: str | Path,
    students: int | str | Path | Sequence[str],
    out: str | Path,
    *,
    same: bool = False,
    secret: str | None = None,
    workers: int | None = None,
    force: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> WorkshopKey:
    """Write a pack per student into `out/students`, and the key into `out/teacher`.

    `course` is a file, or "half-day". `students` is a number, a roster file or a list of names. With `same`, all get
    one variant. The same `secret`, course and name give the same pack again; by default a new secret is drawn.
    `progress` is called with the steps done and their total.
    """
    loaded, names, out = load_course(course), _names(students), Path(out)
    if secret is not None and len(secret) < _SHORTEST_SECRET:
        raise InputError(f"A secret under {_SHORTEST_SECRET} characters can be guessed. Give a longer one, or none.")
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be 1 or more, not {workers}.")
    for part in (STUDENTS, TEACHER):
        refuse_existing(out / part, force=force)
    secret, folders = secret or secrets.token_hex(16), folder_names(names)
    with new_folder(out, force=force) as draft:
        owners = {folders[0]: _EVERYONE} if same else dict(zip(folders, names, strict=True))
        built = _build_all(loaded, owners, secret, draft.resolve(), workers or local_cores(), progress)
        for folder in folders[1:] if same else ():
            built[folder] = built[folders[0]]
            for part in (STUDENTS, TEACHER):
                shutil.copytree(draft / part / folders[0], draft / part / folder)
        listed = tuple(
            Student(name=name, folder=folder, solutions=tuple(each.solution for each in built[folder]))
            for name, folder in zip(names, folders, strict=True)
        )
        key = WorkshopKey(version=version("tracetruth"), title=loaded.title, secret=secret, students=listed)
        _write_papers(loaded, key, built, draft)
        _level_dates(draft / STUDENTS)
        # Workshops are often built on the machine that the students log in to.
        (draft / TEACHER).chmod(0o700)
    return key


def _names(students: int | str | Path | Sequence[str]) -> list[str]:
    if isinstance(students, int):
        return numbered_students(students)
    return checked_names(read_roster(Path(students)) if isinstance(students, str | Path) else students)


def _build_all(
    course: Course,
    owners: dict[str, str],
    secret: str,
    draft: Path,
    workers: int,
    progress: Callable[[int, int], None] | None,
) -> dict[str, list[Built]]:
    """`owners` has the name that each folder's variants are drawn for."""
    firsts = list(accumulate((exercise.count for exercise in course.exercises), initial=1))
    jobs = [
        Job(exercise, first, course.folder, name, secret, draft / STUDENTS / folder, draft / TEACHER / folder)
        for folder, name in owners.items()
        for exercise, first in zip(course.exercises, firsts, strict=False)
    ]
    built: dict[str, list[Built]] = {folder: [] for folder in owners}
    with closing(built_in_order(jobs, workers)) as outcomes:
        for done, (job, outcome) in enumerate(zip(jobs, outcomes, strict=True), 1):
            if isinstance(outcome, InputError):
                raise outcome
            built[job.pack.name] += outcome
            if progress:
                progress(done, len(jobs))
    return built


def _write_papers(course: Course, key: WorkshopKey, built: dict[str, list[Built]], draft: Path) -> None:
    for student in key.students:
        own, pack, solved = built[student.folder], draft / STUDENTS / student.folder, draft / TEACHER / student.folder
        pages.write_handout(course, student, [each.task for each in own], pack)
        write_sheet(student, key.workshop_id, pack)
        pages.write_solutions(course, student, own, solved)
        write_sheet(student, key.workshop_id, solved, solved=True)
    write_key(key, draft / TEACHER)
    pages.write_overview(key, draft / TEACHER)


def _level_dates(folder: Path) -> None:
    """More causes take more twin runs, so the files' dates would count them."""
    now = time.time()
    for path in folder.rglob("*"):
        os.utime(path, (now, now))
