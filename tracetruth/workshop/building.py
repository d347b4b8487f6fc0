"""One student's exercises from one `[[exercise]]` table: the files of the pack and of the key."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from tracetruth.data.experiment import Experiment
from tracetruth.data.measurements import Measurements
from tracetruth.data.trace import Trace
from tracetruth.formats.findings import truth_document
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.cases.run import fixed_twin
from tracetruth.ground_truth.scoring.graphs import true_graph
from tracetruth.model.time_profile import time_profile
from tracetruth.report.figures.causal import causal_graph
from tracetruth.report.pages.trace import write_timeline
from tracetruth.support.errors import InputError
from tracetruth.support.output import json_text
from tracetruth.workshop import material
from tracetruth.workshop.course import Exercise, Variant
from tracetruth.workshop.key import Solution
from tracetruth.workshop.marking import model_answers
from tracetruth.workshop.material import Data, Listing, Picture, Table, listing_of
from tracetruth.workshop.variants import Puzzle, dealt, secret_seed, solvable


@dataclass(frozen=True)
class Job:
    exercise: Exercise
    first_number: int
    course_folder: Path
    student: str
    secret: str
    pack: Path | None = None
    key: Path | None = None
    """Without these two folders it is a trial, of which only the solutions are wanted."""


@dataclass(frozen=True)
class Task:
    """All that the handout is told about an exercise. None of it comes from the truth's causes."""

    number: int
    title: str
    story: str
    level: str
    method: str
    minutes: int
    points: int
    hints: tuple[str, ...]
    fixes: tuple[str, ...]
    questions: tuple[str, ...]
    problems: int
    sort: str
    facts: str
    listing: Listing | None
    has_placement: bool
    offers: dict[str, str]
    """The words of each fix on offer, by its letter."""
    shown: "Exhibits"
    """Empty unless the exercise is guided."""

    @property
    def folder(self) -> str:
        return exercise_folder(self.number)


@dataclass(frozen=True)
class Exhibits:
    """A run as pictures and tables."""

    runtime_s: float | None = None
    pictures: tuple[Picture, ...] = ()
    tables: tuple[Table, ...] = ()


@dataclass(frozen=True)
class Built:
    task: Task
    solution: Solution
    steps: str
    """The course's own words on how to solve it."""
    evidence: tuple[tuple[str, str], ...]
    """For each cause, the diagnosis's explanation and advice."""
    given: Exhibits
    twin: Exhibits
    """The same run with every cause fixed."""


def exercise_folder(number: int) -> str:
    return f"exercise-{number:02d}"


def build(job: Job) -> list[Built] | list[Solution] | InputError:
    """An error is returned and not raised, so that it crosses from a worker process as it is."""
    try:
        if job.pack is None or job.key is None:
            return [solution for _, _, solution in _drawn(job)]
        return [_written(job.exercise, *each, job.pack, job.key) for each in _drawn(job)]
    except (InputError, OSError) as error:
        return InputError(f"Exercise {job.first_number}, {job.exercise.title}: {error}")


def _drawn(job: Job) -> Iterator[tuple[Variant, Puzzle, Solution]]:
    variants = dealt(job.exercise, job.course_folder, secret_seed(job.secret, job.student, job.first_number, "order"))
    for number, variant in enumerate(variants, job.first_number):
        seed = secret_seed(job.secret, job.student, number, "seed")
        puzzle = solvable(variant, job.exercise, seed, is_trial=job.pack is None)
        yield variant, puzzle, _solution(puzzle, job.exercise, number, number - job.first_number + 1)


def _written(exercise: Exercise, variant: Variant, puzzle: Puzzle, solution: Solution, pack: Path, key: Path) -> Built:
    data, own = puzzle.case.data, exercise_folder(solution.number)
    given = Exhibits(solution.runtime_s, material.draw_plain(data, key / own), material.tables_of(data))
    task = _write_pack(puzzle, exercise, solution, given if exercise.guided else Exhibits(), pack / own)
    for picture in task.shown.pictures:
        shutil.copyfile(key / own / picture.file, pack / own / picture.file)
    evidence = tuple((finding.explanation, finding.advice) for finding in puzzle.findings)
    return Built(task, solution, variant.solution, evidence, given, _write_key(puzzle, key / own))


