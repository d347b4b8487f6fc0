"""Matching findings to causes, one to one."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.data.finding import Finding
from tracetruth.data.truth import Background, TrueCause, Truth, unsteady_machine
from tracetruth.formats.findings import read_truth
from tracetruth.formats.graphs import read_graph
from tracetruth.ground_truth.scoring.answers import Answer, as_findings
from tracetruth.ground_truth.scoring.arrows import score_arrows
from tracetruth.ground_truth.scoring.coverage import EVERYTHING, Coverage
from tracetruth.ground_truth.scoring.graphs import true_graph
from tracetruth.ground_truth.scoring.outcome import LEVELS, CauseOutcome, Level, Score, Weight
from tracetruth.ground_truth.scoring.rules import compare, kind_fits, weigh
from tracetruth.support.limits import Limit

Grid = list[dict[int, Level]]
"""For each cause, the findings that locate it, each with its level."""
Pairs = dict[int, int]
"""The cause that each matched finding has."""

_PLACE = Coverage(fields=("region", "ranks"))
_CLOSE_PAIRS = Limit("pairs of a finding and a cause in the same place", "TRACETRUTH_MAX_PAIRS", 200_000)


def score(
    findings: Answer,
    truth: Truth | str | Path,
    *,
    coverage: Coverage = EVERYTHING,
    uninjected: Answer = (),
    healthy: Iterable[Answer] = (),
    failed: bool = False,
) -> Score:
    """Score a detector's findings against the truth of one case.

    Args:
        findings: Findings, dictionaries with their fields, a causal graph, or the path of a JSON file.
        truth: A truth, its file or its folder.
        coverage: The kinds and fields on which the detector is judged.
        uninjected: For a replayed trace, what the same detector reports without the injection. That earns nothing.
        healthy: For a real run, what it reports on each healthy repetition. A finding that one of them shows too is no
            false alarm, and any other that matches no cause is.
        failed: Whether the detector crashed.

    >>> truth = Truth(causes=[{"kind": "imbalance", "region": "solve", "ranks": [3]}])
    >>> score([{"kind": "imbalance", "region": "solve", "ranks": [3]}, {"kind": "delay"}], truth).precision
    0.5
    """
    truth = truth if isinstance(truth, Truth) else read_truth(truth)
    if (graph := true_graph(truth)) is not None:
        edges = as_findings(read_graph(findings) if isinstance(findings, str | Path) else findings)
        return score_arrows(() if failed else edges, graph, failed)
    reported = [finding for finding in as_findings(findings) if coverage.has_kind(finding.kind) and not failed]
    index = _Index(reported, truth, coverage)
    repetitions = [] if truth.complete else [_Index(as_findings(answer), truth, coverage) for answer in healthy]
    plain = _Index([] if truth.complete else as_findings(uninjected), truth, coverage)

    # What the detector also says without the cause earns nothing.
    native = {
        number
        for number, cause in enumerate(truth.causes)
        if plain.locating(cause) or (repetitions and all(one.locating(cause) for one in repetitions))
    }
    repeated = {at for at, one in enumerate(reported) if plain.findings and plain.locating(_as_cause(one))}
    grid = [
        {} if number in native else {at: level for at, level in index.locating(cause).items() if at not in repeated}
        for number, cause in enumerate(truth.causes)
    ]
    weights = [weigh(cause, truth, coverage) for cause in truth.causes]
    pairs = _match_each_level(grid, weights, _detecting(index, native, repeated))

    is_judged = truth.complete or bool(repetitions)
    required = [number for number, weight in enumerate(weights) if weight is Weight.REQUIRED]
    hits = [at for number in required for at in grid[number]]
    unmatched = _false_positives(index, pairs, repetitions) if is_judged else dict.fromkeys(LEVELS, ())
    return Score(
        causes=tuple(_outcomes(index, weights, pairs)),
        findings=tuple(reported),
        unmatched=unmatched,
        control=is_judged and all(weight is Weight.DECOY for weight in weights),
        complete=is_judged,
        failed=failed,
        first_hit=min(hits) + 1 if hits else None,
        first_named=_first_named(reported, [truth.causes[number] for number in required], truth),
    )


def covers(coverage: Coverage, input_name: str, truth: Truth) -> bool:
    """Whether a detector is judged on a case: it takes such data, and the case is a control or has one of its kinds."""
    kinds = [cause.kind for cause in truth.causes if weigh(cause, truth) is not Weight.DECOY]
    return coverage.has_input(input_name) and (not kinds or any(map(coverage.has_kind, kinds)))


def healthy_repetitions(truths: Mapping[str, Truth]) -> dict[str, list[str]]:
    """For each case, the other cases that are healthy runs of the same application, going by `healthy_twin`.

    A run whose truth describes a `natural` problem is not healthy, and has none: its findings cannot be judged.
    """
    families = {
        name: str(extra["healthy_twin"])
        for name, truth in truths.items()
        if (extra := truth.model_extra or {}).get("healthy_twin") and not extra.get("natural")
    }
    healthy = defaultdict(list)
    for name, family in families.items():
        if not truths[name].causes:
            healthy[family].append(name)
    return {name: [other for other in healthy.get(families.get(name, ""), ()) if other != name] for name in truths}


class _Index:
    """Findings, sorted so that a cause is compared only with those that may lie in its place."""

    def __init__(self, findings: Sequence[Finding], truth: Truth, coverage: Coverage) -> None:
        self.findings, self.truth, self.coverage = findings, truth, coverage
        self._compared = 0
        self._by_region: dict[str, list[int]] = defaultdict(list)
        for at, finding in enumerate(findings):
            self._by_region[(finding.region or "").casefold()].append(at)
        self._bounds = {
            "ranks": np.array([_bounds(one.ranks) for one in findings]).reshape(-1, 2),
            "threads": np.array([_bounds(one.threads) for one in findings]).reshape(-1, 2),
            "iterations": np.array([_bounds(one.iterations) for one in findings]).reshape(-1, 2),
            "interval_s": np.array([_bounds(one.interval_s) for one in findings]).reshape(-1, 2),
        }
        self._is_timed = np.array([one.interval_s is not None for one in findings], dtype=bool)
        self.in_region = cache(self._in_region)

    def _in_region(self, region: str | None) -> Ints:
        if not region or not self.coverage.has_field("region"):
            return np.arange(len(self.findings))
        return np.array(self._by_region.get(region.casefold(), ()), dtype=np.int64)

    def near(self, cause: TrueCause) -> list[int]:
        """Every finding that locates the cause, and perhaps some more."""
        found = self.in_region(cause.region)

        def meets(field: str) -> np.ndarray:
            low, high = _bounds(getattr(cause, field))
            meeting: np.ndarray = (self._bounds[field][found, 0] <= high) & (self._bounds[field][found, 1] >= low)
            return meeting

        for field in filter(self.coverage.has_field, ("ranks", "threads")):
            found = found[meets(field)]
        if self.coverage.has_field("iterations"):
            by_count = meets("iterations")
            if cause.interval_s is not None:
                is_counted = np.isfinite(self._bounds["iterations"][found, 0]) & (cause.iterations is not None)
                by_count = np.where(self._is_timed[found], meets("interval_s") | (by_count & is_counted), by_count)
            found = found[by_count]
        return [int(at) for at in found]

    def level(self, at: int, cause: TrueCause) -> Level:
        self._compared += 1
        if self._compared % 1000 == 1:
            _CLOSE_PAIRS.check(self._compared, "So far, this case")
        return compare(self.findings[at], cause, self.truth, self.coverage)[0]

    def locating(self, cause: TrueCause) -> dict[int, Level]:
        levels = {at: self.level(at, cause) for at in self.near(cause)} if self.findings else {}
        return {at: level for at, level in levels.items() if level >= Level.LOCATED}


def _bounds(values: Sequence[float] | None) -> tuple[float, float]:
    # Floats, since a rank may be any size; two that round alike merely count as near.
    return (float(min(min(values), 1e300)), float(min(max(values), 1e300))) if values else (-np.inf, np.inf)


def _as_cause(finding: Finding) -> TrueCause:
    return TrueCause(**finding.model_dump(exclude={"interval_s"}))


def _match_each_level(
    grid: Grid, weights: Sequence[Weight], detect: Callable[[Pairs, Sequence[int]], None]
) -> dict[Level, Pairs]:
    """Largest matchings. Each level's grows from the one above, so that a cause has one level."""
    must = [cause for cause, weight in enumerate(weights) if weight is Weight.REQUIRED]
    may = [cause for cause, weight in enumerate(weights) if weight is Weight.OPTIONAL]
    required: Pairs = {}
    by_level = {}
    for level in reversed(LEVELS):
        _extend(required, grid, dict.fromkeys(must, level))
        # A cause that counts neither way excuses the finding that locates it, whatever impact that gives.
        needs = dict.fromkeys(must, level) | dict.fromkeys(may, Level.LOCATED)
        if level is Level.DETECTED:
            detect(required, must)
        by_level[level] = dict(required)
        _extend(by_level[level], grid, needs)
    detect(by_level[Level.DETECTED], may)
    return by_level


