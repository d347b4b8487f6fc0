"""What the commands that make a case share."""

from pathlib import Path

from tracetruth.cli.printing import print_table
from tracetruth.data.finding import Finding
from tracetruth.formats.registry import writers_named
from tracetruth.ground_truth.case import Case
from tracetruth.support.errors import InputError
from tracetruth.support.output import refuse_existing
from tracetruth.support.wording import duration, ranges

CAUSE_HEADINGS = ("kind", "region", "ranks", "iterations", "impact")


def checked_formats(formats: list[str] | None, out: Path | None, force: bool) -> list[str]:
    """The formats' names. What would make the writing fail is reported now, before the long part."""
    names = [name.strip().lower() for entry in formats or () for name in entry.split(",")]
    for name in names:
        writers_named(name)
    if out:
        for entry in ("data", "truth.json"):
            refuse_existing(out / entry, force=force)
    elif names:
        raise InputError("--format is for the files that --out DIR writes. Give both, or neither.")
    return names


def cause_cells(cause: Finding) -> tuple[str, ...]:
    kind = f"{cause.kind} ({cause.resource})" if cause.resource else cause.kind or ""
    everyone = "all" if "ranks" in cause.model_fields_set else "any"
    ranks = everyone if cause.ranks is None else ranges(cause.ranks)
    threads = "" if cause.threads is None else f" (threads {ranges(cause.threads)})"
    iterations = "all" if cause.iterations is None else ranges(range(cause.iterations[0], cause.iterations[1] + 1))
    impact = "" if cause.impact_s is None else duration(cause.impact_s)
    return kind, cause.region or "", ranks + threads, iterations, impact


def print_case(case: Case, written_to: Path | None) -> None:
    if written_to:
        print(f"Wrote {written_to / 'data'} and {written_to / 'truth.json'}.")
    if case.truth.causes:
        print_table(CAUSE_HEADINGS, map(cause_cells, case.truth.causes))
    if not case.truth.complete:
        print("The truth is not complete: the run may have problems that it does not list.")
