"""For a detector that runs elsewhere: a suite's cases without their truth, and later the score of its findings."""

import os
import secrets
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field

from tracetruth.ground_truth.scoring.coverage import EVERYTHING, Coverage
from tracetruth.ground_truth.scoring.matching import covers
from tracetruth.harness.benchmark import Finish, Progress, run_record, save_results
from tracetruth.harness.cases import PlannedCase, ReadyCase, inputs_in, make_case, plan
from tracetruth.harness.results.records import Attempt, CaseRecord, DetectorRecord, Record, RunRecord, read_record
from tracetruth.harness.results.summary import Results
from tracetruth.harness.running.calling import Reply
from tracetruth.harness.running.runner import attempt_of, record_of
from tracetruth.scenarios.suite import SuiteSource, load_suite
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.hashing import content_hash
from tracetruth.support.output import json_text, new_file, new_folder, refuse_clashes, refuse_existing, sole_writer

KEY_FORMAT = 1
INDEX_FILE = "cases.json"
# Too many to try, and few enough for a seed to stay a 64-bit integer in TOML.
_SECRET_SEED_BITS = 62
_CASE_NAMES = "case-" + "[0-9a-f]" * 10


class _Entry(Record):
    name: str
    uninjected: str | None = None
    """The name under which the same real trace was exported without the injection."""
    case: CaseRecord


class _Key(Record):
    format: int = KEY_FORMAT
    run: RunRecord
    entries: tuple[_Entry, ...] = Field(min_length=1)


