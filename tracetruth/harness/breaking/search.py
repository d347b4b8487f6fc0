"""Finding a scenario that a detector gets wrong, and shrinking it to the smallest that still shows the fault."""

import time
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from random import Random
from typing import Any

from tracetruth.harness import defaults
from tracetruth.harness.benchmark import run_record
from tracetruth.harness.breaking import strategies
from tracetruth.harness.cases import PlannedCase
from tracetruth.harness.detectors.detector import Detector
from tracetruth.harness.detectors.specs import DetectorSpec, load_detectors, split_settings
from tracetruth.harness.results.records import Graded
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import faults
from tracetruth.harness.running.packing import PackedDetector
from tracetruth.harness.running.runner import Job, Runner
from tracetruth.scenarios.own_files import named_paths
from tracetruth.scenarios.scenario import Scenario
from tracetruth.scenarios.suite import Generated, Suite, SuiteSource, load_suite
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.hashing import content_hash
from tracetruth.support.output import refuse_existing, write_text


@dataclass(frozen=True)
class Counterexample:
    """The smallest case that a search found a detector to get wrong."""

    scenario: Scenario
    """With nothing left to draw but its noise, so that it is one case."""
    graded: Graded
    tried: int
    """The number of cases that were run, shrinking included."""


def search(
    suite: SuiteSource,
    *,
    detector: DetectorSpec = defaults.DETECTOR,
    reference: DetectorSpec | None = None,
    out: str | Path | None = None,
    settings: Mapping[str, Any] | None = None,
    tries: int = defaults.SEARCH_TRIES,
    budget_s: float = defaults.SEARCH_BUDGET_S,
    seed: int = 1,
    fewest_ranks: int = defaults.FEWEST_RANKS,
    fewest_iterations: int = defaults.FEWEST_ITERATIONS,
    timeout_s: float = defaults.TIMEOUT_S,
    force: bool = False,
) -> Counterexample | None:
    """The smallest variation of a suite's scenarios that the detector gets wrong, or None if `tries` show none.

    With a `reference`, such as the detector's last release, only the cases that the reference gets right count.
    After `budget_s` the smallest so far is returned. `out` is the scenario file to write. Shrinking stops at
    `fewest_ranks` and `fewest_iterations`, and `seed` is the search's own. The rest is as in `bench`.

    >>> found = search("any-slight-delay", detector="silent", budget_s=0.1)
    >>> found.graded.score.recall
    0.0
    """
    if tries < 1 or not budget_s > 0:
        raise InputError("A search needs at least one try and a budget above 0 s.")
    if out is not None:
        refuse_existing(Path(out), force=force)
    changes, parameters = split_settings(settings)
    exam = load_suite(suite).changed(changes)
    space = strategies.scenario_strategy(exam, fewest_ranks=fewest_ranks, fewest_iterations=fewest_iterations)
    import hypothesis

    phases = (hypothesis.Phase.generate, hypothesis.Phase.shrink)
    options = hypothesis.settings(max_examples=tries, database=None, deadline=None, derandomize=False, phases=phases)
    detectors = load_detectors([detector] if reference is None else [detector, reference], parameters)
    with Runner() as runner:
        judge = _Judge(runner, detectors, timeout_s, time.monotonic() + budget_s, exam.weak_causes_count)
        try:
            smallest = hypothesis.find(space, judge.is_wrong, settings=options, random=Random(seed))
        except (hypothesis.errors.NoSuchExample, _NothingInTime):
            smallest = None
    judge.require_judged_cases()
    if smallest is None:
        return None
    found = _counterexample(smallest, judge)
    if out is not None:
        write_text(Path(out), found.scenario.to_toml(), force=force)
    return found


class _NothingInTime(BaseException):
    """Ends the search. Hypothesis would take an ordinary exception for a failure, and shrink it."""


@dataclass
class _Judge:
    runner: Runner
    detectors: list[Detector]
    timeout_s: float
    deadline: float
    weak_causes_count: bool
    seen: dict[str, Graded | None] = field(default_factory=dict)
    """By scenario, its result if that shows the fault."""
    fault: str | None = None
    """The first sort of fault that was found. Shrinking must keep it, or it would slip to another problem."""
    judged: int = 0
    refusal: InputError | None = None
    out_of_time: bool = False

    @cached_property
    def _packed(self) -> tuple[PackedDetector, ...]:
        return tuple(map(PackedDetector.of, self.detectors))

    def is_wrong(self, scenario: Scenario) -> bool:
        key = content_hash(scenario.tables)
        if key not in self.seen:
            if self.seen and time.monotonic() > self.deadline:
                self.out_of_time = True
                if self.fault is None:
                    raise _NothingInTime
                return False
            self.seen[key] = self._failure(scenario)
        return self.seen[key] is not None

    def _failure(self, scenario: Scenario) -> Graded | None:
        planned = PlannedCase(Generated(Path(scenario.name).stem, scenario), scenario.seed)
        record = self.runner(Job(planned, self._packed, self.timeout_s))
        if isinstance(record, InputError):
            self.refusal = record
            return None
        suite = Suite(scenario.name, (planned.entry,), weak_causes_count=self.weak_causes_count)
        results = Results(run_record(suite, [planned], self.detectors), (record,))
        ours, *references = map(results.graded, results.detectors)
        self.judged += len(ours)
        if not ours or ours[0].score.correct or not all(one and one[0].score.correct for one in references):
            return None
        self.fault = self.fault or _sorts_of_fault(ours[0])[0]
        return ours[0] if self.fault in _sorts_of_fault(ours[0]) else None

    def require_judged_cases(self) -> None:
        if not self.judged:
            raise self.refusal or InputError(f"{self.detectors[0].name} covers none of the cases that were tried.")
        if self.out_of_time:
            warnings.warn(
                f"The time budget ended the search after {self.judged} cases.", TracetruthWarning, stacklevel=3
            )


def _sorts_of_fault(graded: Graded) -> list[str]:
    if graded.score.failed:
        return [graded.attempt.status]
    missed = [f"missed {miss.cause.kind}" for miss in graded.score.misses]
    return missed + [f"false {finding.kind}" for finding in graded.score.false_positives]


def _counterexample(scenario: Scenario, judge: _Judge) -> Counterexample:
    graded = judge.seen[content_hash(scenario.tables)]
    assert graded is not None
    tables = dict((graded.case.truth.model_extra or {}).get("scenario", scenario.tables))
    tables["description"] = f"{judge.detectors[0].name}: {'; '.join(faults(graded))}"
    resolved = replace(scenario, tables=tables)
    # The saved file lies in another folder than the one that a relative path started from.
    resolved = resolved.changed({key: str(path.resolve()) for key, path in named_paths(resolved).items()})
    return Counterexample(resolved, graded, judge.judged)
