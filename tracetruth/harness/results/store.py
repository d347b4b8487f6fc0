"""The output folder: `run.json` says what was asked, and `results.jsonl` gains a line as each case finishes."""

import fcntl
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Self

from tracetruth.harness.results.records import RESULTS_FORMAT, CaseRecord, RunRecord, read_record
from tracetruth.harness.results.summary import Results
from tracetruth.support.errors import InputError
from tracetruth.support.output import json_text, new_folder, refuse_existing
from tracetruth.support.text import parse_json, validate

RUN_FILE, CASES_FILE, SUMMARY_FILE = "run.json", "results.jsonl", "summary.json"
REPORT_FILES = (
    *("summary.csv", "summary.md", "summary.tex", "cases.csv", "junit.xml", "curve.json", "curve.csv"),
    *("report.html", SUMMARY_FILE),
)


class Journal:
    """Saves cases as they finish. Opened on an unfinished run of the same plan, it goes on from there."""

    def __init__(self, folder: Path, run: RunRecord, *, force: bool = False) -> None:
        self._folder, self._run = folder, run
        self._file: IO[bytes] | None = None
        self._started = False
        self.earlier: list[CaseRecord] = []
        if folder.exists() and not folder.is_dir():
            raise InputError(f"{folder} is a file. Give a folder name.")
        if (folder / CASES_FILE).is_file():
            self._file = _locked(folder / CASES_FILE)
        try:
            if not force:
                self._resume_or_refuse()
        except BaseException:
            self.__exit__()
            raise

    def _resume_or_refuse(self) -> None:
        folder = self._folder
        if self._file is None or (folder / SUMMARY_FILE).exists() or not (folder / RUN_FILE).is_file():
            for name in (SUMMARY_FILE, RUN_FILE, CASES_FILE, *REPORT_FILES):
                refuse_existing(folder / name, force=False)
        elif _read_run(folder) != self._run:
            raise InputError(
                f"{folder} holds an unfinished run with other cases or detectors. "
                "Repeat its command to resume it, choose another folder, or pass --force to replace it."
            )
        else:
            self.earlier = _read_cases(folder)
            self._file.truncate((folder / CASES_FILE).read_bytes().rfind(b"\n") + 1)
        self._started = bool(self.earlier)

    def add(self, case: CaseRecord) -> None:
        # Nothing is replaced until the first case is in, so a mistyped scenario costs no old results.
        if not self._started:
            self._start()
        assert self._file is not None
        self._file.write(case.model_dump_json(exclude_unset=True).encode() + b"\n")
        self._file.flush()

    def _start(self) -> None:
        with new_folder(self._folder, force=True) as draft:
            (draft / RUN_FILE).write_text(json_text(self._run.model_dump(mode="json")), encoding="utf-8")
            (draft / CASES_FILE).touch()
        for name in REPORT_FILES:
            (self._folder / name).unlink(missing_ok=True)
        self.__exit__()
        self._file, self._started = _locked(self._folder / CASES_FILE), True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file is not None:
            self._file.close()


def _locked(path: Path) -> IO[bytes]:
    file = path.open("ab")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        raise InputError(f"Another run is writing to {path.parent}. Give each run or shard its own folder.") from None
    except OSError:
        pass  # Lustre and some NFS mounts have no locks.
    return file


def load_results(folder: str | Path) -> Results:
    """The results that `bench` saved in a folder, finished or not."""
    folder = Path(folder)
    if not (folder / RUN_FILE).is_file() or not (folder / CASES_FILE).is_file():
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