def export_blind(
    suite: SuiteSource,
    out: str | Path,
    key: str | Path,
    *,
    seeds: int | None = None,
    first_seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    format: str | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> list[str]:
    """Write each case's data to a folder of `out` with a meaningless name, and the answers to `key`. Returns the names.

    The seeds are drawn at random and kept in the key, which only its owner can read; anyone can make the cases of a
    `first_seed` again. With `format`, the cases that cannot be written in it are left out. `force` replaces earlier
    cases, and keeps their key as `KEY.old-1.json`. The rest is as in `bench`.

    >>> len(export_blind("any-delay", "cases", "key.json", seeds=2))
    2
    """
    out, key = Path(out), Path(key)
    if key.resolve().is_relative_to(out.resolve()):
        raise InputError(f"The key {key} would be inside {out}, where the detector can read it. Put it elsewhere.")
    refuse_existing(out, force=force)
    exam = load_suite(suite).changed(settings or {})
    refuse_clashes(key, force=force)
    planned = plan(exam, seeds, secrets.randbits(_SECRET_SEED_BITS) if first_seed is None else first_seed)
    # A recorded run has no seed, so its name needs a secret of its own.
    salt = [secrets.token_hex()] if first_seed is None else []
    wanted = Coverage(inputs=inputs_in(format)) if format else EVERYTHING
    entries, inputs = {}, {}
    with sole_writer(out), new_folder(out, force=force, replacing=[_CASE_NAMES]) as draft:
        # A listing or an archive can show the order in which folders were made.
        for done, one in enumerate(sorted(planned, key=lambda one: content_hash([one.id, *salt])), 1):
            case = make_case(one)
            if wanted.has_input(case.input):
                entries[one.id] = entry = _entry_of(one, case, salt)
                for name in sorted(filter(None, (entry.name, entry.uninjected))):
                    version = case if name == entry.name else case.without_injection or case
                    (shown := version.for_detector(wanted, format)).write_data(draft / name, format)
                    inputs[name] = shown.input if wanted.inputs is None or shown.input in wanted.inputs else "profile"
            if progress:
                progress(done, len(planned))
        if not entries:
            raise InputError(f"No case of {exam.name} can be written as {format}.")
        kept = [one for one in planned if one.id in entries]
        index = {"format": KEY_FORMAT, "cases": [{"name": name, "input": inputs[name]} for name in sorted(inputs)]}
        (draft / INDEX_FILE).write_text(json_text(index), encoding="utf-8")
        _level_times(draft)
        document = _Key(
            format=KEY_FORMAT, run=run_record(exam, kept, ()), entries=tuple(entries[one.id] for one in kept)
        )
        # Before the cases appear, so that there are never cases without a key.
        with new_file(key, force=force, is_key=True) as key_draft:
            key_draft.write_text(json_text(document.model_dump(mode="json", exclude_unset=True)), encoding="utf-8")
    return sorted(inputs)


def _entry_of(planned: PlannedCase, case: ReadyCase, salt: list[str]) -> _Entry:
    name, second = (f"case-{content_hash([planned.id, case.hash, number, *salt])[:10]}" for number in range(2))
    return _Entry(name=name, uninjected=None if case.uninjected is None else second, case=record_of(planned, case))


def _level_times(folder: Path) -> None:
    """The time that a case took to make would tell of its scenario."""
    now = folder.stat().st_mtime_ns
    for path in sorted(folder.rglob("*")):
        os.utime(path, ns=(now, now))


def score_folder(
    findings: str | Path,
    key: str | Path,
    *,
    name: str | None = None,
    coverage: Coverage = EVERYTHING,
    out: str | Path | None = None,
    force: bool = False,
    finish: Finish | None = None,
) -> Results:
    """Score the answers to exported cases: `CASE.json` or `CASE/findings.json` each. A missing one is a crash.

    `name` names the detector, and `coverage` says what it is judged on. The rest is as in `bench`.

    >>> from pathlib import Path
    >>> [name] = export_blind("any-delay", "cases", "key.json", seeds=1)
    >>> _ = Path("cases", name, "findings.json").write_text("[]")
    >>> score_folder("cases", "key.json", name="mine").summary["detectors"]["mine"]["recall"]
    0.0
    """
    folder, answers = Path(findings), _read_key(Path(key))
    name = name or folder.resolve().name
    files = {path.stem.lower(): path for path in folder.glob("*") if path.suffix.lower() == ".json"}
    files |= {path.parent.name.lower(): path for path in folder.glob("*/findings.json")}
    known = {label for entry in answers.entries for label in (entry.name, entry.uninjected)}
    if not known & files.keys():
        raise InputError(f"{folder} has no findings for the cases of {key}, such as {answers.entries[0].name}.json.")
    if strays := sorted(label for label in files.keys() - known if label.startswith("case-")):
        warnings.warn(f"{len(strays)} files are of no case in {key}, such as {files[strays[0]]}.", TracetruthWarning, 2)
    cases = tuple(
        entry.case.model_copy(update={"attempts": {name: _attempt(entry, files)}})
        if covers(coverage, entry.case.input, entry.case.truth)
        or (coverage.has_input(entry.case.input) and entry.name in files)
        else entry.case
        for entry in answers.entries
    )
    run = answers.run.model_copy(update={"detectors": {name: DetectorRecord(spec="", coverage=coverage)}})
    results = Results(run, cases)
    results.require_cases()
    if out is not None:
        save_results(results, out, force=force, finish=finish)
    return results


def _read_key(path: Path) -> _Key:
    otherwise = "is not the key that `tracetruth export` wrote, which a folder of findings needs."
    return read_record(_Key, path, KEY_FORMAT, holds="entries", otherwise=otherwise)


def _attempt(entry: _Entry, files: Mapping[str, Path]) -> Attempt:
    def read(name: str) -> Attempt:
        if name not in files:
            return Attempt(status="crash", message=f"There is no {name}.json.")
        return attempt_of(Reply("ok", files[name].read_bytes()), str(files[name]))

    attempt = read(entry.name)
    if entry.uninjected is None or attempt.status != "ok":
        return attempt
    plain = read(entry.uninjected)
    return attempt.model_copy(update={"uninjected": plain.findings}) if plain.status == "ok" else plain