def _extend(pairs: Pairs, grid: Grid, needs: Mapping[int, Level]) -> None:
    """Match as many more causes as possible, each at the level it needs, by augmenting paths. None loses its match."""
    options = {
        cause: sorted((at for at, level in grid[cause].items() if level >= need), key=lambda at: -grid[cause][at])
        for cause, need in needs.items()
    }
    held = {cause: at for at, cause in pairs.items()}
    reached_from: dict[int, int] = {}
    for start in [cause for cause in options if cause not in held]:
        free, queue = None, deque([start])
        while queue and free is None:
            cause = queue.popleft()
            for at in (at for at in options[cause] if at not in reached_from):
                reached_from[at] = cause
                if at not in pairs:
                    free = at
                    break
                queue.append(pairs[at])
        # Findings that a search reached in vain stay dead ends, until some path has changed the matching.
        if free is not None:
            while free is not None:
                cause = pairs[free] = reached_from[free]
                held[cause], free = free, held.get(cause)
            reached_from = {}


def _detecting(index: _Index, native: set[int], repeated: set[int]) -> Callable[[Pairs, Sequence[int]], None]:
    """A function that gives each of some causes, if it has none, the first spare finding of its kind."""

    def detect(pairs: Pairs, wanting: Sequence[int]) -> None:
        spare: dict[str | None, deque[int]] = defaultdict(deque)
        for at, finding in enumerate(index.findings):
            if at not in pairs and at not in repeated:
                spare[finding.kind].append(at)
        causes, served = index.truth.causes, {*pairs.values(), *native}
        for number in sorted(set(wanting) - served, key=lambda number: (causes[number].kind is None, number)):
            fitting = [own for kind, own in spare.items() if own and kind_fits(kind, causes[number], index.coverage)]
            if fitting:
                pairs[min(fitting, key=lambda own: own[0]).popleft()] = number

    return detect