def _solution(puzzle: Puzzle, exercise: Exercise, number: int, part: int) -> Solution:
    data, truth = puzzle.case.data, puzzle.case.truth
    named = [cause.region for cause in puzzle.causes if cause.region]
    solution = Solution(
        number=number,
        title=exercise.title if exercise.count == 1 else f"{exercise.title} (run {part})",
        points=exercise.points,
        questions=exercise.questions or _usual_questions(data, truth.ranks or 1, truth.threads or 1),
        problems=exercise.problems,
        causes=puzzle.causes,
        names=tuple(dict.fromkeys([*material.answer_names(data), *named])),
        runtime_s=truth.runtime_s,
        ranks=truth.ranks or 1,
        threads=truth.threads or 1,
        iterations=truth.iterations or 1,
        offers=puzzle.offers,
        place_first=True,
    )
    if not all(claim.keys() & solution.questions for claim in model_answers(solution)):
        raise InputError(f"Its truth answers none of the questions {', '.join(solution.questions)}. Ask others.")
    return solution


def _usual_questions(data: Data, ranks: int, threads: int) -> tuple[str, ...]:
    """From the shape of the data and never from its causes, or the sheet would tell them."""
    if isinstance(data, Experiment):
        return ("arrows",)
    if isinstance(data, Measurements):
        return ("problem", "region", "between", "growth")
    where = {"ranks": ranks > 1, "threads": threads > 1, "iterations": ranks > 1 and isinstance(data, Trace)}
    return ("problem", "region", *(name for name, is_asked in where.items() if is_asked), "cost")


def _write_pack(puzzle: Puzzle, exercise: Exercise, solution: Solution, shown: Exhibits, folder: Path) -> Task:
    data = puzzle.case.data
    material.write_data(data, folder / "data")
    if listing := listing_of(puzzle.scenario):
        (folder / listing.name).write_text("\n".join(listing.lines) + "\n", encoding="utf-8")
    if placement := material.placement_of(data):
        (folder / "placement.txt").write_text("\n".join(placement) + "\n", encoding="utf-8")
    if isinstance(data, Trace):
        write_timeline(data, folder / "timeline.html", f"Exercise {solution.number}")
    return Task(
        **exercise.model_dump(include={"story", "level", "method", "minutes", "hints", "fixes"}),
        **solution.model_dump(include={"number", "title", "points", "questions", "problems"}),
        sort=material.SORTS[type(data)],
        facts=material.facts_of(data),
        listing=listing,
        has_placement=bool(placement),
        offers={offer.letter: offer.text for offer in solution.offers},
        shown=shown,
    )


def _write_key(puzzle: Puzzle, folder: Path) -> Exhibits:
    data, truth = puzzle.case.data, puzzle.case.truth
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "truth.json").write_text(json_text(truth_document(truth)), encoding="utf-8")
    if graph := true_graph(truth):
        return Exhibits(pictures=(material.save(causal_graph(graph), folder, "graph", "The true graph."),))
    fixed = _fixed(puzzle)
    if fixed is None:
        return Exhibits()
    shown = time_profile(fixed) if isinstance(fixed, Trace) and not isinstance(data, Trace) else fixed
    material.write_data(shown, folder / "fixed")
    twin = Exhibits(fixed.runtime_s if isinstance(fixed, Trace) else None, tables=material.tables_of(shown)[:1])
    if not isinstance(shown, Trace):
        return twin
    figure = material.plain_timeline(shown, max(shown.runtime_s, data.runtime_s))
    return replace(twin, pictures=(material.save(figure, folder, "fixed", "The fixed run, on the same time axis."),))


def _fixed(puzzle: Puzzle) -> Trace | Measurements | None:
    if not puzzle.causes:
        return None
    if not isinstance(puzzle.case.data, Measurements):
        return fixed_twin(puzzle.scenario)
    # A switch that arises in the MPI library is no cause that could be left out.
    return simulate(puzzle.scenario, settings={"cause": []}).data if puzzle.scenario.tables.get("cause") else None
