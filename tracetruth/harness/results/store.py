"""The output folder: `run.json` says what was asked, and `results.jsonl` gains a line as each case finishes."""

import os
import warnings
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

from tracetruth.harness.results.records import RESULTS_FORMAT, CaseRecord, RunRecord, read_record
from tracetruth.harness.results.summary import Results
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.output import json_text, naming_a_full_disk, new_folder, refuse_existing, sole_writer
from tracetruth.support.text import parse_json, validate

RUN_FILE, CASES_FILE, SUMMARY_FILE = "run.json", "results.jsonl", "summary.json"
REPORT_FILES = (
    *(SUMMARY_FILE, "summary.csv", "summary.md", "summary.tex", "cases.csv", "precision-recall.csv", "junit.xml"),
    *("curve.json", "curve.csv", "report.html"),
)


class Journal:
    """Saves cases as they finish, as the folder's only writer.

    An unfinished run of the same command goes on, if its detectors and cases are unchanged and `resume` allows it.
    Otherwise it starts afresh. Anything else in the folder is replaced only by `force`.
    """

    def __init__(self, folder: Path, run: RunRecord, *, force: bool = False, resume: bool = True) -> None:
        self._folder, self._run = folder, run
        self.earlier: list[CaseRecord] = []
        with ExitStack() as stack:
            stack.enter_context(sole_writer(folder))
            self._holds_a_run = holds_results(folder)
            if not force:
                self._resume_or_refuse(resume)
            self._lock = stack.pop_all()
        self._started = bool(self.earlier)

    def _resume_or_refuse(self, resume: bool) -> None:
        folder = self._folder
        if not self._holds_a_run or (folder / SUMMARY_FILE).exists():
            for name in (*REPORT_FILES, RUN_FILE, CASES_FILE):
                refuse_existing(folder / name, force=False)
            return
        stored, run = _read_run(folder), RunRecord.model_validate_json(self._run.model_dump_json())
        if stored.request() != run.request():
            raise InputError(
                f"{folder} holds an unfinished run with other cases or detectors. "
                "Repeat its command to resume it, choose another folder, or pass --force to replace it."
            )
        if resume and _decisive(stored) == _decisive(run):
            self.earlier = _read_cases(folder)
            os.truncate(folder / CASES_FILE, (folder / CASES_FILE).read_bytes().rfind(b"\n") + 1)
            note = f"Resuming {folder}, where {len(self.earlier)} cases are done."
        else:
            reason = "a detector, the cases or a library changed" if resume else "no stored result may count here"
            note = f"Starting the unfinished run in {folder} afresh: {reason}."
        warnings.warn(note, TracetruthWarning, stacklevel=2)

    def add(self, case: CaseRecord) -> None:
        if not self._started:
            self.add_all([case])
            return
        with naming_a_full_disk(self._folder / CASES_FILE), (self._folder / CASES_FILE).open("ab") as file:
            file.write(_line(case))

    def add_all(self, cases: Iterable[CaseRecord]) -> None:
        """Begin with these. Nothing is replaced before they are written, so a mistake costs no old results."""
        with new_folder(
            self._folder, force=True, replacing=REPORT_FILES if self._holds_a_run else [SUMMARY_FILE]
        ) as draft:
            (draft / RUN_FILE).write_text(json_text(self._run.model_dump(mode="json")), encoding="utf-8")
            (draft / CASES_FILE).write_bytes(b"".join(map(_line, cases)))
        self._started = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._lock.close()


def _line(case: CaseRecord) -> bytes:
    return case.model_dump_json(exclude_unset=True).encode() + b"\n"


def _decisive(run: RunRecord) -> dict[str, Any]:
    """All that can change a result. A batch job may well resume on another node."""
    return run.model_dump(exclude={"environment": {"machine"}})


def holds_results(folder: str | Path) -> bool:
    return all(os.path.isfile(Path(folder, name)) for name in (RUN_FILE, CASES_FILE))  # noqa: PTH113 (any text)


def load_results(folder: str | Path) -> Results:
    """The results that `bench` saved in a folder, finished or not.

    >>> _ = bench("any-delay", detectors="silent", seeds=1, out="results")
    >>> [miss.case.id for miss in load_results("results").misses()]
    ['any-delay@1']
    """
    folder = Path(folder)
    if not holds_results(folder):
        raise InputError(f"{folder} holds no results. Give the --out folder of `tracetruth bench`.")
    return Results.in_order(_read_run(folder), _read_cases(folder))


def _read_run(folder: Path) -> RunRecord:
    return read_record(
        RunRecord, folder / RUN_FILE, RESULTS_FORMAT, holds="cases", otherwise="is not the plan of a run."
    )


def _read_cases(folder: Path) -> list[CaseRecord]:
    path = folder / CASES_FILE
    # What follows the last newline was being written when the run was killed.
    *lines, _ = path.read_bytes().split(b"\n")
    places = ((line.decode(errors="replace"), f"{path}, line {number}") for number, line in enumerate(lines, 1))
    return [validate(CaseRecord, parse_json(line, place), place) for line, place in places if line.strip()]


def merged(parts: Iterable[Results]) -> Results:
    """Shards of one run, runs on other seeds, or other detectors' runs on the same cases, as one."""
    first, *others = parts
    run, cases = first.run, {case.id: case for case in first.cases}
    for part in others:
        if part.run.suite_hash != run.suite_hash:
            raise InputError(
                f"Results of different suites cannot be merged: {run.suite} has the hash {run.suite_hash}, "
                f"and {part.run.suite} has {part.run.suite_hash}."
            )
        for name in part.run.detectors.keys() & run.detectors.keys():
            if part.run.detectors[name].coverage != run.detectors[name].coverage:
                raise InputError(f"The detector {name} declares another coverage in each of these results.")
            ours, theirs = run.detectors[name], part.run.detectors[name]
            if ours.parameters != theirs.parameters or len({ours.identity, theirs.identity} - {None}) > 1:
                raise InputError(
                    f"The detector {name} has other code or parameters in each of these results. "
                    "To compare two versions of it, run each under its own name: --detector NAME=..."
                )
        planned = tuple(dict.fromkeys(run.cases + part.run.cases))
        run = run.model_copy(update={"cases": planned, "detectors": run.detectors | part.run.detectors})
        for case in part.cases:
            cases[case.id] = _joined(cases.get(case.id, case), case)
    return Results.in_order(run, cases.values())


def _joined(first: CaseRecord, second: CaseRecord) -> CaseRecord:
    if first.hash != second.hash:
        raise InputError(
            f"The case {first.id} differs between these results. Make both with one version of tracetruth."
        )
    for name in first.attempts.keys() & second.attempts.keys():
        if first.attempts[name].findings != second.attempts[name].findings:
            raise InputError(
                f"The detector {name} has two different answers to {first.id}. "
                "To compare two versions of it, run each under its own name: --detector NAME=..."
            )
    return first.model_copy(update={"attempts": first.attempts | second.attempts})