def _false_positives(
    index: _Index, pairs: Mapping[Level, Pairs], repetitions: Sequence[_Index]
) -> dict[Level, tuple[int, ...]]:
    """The findings that match no cause, and that neither the background nor a healthy repetition accounts for."""
    findings, truth = index.findings, index.truth
    # Real cores slow down when they please, so a healthy repetition need not show it.
    machine = unsteady_machine((truth.ranks or 1) * (truth.threads or 1)) if repetitions else []
    excused: set[int] = set()
    for entry in (*truth.background, *machine):
        fitting = [at for at in index.locating(entry) if _blames_no_more(findings[at], entry, truth)]
        excused.update([at for at in fitting if at not in excused and at not in pairs[Level.LOCATED]][: entry.findings])
    usual = {_gist(finding) for one in repetitions for finding in one.findings}
    excused.update(at for at, finding in enumerate(findings) if _gist(finding) in usual)
    return {
        level: tuple(at for at in range(len(findings)) if at not in pairs[level] and at not in excused)
        for level in LEVELS
    }


def _blames_no_more(finding: Finding, entry: Background, truth: Truth) -> bool:
    """A finding must not narrow what the entry gives as null. Without a region, the kind counts for any detector."""
    nulls = {name for name in entry.model_fields_set if getattr(entry, name) is None}
    members = {"ranks": (finding.ranks, truth.ranks), "threads": (finding.threads, truth.threads)}
    if any(name in nulls and listed and len(set(listed)) < (count or 0) for name, (listed, count) in members.items()):
        return False
    if entry.region:
        return True
    return kind_fits(finding.kind, entry, EVERYTHING) and not (finding.region and "region" in nulls)


def _gist(finding: Finding) -> tuple[str | None, ...]:
    """What two repetitions can agree on. Noise moves the ranks and the time."""
    return finding.kind, finding.resource, (finding.region or "").casefold()


def _first_named(findings: Sequence[Finding], causes: Sequence[TrueCause], truth: Truth) -> int | None:
    index, first = _Index(findings, truth, _PLACE), len(findings)
    for cause in (cause for cause in causes if cause.region or cause.ranks):
        earlier = (at for at in index.near(cause) if at < first)
        first = next((at for at in earlier if index.level(at, cause) >= Level.LOCATED), first)
    return first + 1 if first < len(findings) else None


def _outcomes(index: _Index, weights: Sequence[Weight], pairs: Mapping[Level, Pairs]) -> Iterator[CauseOutcome]:
    findings, taken = index.findings, set(pairs[Level.DETECTED])
    best = {cause: (level, at) for level in LEVELS for at, cause in pairs[level].items()}

    @cache
    def spare(region: str | None, kind: str | None) -> Iterator[int]:
        """The findings that name a region under another kind."""
        return (int(at) for at in index.in_region(region) if findings[at].kind != kind and at not in taken)

    for number, (cause, weight) in enumerate(zip(index.truth.causes, weights, strict=True)):
        if number in best:
            level, at = best[number]
            reached, shortfall = compare(findings[at], cause, index.truth, index.coverage)
            yield CauseOutcome(cause, weight, min(level, reached), at, shortfall)
        elif weight is Weight.REQUIRED and (other := next(spare(cause.region, cause.kind), None)) is not None:
            taken.add(other)
            yield CauseOutcome(cause, weight, Level.MISSED, other, "kind")
        else:
            yield CauseOutcome(cause, weight, Level.MISSED, None)
