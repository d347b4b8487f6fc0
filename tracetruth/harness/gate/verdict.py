"""Comparing a run with its baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tracetruth.data.finding_wording import headline
from tracetruth.ground_truth.scoring import Level
from tracetruth.harness import defaults
from tracetruth.harness.cases import PlannedCase
from tracetruth.harness.gate.baseline import Baseline, StoredResult, read_baseline, require_cases
from tracetruth.harness.results import statistics
from tracetruth.harness.results.records import Graded
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import faults
from tracetruth.support.errors import InputError

_REFRESH = "If that is intended, store a new baseline with --update-baseline."


@dataclass(frozen=True)
class Change:
    detector: str
    case: str
    what: str
    command: str


@dataclass(frozen=True)
class Verdict:
    """How a run compares with its baseline."""

    failures: tuple[str, ...]
    """Why the gate fails, a sentence each."""
    regressions: tuple[Change, ...]
    timeouts: tuple[Change, ...]
    """The cases that ran out of time on every try, and did not in the baseline."""
    improvements: tuple[Change, ...]
    notes: tuple[str, ...] = ()
    paired: bool = False

    @property
    def passed(self) -> bool:
        return not self.failures

    def __str__(self) -> str:
        lines = [f"The gate {'passes' if self.passed else 'fails'}.", *self.failures, *self.notes]
        for title, changes in (("Worse than the baseline", self.regressions), ("Out of time", self.timeouts)):
            lines += [f"\n{title}:"] if changes else []
            lines += [f"  {one.case} ({one.detector}): {one.what}\n    $ {one.command}" for one in changes]
        return "\n".join(lines)


def check_baseline(
    results: Results, baseline: str | Path, *, paired: bool = False, alpha: float = defaults.ALPHA
) -> Verdict:
    """Compare with a stored baseline, case by case or, for a randomised detector, by a paired test of F1.

    A baseline that was made on other cases is an `InputError`, and not a regression.
    """
    _require_valid(alpha)
    stored = read_baseline(baseline)
    require_cases(results)
    _require_same_cases(results, stored, str(baseline))
    failures: list[str] = []
    notes: list[str] = []
    changes: dict[str, list[Change]] = {"worse": [], "late": [], "better": []}
    for name in results.detectors:
        pairs = _pairs(results, name, stored, str(baseline))
        found = {sort: list(_changes(name, pairs, sort)) for sort in changes}
        if paired:
            p_value, sentence = _paired_test(name, pairs)
            (failures if p_value < alpha else notes).append(sentence)
        elif found["worse"]:
            failures.append(f"{name} is worse on {len(found['worse'])} of {len(pairs)} cases.")
        if found["late"]:
            failures.append(
                f"{name} ran out of time on {len(found['late'])} of {len(pairs)} cases, which are not judged."
            )
        if retried := sum(now.attempt.timeouts > 0 and now.attempt.status != "timeout" for _, now in pairs):
            notes.append(f"{name} needed a second try after a time-out on {retried} of {len(pairs)} cases.")
        if found["better"] and not paired:
            notes.append(
                f"{name} is better on {len(found['better'])} of {len(pairs)} cases; --update-baseline keeps that."
            )
        for sort, listed in found.items():
            changes[sort] += listed
    worse, late, better = map(tuple, changes.values())
    return Verdict(tuple(failures), worse, late, better, tuple(notes), paired)


def check_plan(planned: Sequence[PlannedCase], baseline: Path, alpha: float) -> None:
    """Raise now what `check_baseline` would raise for these cases whatever their results."""
    _require_valid(alpha)
    _require_same_plan([case.id for case in planned], read_baseline(baseline), str(baseline))


def _require_valid(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha must lie between 0 and 1, not {alpha:g}.")


def _require_same_plan(ids: Sequence[str], stored: Baseline, source: str) -> None:
    odd = sorted(set(ids) ^ stored.cases.keys())
    if odd:
        raise InputError(
            f"{source} was made on other cases: it has {len(stored.cases)} of the suite {stored.suite}, this run has "
            f"{len(ids)}, and {odd[0]} is in only one of them. Use its suite, --seeds and --first-seed, "
            "or store a new baseline with --update-baseline."
        )


def _require_same_cases(results: Results, stored: Baseline, source: str) -> None:
    _require_same_plan(results.run.cases, stored, source)
    changed = [case.id for case in results.cases if case.hash != stored.cases[case.id].hash]
    if changed:
        raise InputError(
            f"{source} was made on other cases: {len(changed)} of {len(results.cases)} have other content now, such as "
            f"{changed[0]}. It has version {stored.suite_version} of the suite, from tracetruth {stored.tracetruth}; "
            f"this is version {results.run.suite_version}, from {results.run.tracetruth}. {_REFRESH}"
        )


def _pairs(results: Results, name: str, stored: Baseline, source: str) -> list[tuple[StoredResult, Graded]]:
    # With one detector on each side there is no doubt which is meant, though its path may differ between machines.
    lone = len(stored.detectors) == len(results.detectors) == 1
    known = next(iter(stored.detectors)) if lone else name
    if known not in stored.detectors:
        raise InputError(f"{source} has no results of {name}, only of {', '.join(stored.detectors)}. {_REFRESH}")
    coverage = results.run.detectors[name].coverage
    if stored.detectors[known] != coverage:
        raise InputError(f"{name} covers {coverage}, but in {source} it covered {stored.detectors[known]}. {_REFRESH}")
    pairs = []
    for now in results.graded(name):
        before = stored.cases[now.case.id].results.get(known)
        if before is None or len(before.levels) != len(now.score.required):
            raise InputError(f"{source} does not hold the same causes for {now.case.id} as this run. {_REFRESH}")
        pairs.append((before, now))
    return pairs


def _changes(name: str, pairs: Sequence[tuple[StoredResult, Graded]], sort: str) -> Iterator[Change]:
    for before, now in pairs:
        found, what = _change(before, now)
        if found == sort:
            yield Change(name, now.case.id, what, now.command)


def _change(before: StoredResult, now: Graded) -> tuple[str, str]:
    """Whether a case is worse, late, better or the same, and how."""
    if now.score.failed and before.status == "ok":
        return "late" if now.attempt.status == "timeout" else "worse", faults(now)[0]
    losses = [
        f"{headline(outcome.cause)} fell from {level} to {outcome.level}"
        for level, outcome in zip(before.levels, now.score.required, strict=True)
        if outcome.level < Level[level.upper()]
    ]
    wrong = now.score.false_positives
    if len(wrong) > before.false_positives:
        label = "false alarms" if now.score.control else "false positives"
        losses.append(f"{label} rose from {before.false_positives} to {len(wrong)}: {headline(wrong[-1])}")
    if losses:
        return "worse", "; ".join(losses)
    return "same" if now.score.failed or StoredResult.of(now) == before else "better", ""


def _paired_test(name: str, pairs: Sequence[tuple[StoredResult, Graded]]) -> tuple[float, str]:
    judged = [(before, now) for before, now in pairs if now.attempt.status != "timeout"]
    if not judged:
        return 1.0, f"{name} finished no case to test."
    earlier = [before.counts(now) for before, now in judged]
    later = [StoredResult.of(now).counts(now) for _, now in judged]
    p_value = statistics.paired_p_value(earlier, later, one_sided=True)
    was, is_now = statistics.total(earlier).f1, statistics.total(later).f1
    return p_value, f"{name} has F1 {is_now:.3f} against the baseline's {was:.3f} (paired test, p = {p_value:.3g})."
