"""`tracetruth workshop`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, OutFolder
from tracetruth.support.errors import InputError
from tracetruth.support.wording import numbered

if TYPE_CHECKING:
    from tracetruth.workshop.grading import MarkedSheet

workshop = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(workshop, name="workshop", help="Make exercises for a class, and mark its answer sheets.")

_EASY_TO_GUESS = 0.4
CourseName = Annotated[str, typer.Argument(metavar="[COURSE]", help="A course file, or the shipped half-day.")]


@workshop.command()
def create(
    out: OutFolder,
    course: CourseName = "half-day",
    students: Annotated[int | None, typer.Option(metavar="N", help="The number of students.")] = None,
    roster: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Their names: a CSV table, or one a line.")
    ] = None,
    same: Annotated[bool, typer.Option("--same", help="Give everyone the same variant, to follow along.")] = False,
    secret: Annotated[
        str | None, typer.Option(metavar="TEXT", help="That of an earlier key.json, to make the same packs again.")
    ] = None,
    workers: Annotated[int | None, typer.Option(metavar="N", help="Processes; by default one per core.")] = None,
    force: Force = False,
) -> None:
    """Write a pack for each student, and the teacher's key."""
    from tracetruth.workshop.key import STUDENTS, TEACHER
    from tracetruth.workshop.packs import create_workshop

    who = roster if students is None else students
    if who is None or (roster and students is not None):
        raise InputError("Say who takes part: either --students N or --roster FILE.")
    key = create_workshop(course, who, out, same=same, secret=secret, workers=workers, force=force, progress=_progress)
    print(f"Students: {len(key.students)}. Exercises for each: {len(key.students[0].solutions)}.")
    print(f"Give each student their own folder in {out / STUDENTS}.")
    print(f"Keep {out / TEACHER} to yourself. Its index.html has the solutions.")
    print(f"The best fixed sheet of guesses earns {key.guess_earns:.0%}, and a copied sheet {key.copy_earns:.0%}.")
    if weak := [odds.number for odds in key.odds if odds.guess > _EASY_TO_GUESS and not same]:
        print(f"Over {_EASY_TO_GUESS:.0%} can be guessed in {numbered('exercise', weak)}. More variants would help.")
    if key.earlier:
        print("The new key also marks the sheets of the packs that were replaced.")


def _progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        print(f"\rBuilding: {done / total:.0%}", end="\n" if done == total else "", file=sys.stderr, flush=True)


@workshop.command()
def grade(
    folder: Annotated[Path, typer.Argument(metavar="WORKSHOP", help="The folder that `create` wrote, or its key.")],
    sheets: Annotated[list[Path], typer.Argument(metavar="SHEETS...", help="Answer sheets, or folders of them.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write DIR/marks.csv and DIR/feedback.")] = None,
    force: Force = False,
) -> None:
    """Mark answer sheets, with partial credit and feedback."""
    from tracetruth.cli.printing import print_table
    from tracetruth.workshop.grading import MARKS_FILE, grade_workshop

    grades = grade_workshop(folder, sheets)
    if out:
        grades.write(out, force=force)
    rows = ((sheet.student or "?", _points(sheet, grades.out_of), " ".join(sheet.notes)) for sheet in grades.sheets)
    print_table(("Student", f"Of {grades.out_of}", "Notes"), rows)
    print(f"\nWrote {out / MARKS_FILE} and {out / 'feedback'}." if out else "\n--out DIR writes a CSV and feedback.")


def _points(sheet: "MarkedSheet", out_of: int) -> str:
    """A sheet for a pack that was replaced may have had other exercises."""
    if sheet.points is None:
        return "-"
    return f"{sheet.points:g}" + ("" if sheet.out_of == out_of else f" of {sheet.out_of}")


@workshop.command()
def course(name: CourseName = "half-day") -> None:
    """Print a course file, to start your own from."""
    from tracetruth.support.text import read_text
    from tracetruth.workshop.course import course_path

    print(read_text(course_path(name)), end="")
