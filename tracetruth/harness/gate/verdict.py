"""Comparing a run with its baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tracetruth.data.finding_wording import headline
from tracetruth.ground_truth.scoring import Level
from tracetruth.harness import defaults
from tracetruth.harness.cases import PlannedCase
from tracetruth.harness.gate.baseline import Baseline, StoredResult, read_baseline
from tracetruth.harness.results import statistics
from tracetruth.harness.results.records import Graded
from tracetruth.harness.results.summary import Results
from tracetruth.harness.results.tables import faults
from tracetruth.support.errors import InputError

_REFRESH = "If that is intended, store a new baseline with --update-baseline."
# How much an error may grow: 2% of the true cost, of the runtime or of certainty; for ranks and iterations not at all.
SLACK = 0.02
_ERRORS = {
    "rank": "its rank among the findings went from {:g} to {:g}",
    "impact_s": "the error of its cost rose from {:.0%} to {:.0%}",
    "confidence": "the doubt in it, which is 1 - confidence, rose from {:.2f} to {:.2f}",
    "ranks": "its wrong ranks rose from {:g} to {:g}",
    "threads": "its wrong threads rose from {:g} to {:g}",
    "iterations": "its ends are off by {1:g} iterations, where they were by {0:g}",
    "interval_s": "its ends are off by {1:.0%} of the runtime, where they were by {0:.0%}",
}


@dataclass(frozen=True)
class _Pair:
    """One case's stored and present result."""

    before: StoredResult
    now: StoredResult
    graded: Graded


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

    `alpha` is that test's level. A baseline that was made on other cases is an `InputError`, and not a regression.

    >>> write_baseline(bench("halo-imbalance", detectors="max-minus-mean", seeds=1), "baseline.json")
    >>> check_baseline(bench("halo-imbalance", detectors="max-minus-mean", seeds=1), "baseline.json").passed
    True
    """
    _require_valid(alpha)
    stored = read_baseline(baseline)
    results.require_cases()
    _require_same_cases(results, stored, str(baseline))
    failures: list[str] = []
    notes: list[str] = []
    changes: dict[str, list[Change]] = {"worse": [], "late": [], "better": []}
    for name in results.detectors:
        pairs = _pairs(results, name, stored, str(baseline))
        found = {sort: list(_changes(name, pairs, sort)) for sort in changes}
        if paired:
            tests = list(_paired_tests(name, pairs))
            for p_value, sentence in tests:
                (failures if p_value < alpha / len(tests) else notes).append(sentence)
        elif found["worse"]:
            failures.append(f"{name} is worse on {len(found['worse'])} of {len(pairs)} cases.")
        if found["late"]:
            failures.append(
                f"{name} ran out of time on {len(found['late'])} of {len(pairs)} cases, which are not judged."
            )
        notes += _notes(name, pairs)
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


def _pairs(results: Results, name: str, stored: Baseline, source: str) -> list[_Pair]:
    # With one detector on each side there is no doubt which is meant, though its path may differ between machines.
    lone = len(stored.detectors) == len(results.detectors) == 1
    known = next(iter(stored.detectors)) if lone else name
    if known not in stored.detectors:
        raise InputError(f"{source} has no results of {name}, only of {', '.join(stored.detectors)}. {_REFRESH}")
    coverage = results.run.detectors[name].coverage
    if stored.detectors[known] != coverage:
        raise InputError(f"{name} covers {coverage}, but in {source} it covered {stored.detectors[known]}. {_REFRESH}")
    pairs = []
    for now in results.shown(name):
        before = stored.cases[now.case.id].results.get(known)
        if before is None and (not now.covered or (now.case.input == "trace" and "series" in (coverage.inputs or ()))):
            continue  # Older baselines lack the cases of other kinds, and the traces of a detector of series.
        if before is None or len(before.levels) != len(now.score.required):
            raise InputError(f"{source} does not hold the same causes for {now.case.id} as this run. {_REFRESH}")
        pairs.append(_Pair(before, StoredResult.of(now, coverage), now))
    return pairs


def _notes(name: str, pairs: Sequence[_Pair]) -> Iterator[str]:
    if retried := sum(pair.graded.attempt.timeouts > 0 and pair.now.status != "timeout" for pair in pairs):
        yield f"{name} needed a second try after a time-out on {retried} of {len(pairs)} cases."
    if any(pair.before.levels and pair.before.errors is None for pair in pairs):
        yield f"The baseline of {name} holds no errors of cost, rank or place; --update-baseline adds them."


def _changes(name: str, pairs: Sequence[_Pair], sort: str) -> Iterator[Change]:
    for pair in pairs:
        found, what = _change(pair)
        if found == sort:
            yield Change(name, pair.graded.case.id, what, pair.graded.command)


def _change(pair: _Pair) -> tuple[str, str]:
    """Whether a case is worse, late, better or the same, and how."""
    before, now, score = pair.before, pair.now, pair.graded.score
    if score.failed and before.status == "ok":
        return "late" if now.status == "timeout" else "worse", faults(pair.graded)[0]
    losses = [
        f"{headline(outcome.cause)} fell from {level} to {outcome.level}"
        for level, outcome in zip(before.levels, score.required, strict=True)
        if outcome.level < Level[level.upper()]
    ]
    losses += [f"{headline(score.required[number].cause)}: {what}" for number, what in _grown(before, now)]
    if now.false_positives > before.false_positives:
        label = "false alarms" if score.control else "false positives"
        last = headline(score.false_positives[-1])
        losses.append(f"{label} rose from {before.false_positives} to {now.false_positives}: {last}")
    if losses:
        return "worse", "; ".join(losses)
    same = now.model_dump(exclude={"errors"}) == before.model_dump(exclude={"errors"}) and not any(_grown(now, before))
    return "same" if score.failed or same else "better", ""


def _grown(before: StoredResult, now: StoredResult) -> Iterator[tuple[int, str]]:
    """The number of each cause that is located in both and whose finding is now further off, and how."""
    for number, (old, new) in enumerate(zip(before.errors or (), now.errors or (), strict=False)):
        for key in ("impact_s", "confidence"):
            if new and key in old and key not in new:
                yield number, f"its {key} is no longer given"
        for key, wording in _ERRORS.items():
            if key in old and key in new and new[key] > old[key] + SLACK:
                yield number, wording.format(old[key], new[key])


def _paired_tests(name: str, pairs: Sequence[_Pair]) -> Iterator[tuple[float, str]]:
    """The p-value of a lower F1 and, if any error of cost, rank or place changed, that of more grown than shrunk."""
    judged = [pair for pair in pairs if pair.now.status != "timeout" and pair.graded.covered]
    if not judged:
        yield 1.0, f"{name} finished no case to test."
        return
    earlier = [pair.before.counts(pair.graded) for pair in judged]
    later = [pair.now.counts(pair.graded) for pair in judged]
    p_value = statistics.paired_p_value(earlier, later, one_sided=True)
    was, is_now = statistics.total(earlier).f1, statistics.total(later).f1
    yield p_value, f"{name} has F1 {is_now:.3f} against the baseline's {was:.3f} (paired test, p = {p_value:.3g})."
    net = [len(list(_grown(pair.before, pair.now))) - len(list(_grown(pair.now, pair.before))) for pair in judged]
    if any(net):
        losses, gains = sum(change > 0 for change in net), sum(change < 0 for change in net)
        p_value = statistics.sign_p_value(losses, gains)
        yield p_value, f"{name} is further off on {losses} cases and closer on {gains} (sign test, p = {p_value:.3g})."
