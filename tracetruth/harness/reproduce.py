"""One case again, with its files if they are wanted; or a whole stored run again, to see if it comes out the same."""

import json
import shlex
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from tracetruth.formats.findings import truth_document
from tracetruth.harness import defaults
from tracetruth.harness.benchmark import Finish, Means, Progress, conducted, identified, run_record, write_outputs
from tracetruth.harness.cases import PlannedCase, make_case, plan, shuffled
from tracetruth.harness.detectors.detector import Detector
from tracetruth.harness.detectors.specs import (
    DetectorSpec,
    load_detector,
    load_detectors,
    split_settings,
    with_parameters,
)
from tracetruth.harness.results.records import Attempt, CaseRecord, RunRecord
from tracetruth.harness.results.store import load_results
from tracetruth.harness.results.summary import Results
from tracetruth.harness.running.packing import PackedDetector
from tracetruth.harness.running.runner import Job, Runner
from tracetruth.scenarios.scenario import Scenario, shipped_recordings
from tracetruth.scenarios.suite import Generated, Recorded, SuiteSource, load_suite
from tracetruth.support.errors import InputError
from tracetruth.support.output import json_text, new_folder


def reproduce(
    scenario: SuiteSource,
    *,
    detectors: DetectorSpec | Iterable[DetectorSpec] | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    timeout_s: float = defaults.TIMEOUT_S,
    weak_causes_count: bool = False,
    force: bool = False,
) -> Results:
    """Run detectors on one scenario at one seed, or on one recorded run.

    `out` gets `truth.json`, and `data/` in the format that the first detector reads, if it reads files. With
    `weak_causes_count` a planted cause must be found however little it costs. The rest is as in `bench`.

    >>> reproduce("any-delay", detectors="silent", seed=3).graded()[0].score.recall
    0.0
    """
    changes, parameters = split_settings(settings)
    suite = load_suite(scenario).changed(changes)
    suite = replace(suite, weak_causes_count=weak_causes_count or suite.weak_causes_count)
    entry, *others = suite.entries
    if others:
        raise InputError(f"{suite.name} has many cases. Name one scenario or one recorded run, or use `bench`.")
    own_seed = entry.scenario.seed if isinstance(entry, Generated) else 1
    [planned] = plan(suite, 1, own_seed if seed is None else seed)
    chosen = load_detectors(detectors, parameters)
    job = Job(planned, tuple(map(PackedDetector.of, chosen)), timeout_s)
    case = make_case(planned)
    if out is not None:
        with new_folder(Path(out), force=force) as draft:
            first = job.detectors[0]
            shown = case.for_detector(first.coverage, first.format) if first.program or first.format else case
            shown.write_data(draft / "data", first.format if first.coverage.has_input(case.input) else None)
            (draft / "truth.json").write_text(json_text(truth_document(case.truth)), encoding="utf-8")
    with Runner() as runner:
        record = runner.examine(job, case)
    return Results(run_record(suite, [planned], chosen), (record,))


@dataclass(frozen=True)
class Repetition:
    """A stored run, run again."""

    results: Results
    differences: tuple[str, ...]
    """Each case whose data or answer is not as stored, a line each."""
    changes: tuple[str, ...]
    """What is not as it was then: a detector's code, a library or the machine."""

    @property
    def same(self) -> bool:
        return not self.differences

    def __str__(self) -> str:
        count = len(self.results.cases)
        outcome = f"the same on all {count} cases." if self.same else "not the same:"
        lines = [f"The outcome is {outcome}", *(f"  {line}" for line in self.differences)]
        return "\n".join([*lines, *(f"Changed since then: {change}." for change in self.changes)])


