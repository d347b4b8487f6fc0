"""Making a workshop: a pack for each student, and the teacher's key."""

import os
import secrets
import shutil
import time
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path

from tracetruth.harness.running.runner import local_cores
from tracetruth.harness.running.sandbox import Sandbox, SandboxError, running
from tracetruth.support.errors import InputError
from tracetruth.support.output import keep_a_copy, new_folder, refuse_existing, sole_writer
from tracetruth.workshop import pages
from tracetruth.workshop.building import Built, Job, build
from tracetruth.workshop.course import Course, load_course
from tracetruth.workshop.key import (
    KEY_FILE,
    STUDENTS,
    TEACHER,
    Solution,
    Student,
    WorkshopKey,
    pack_code,
    read_key,
    superseded,
    write_key,
)
from tracetruth.workshop.marking import odds_of
from tracetruth.workshop.roster import Person, folder_names, numbered_students, read_roster, told_apart
from tracetruth.workshop.sheets import is_untouched, sheet_name, write_sheet

FEWEST_FOR_ODDS = 8
"""A smaller class is filled up with trial draws, to measure what guessing and copying earn."""
_Outcome = list[Built] | list[Solution] | InputError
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

    The key's `guess_earns` and `copy_earns` say what share of the points needs no look at the data.

    Args:
        course: A course file, or "half-day".
        students: A number, a roster file or a list of names.
        out: The folder to write.
        same: Give everybody one variant.
        secret: The same secret, course and name give the same pack again. By default a new one is drawn.
        workers: The number of processes; by default one per core.
        force: Replace the packs in `out`. The new key still marks their sheets, and filled-in sheets are kept.
        progress: Called with the steps done and their total.

    >>> from pathlib import Path
    >>> _ = Path("course.toml").write_text('''
    ... [[exercise]]
    ... title = "Who is slow?"
    ... scenario.program = { name = "halo", ranks = 4, iterations = 4 }
    ... scenario.output = { data = "profile" }
    ... scenario.cause = [{ kind = "imbalance", region = "solve", ranks = { pick = 1 }, factor = 2 }]
    ... ''')
    >>> key = create_workshop("course.toml", ["Team North"], "class", workers=1)
    >>> grade_workshop("class", "class/teacher/team-north").sheets[0].points
    10.0
    """
    loaded, out = load_course(course), Path(out)
    if secret is not None and len(secret) < _SHORTEST_SECRET:
        raise InputError(f"A secret under {_SHORTEST_SECRET} characters can be guessed. Give a longer one, or none.")
    if workers is not None and workers < 1:
        raise InputError(f"The number of workers must be 1 or more, not {workers}.")
    for part in (STUDENTS, TEACHER):
        refuse_existing(out / part, force=force)
    secret = secret or secrets.token_hex(16)
    with sole_writer(out), new_folder(out, force=force) as draft:
        old = _old_key(out)
        people = _people(students, old)
        owners = dict(list(people.items())[:1]) if same else people
        names = {folder: _EVERYONE if same else person.name for folder, person in owners.items()}
        trials = 0 if same else max(FEWEST_FOR_ODDS - len(people), 0)
        built, solutions = _build_all(loaded, names, trials, secret, draft.resolve(), workers, progress)
        first = next(iter(owners))
        for folder in people.keys() - owners:
            built[folder] = built[first]
            for part in (STUDENTS, TEACHER):
                shutil.copytree(draft / part / first, draft / part / folder)
        listed = tuple(_student(person, folder, built[folder], secret) for folder, person in people.items())
        key = WorkshopKey(
            version=version("tracetruth"),
            title=loaded.title,
            secret=secret,
            students=listed,
            odds=tuple(map(odds_of, solutions)),
            earlier=superseded(old, listed) if old else (),
        )
        _write_papers(loaded, key, built, draft)
        _level_dates(draft / STUDENTS)
        if old:
            _keep_filled_sheets(old, key, out, draft)
        # Workshops are often built on the machine that the students log in to.
        (draft / TEACHER).chmod(0o700)
    return key


def _old_key(out: Path) -> WorkshopKey | None:
    file = out / TEACHER / KEY_FILE
    try:
        return read_key(file) if file.exists() else None
    except InputError as error:
        raise InputError(f"{error} It may be the only key to some sheets, so move it away first.") from error


def _people(students: int | str | Path | Sequence[str], old: WorkshopKey | None) -> dict[str, Person]:
    """By folder. Those who were in the old key keep their names and folders."""
    if isinstance(students, int):
        given = numbered_students(students)
    else:
        given = read_roster(Path(students)) if isinstance(students, str | Path) else list(map(Person, students))
    before = {each.name: each for key in (*reversed(old.earlier), old) for each in key.students} if old else {}
    people = told_apart(given, [Person(each.name, each.id) for each in before.values()])
    folders = folder_names([person.name for person in people], {name: each.folder for name, each in before.items()})
    return dict(zip(folders, people, strict=True))


def _student(person: Person, folder: str, built: Sequence[Built], secret: str) -> Student:
    solutions = tuple(each.solution for each in built)
    pack = pack_code(secret, person.name, solutions)
    return Student(name=person.name, id=person.id, folder=folder, solutions=solutions, pack=pack)


def _build_all(
    course: Course,
    names: dict[str, str],
    trials: int,
    secret: str,
    draft: Path,
    workers: int | None,
    progress: Callable[[int, int], None] | None,
) -> tuple[dict[str, list[Built]], list[list[Solution]]]:
    """Each folder's exercises, drawn for its name in `names`; and each exercise's solutions, with trials."""
    firsts = accumulate((exercise.count for exercise in course.exercises), initial=1)
    parts = [(exercise, first, course.folder) for exercise, first in zip(course.exercises, firsts, strict=False)]
    jobs = [
        Job(*part, name, secret, draft / STUDENTS / folder, draft / TEACHER / folder)
        for folder, name in names.items()
        for part in parts
    ]
    # No name on a roster has a NUL.
    jobs += [Job(*part, f"\0{trial}", secret) for trial in range(trials) for part in parts]
    built: dict[str, list[Built]] = {folder: [] for folder in names}
    solutions: dict[int, list[Solution]] = {}
    with closing(_outcomes(jobs, workers or local_cores())) as outcomes:
        for done, (job, outcome) in enumerate(zip(jobs, outcomes, strict=True), 1):
            if isinstance(outcome, InputError):
                raise outcome
            for each in outcome:
                solution = each.solution if isinstance(each, Built) else each
                solutions.setdefault(solution.number, []).append(solution)
                if job.pack and isinstance(each, Built):
                    built[job.pack.name].append(each)
            if progress:
                progress(done, len(jobs))
    return built, list(solutions.values())


def _outcomes(jobs: Sequence[Job], workers: int) -> Generator[_Outcome, None, None]:
    """In order. Close it before the jobs' folders are removed: that ends the workers."""
    if min(workers, len(jobs)) == 1:
        yield from map(build, jobs)
        return
    with running(jobs, _build_in, build, min(workers, len(jobs))) as futures:
        for future in futures:
            yield future.result()


def _build_in(sandbox: Sandbox, job: Job) -> _Outcome:
    try:
        outcome: _Outcome = sandbox.call(job)
    except SandboxError as error:
        return InputError(f"Exercise {job.first_number} could not be built: {error}")
    return outcome


def _keep_filled_sheets(old: WorkshopKey, key: WorkshopKey, out: Path, draft: Path) -> None:
    """Students may work in their packs. A sheet stays in place if its pack is the same, and else under another name."""
    packs = {student.pack for student in key.students}
    for student in old.students:
        sheet = Path(STUDENTS, student.folder, sheet_name(student))
        if not (out / sheet).is_file() or is_untouched(out / sheet):
            continue
        if student.pack in packs:
            shutil.copy2(out / sheet, draft / sheet)
        else:
            keep_a_copy(out / sheet)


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
