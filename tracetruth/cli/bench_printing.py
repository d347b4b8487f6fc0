"""How the harness's commands show progress, scores and results."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import accumulate
from typing import TextIO

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeRemainingColumn

from tracetruth.cli.printing import print_json, print_table
from tracetruth.ground_truth.scoring import Score
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import TextTable, heading, miss_lines, score_table, share, summary_tables

# Where there is no terminal to redraw, as in a CI log, a long run reports each tenth.
LOG_LINES = 10
FEWEST_CASES_LOGGED = 100
_COLUMN_GAP, _FEWEST_COLUMNS = 3, 3


@contextmanager
def despite_a_closed_pipe(stream: TextIO) -> Iterator[None]:
    """A reader that has seen enough, such as `head`, must neither end a run nor hide a gate's exit code."""
    try:
        yield
        stream.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


@contextmanager
def progress_bar() -> Iterator[Callable[[int, int], None]]:
    console = Console(stderr=True)

    def log(done: int, count: int) -> None:
        if count >= FEWEST_CASES_LOGGED and done and done % (count // LOG_LINES) == 0:
            with despite_a_closed_pipe(sys.stderr):
                print(f"{done} of {count} cases", file=sys.stderr)

    if not console.is_terminal:
        yield log
        return
    columns = BarColumn(), MofNCompleteColumn(), "cases", TimeRemainingColumn()
    with Progress(*columns, console=console, transient=True) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, count: bar.update(task, completed=done, total=count)


def print_titled(table: TextTable) -> None:
    """Numbers that are folded over lines cannot be read, so a narrow terminal loses the last columns instead."""
    console = Console()
    widths = [max(map(len, column)) + _COLUMN_GAP for column in zip(table.headings, *table.rows, strict=True)]
    fitting = sum(end - _COLUMN_GAP <= console.width for end in accumulate(widths))
    shown = max(fitting, _FEWEST_COLUMNS) if console.is_terminal else len(widths)
    print(f"\n{table.title}")
    print_table(table.headings[:shown], [row[:shown] for row in table.rows])
    if table.headings[shown:]:
        print(f"A wider terminal, or summary.md, also has: {', '.join(table.headings[shown:])}")


def print_score(score: Score) -> None:
    table = score_table(score)
    if table.rows:
        print_table(table.headings, table.rows)
    elif not score.failed:
        print("No causes and no findings.")
    if graph := score.graph:
        shd = f"structural Hamming distance {graph.structural_hamming_distance}"
        print(f"\nArrow F1 {share(graph.arrow_f1)}, skeleton F1 {share(graph.skeleton_f1)}, {shd}")
    elif score.false_alarm:
        print("\nA false alarm: this case is a control.")
    elif score.complete:
        print(f"\nF1 {share(score.f1)}, precision {share(score.precision)}, recall {share(score.recall)}")
    else:
        print(f"\nRecall {share(score.recall)}. The truth is not complete, so other findings are not judged.")


def print_results(results: Results, most_misses: int, *, json: bool = False) -> None:
    if json:
        print_json(results.summary)
        return
    print(heading(results))
    for name, figures in results.summary["detectors"].items():
        if figures["cases"] < len(results.cases):
            print(f"{name} is judged on {figures['cases']} of them: {results.run.detectors[name].coverage}")
    for name in results.detectors:
        if most_misses and results.misses(name):
            print("", *miss_lines(results, name, most_misses), sep="\n")
    for table in summary_tables(results):
        print_titled(table)