def repeat(
    folder: str | Path,
    *,
    detectors: DetectorSpec | Iterable[DetectorSpec] | None = None,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    cache: str | Path | None = None,
    force: bool = False,
    progress: Progress | None = None,
    finish: Finish | None = None,
) -> Repetition:
    """Make the cases in a `folder` of results again, run its detectors again, and compare. The folder stays as it is.

    Paths start from the working folder, as they did then. `detectors` stand in for the stored ones, in their order,
    where those have moved. The rest is as in `bench`.

    >>> _ = bench("any-delay", detectors="max-minus-mean", seeds=1, out="results")
    >>> repeat("results").same
    True
    """
    stored = load_results(folder)
    if out is not None and Path(out).resolve() == Path(folder).resolve():
        raise InputError(f"A repetition cannot replace {folder}, which it is compared with. Choose another folder.")
    planned = shuffled(map(_planned_again, stored.cases))
    chosen = _detectors_again(stored.run, detectors)
    run = identified(stored.run, planned, chosen, stored.run.timeout_s or defaults.TIMEOUT_S)
    with conducted(
        run, planned, chosen, Means(workers, scheduler, cache, progress), out, force=force, resume=False
    ) as results:
        write_outputs(results, out, finish)
    differences = [line for pair in zip(stored.cases, results.cases, strict=True) for line in _differences(*pair)]
    return Repetition(results, tuple(differences), tuple(_changes(stored.run, run)))


def _planned_again(case: CaseRecord) -> PlannedCase:
    """From the scenario in its truth, which has every drawn value, so that the suite's files are not needed."""
    source = Path(shlex.split(case.arguments)[0])
    if case.seed is None:
        folder = source if source.is_dir() else shipped_recordings().get(source.name)
        if folder is None:
            raise InputError(f"The recorded run {case.id} is no longer in {source}.")
        return PlannedCase(Recorded(case.id, folder), stored_arguments=case.arguments)
    number = int(case.id.rpartition("@")[2])
    scenario = Scenario((case.truth.model_extra or {})["scenario"], str(source), source.parent)
    return PlannedCase(Generated(case.scenario, scenario, {}, case.seed - number), number, case.arguments)


def _detectors_again(run: RunRecord, others: DetectorSpec | Iterable[DetectorSpec] | None) -> list[Detector]:
    if not others and not all(entry.spec for entry in run.detectors.values()):
        raise InputError("These findings were made elsewhere, so there is no detector to run again. Name one.")
    loaded = load_detectors(others) if others else [load_detector(entry.spec) for entry in run.detectors.values()]
    if len(loaded) != len(run.detectors):
        raise InputError(f"Name one detector for each of {', '.join(run.detectors)}, in that order, or none.")
    pairs = zip(loaded, run.detectors.items(), strict=True)
    return [replace(with_parameters(detector, entry.parameters), name=name) for detector, (name, entry) in pairs]


def _differences(before: CaseRecord, now: CaseRecord) -> Iterator[str]:
    if before.hash != now.hash:
        yield f"{now.id}: the case itself has other content"
        return
    for name, attempt in before.attempts.items():
        if name not in now.attempts or _answer(attempt) != _answer(now.attempts[name]):
            yield f"{now.id}: {name} answers otherwise"


def _answer(attempt: Attempt) -> Any:
    """To nine digits, since the last ones differ between processors."""
    text = attempt.model_dump_json(include={"status", "findings", "uninjected"})
    return json.loads(text, parse_float=lambda number: f"{float(number):.9g}")


def _changes(before: RunRecord, now: RunRecord) -> Iterator[str]:
    for name, entry in before.detectors.items():
        if entry.identity not in (None, now.detectors[name].identity):
            yield f"the code of {name}, or a library that it imports"
    was, is_now = (
        {"tracetruth": run.tracetruth, "Python": run.environment.get("python"), **run.environment.get("libraries", {})}
        for run in (before, now)
    )
    yield from (
        f"{name}, from {was[name]} to {is_now[name]}" for name in is_now if was.get(name) not in (None, is_now[name])
    )
    if before.environment.get("machine") not in (None, now.environment["machine"]):
        yield "the machine"
