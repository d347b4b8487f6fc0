"""A per-iteration table read while it is being written: from a pipe, or from a file that grows."""

import codecs
import csv
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import BinaryIO

import pandas as pd

from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.formats.series.columns import EXPECTED, FEWEST_CLOCK_READINGS, ITERATION, TEXT, plan_columns
from tracetruth.formats.series.reading import profile_from
from tracetruth.formats.tables import find_column, parse_table
from tracetruth.formats.tables.layout import SPACES, find_layout
from tracetruth.support.errors import InputError
from tracetruth.support.text import decode

DEFAULT_WINDOW = 32
_POLL_S = 0.1
_MOST_LINES_TO_HEADER = 100
_LONGEST_LINE = 1 << 24


def lines_of(file: BinaryIO, source: str, idle_s: float = 0.0) -> Iterator[str]:
    """Whole lines as they arrive. The end of the file is the end once nothing has been added for `idle_s`."""
    line, waited_s = b"", 0.0
    while True:
        line += (more := file.readline(_LONGEST_LINE))
        if line.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in more or len(line) >= _LONGEST_LINE:
            raise InputError(f"{source} is not a table in UTF-8 text. The online mode reads per-iteration rows as CSV.")
        if line.endswith(b"\n") or (not more and waited_s >= idle_s):
            yield from decode(line).splitlines()
            if not more:
                return
            line = b""
        if not more:
            time.sleep(_POLL_S)
        waited_s = 0.0 if more else waited_s + _POLL_S


@dataclass(frozen=True)
class _Header:
    lines: list[str]
    """Those up to and including the row of column names."""
    separator: str
    position: int
    """Of the column that holds the iteration."""

    def iteration_in(self, line: str) -> int | None:
        """None for a line without one, which the reader of tables then skips or refuses."""
        if self.separator == SPACES:
            cells = line.split()
        else:
            cells = next(csv.reader([line], delimiter=self.separator)) if '"' in line else line.split(self.separator)
        number = re.fullmatch(r"(\d+)(?:[.,]0*)?", "".join(cells[self.position : self.position + 1]).strip())
        return int(number[1]) if number else None


def read_batches(
    lines: Iterable[str], window: int = DEFAULT_WINDOW, source: str = "the stream"
) -> Iterator[PhaseProfile]:
    """A phase profile for each `window` iterations. The rows must come in the order of their iterations.

    The first is longer if that is too short to tell a clock from a time.
    """
    if window < 1:
        raise InputError(f"The window must be 1 or more iterations, not {window}.")
    rows = (line.rstrip("\r\n") for line in lines)
    header = _header(rows, source)
    plan, skipped, latest = None, 0, None
    for batch in _batches(rows, header, window, source):
        table = _table([*header.lines, *batch], skipped, source)
        plan = plan or plan_columns(table, source)
        if plan.values[0].is_clock:
            # A batch's first times are the rises since the last iteration of the batch before.
            iteration = table[plan.keys["iteration"]]
            table, latest = pd.concat([latest, table]), table[iteration == iteration.max()]
        yield profile_from(table, plan, source)
        skipped += len(batch)
    if plan is None:
        raise InputError(f"{source} holds no measurements.")


def _header(lines: Iterator[str], source: str) -> _Header:
    seen = []
    for line in islice(lines, _MOST_LINES_TO_HEADER):
        seen.append(line)
        if re.search("|".join(ITERATION), line, re.IGNORECASE):
            layout = find_layout(line, source, EXPECTED)
            if len(layout.names) > 1 and (name := find_column(layout.names, *ITERATION)):
                return _Header(seen, layout.separator, layout.names.index(name))
    problem = "has no column `iteration` or `step`" if any(seen) else "is empty"
    raise InputError(f"{source} {problem}. The online mode reads rows such as `iteration,region,rank,time`.")


def _batches(lines: Iterator[str], header: _Header, window: int, source: str) -> Iterator[list[str]]:
    batch: list[str] = []
    seen: set[int] = set()
    done = -1
    for number, line in enumerate(lines, len(header.lines) + 1):
        iteration = header.iteration_in(line)
        if iteration is not None and iteration <= done:
            raise InputError(
                f"{source}, line {number}: iteration {iteration} comes after those up to {done} were analysed. "
                "Write the rows in the order of their iterations, or analyse the finished file as a whole."
            )
        if iteration is not None and iteration not in seen:
            if len(seen) >= (window if done >= 0 else max(window, FEWEST_CLOCK_READINGS)) and iteration > max(seen):
                yield batch
                batch, done, seen = [], max(seen), set()
            seen.add(iteration)
        batch.append(line)
    if seen:
        yield batch


def _table(lines: list[str], skipped: int, source: str) -> pd.DataFrame:
    """The lines as a table, numbered as in the whole stream."""
    try:
        table = parse_table("\n".join([*lines, ""]), source, expected=EXPECTED, text=TEXT, summaries=False)
    except InputError as error:
        raise InputError(re.sub(r"\bline (\d+)", lambda line: f"line {int(line[1]) + skipped}", str(error))) from error
    return table.set_axis(table.index + skipped)
