"""Matching findings to causes, one to one."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from tracetruth.data.finding import Finding
from tracetruth.data.truth import TrueCause, Truth
from tracetruth.formats.findings import read_truth
from tracetruth.formats.graphs import read_graph
from tracetruth.ground_truth.scoring.answers import Answer, as_findings
from tracetruth.ground_truth.scoring.arrows import score_arrows
from tracetruth.ground_truth.scoring.coverage import EVERYTHING, Coverage
from tracetruth.ground_truth.scoring.graphs import true_graph
from tracetruth.ground_truth.scoring.outcome import LEVELS, CauseOutcome, Level, Score, Weight
from tracetruth.ground_truth.scoring.rules import compare, misplaced, weigh

Grid = list[dict[int, Level]]
"""For each cause, the level at which each eligible finding matches it."""
Pairs = dict[int, int]
"""The cause that each matched finding has."""


def score(
    findings: Answer,
    truth: Truth | str | Path,
    *,
    coverage: Coverage = EVERYTHING,
    uninjected: Answer = (),
    failed: bool = False,
) -> Score:
    """Score a detector's findings, or the file that holds them, against a truth or its file.

    `uninjected` is what the same detector reports on the trace without the injection, for a truth that is not
    complete. `failed` says that the detector crashed.
    """
    truth = truth if isinstance(truth, Truth) else read_truth(truth)
    if (graph := true_graph(truth)) is not None:
        edges = as_findings(read_graph(findings) if isinstance(findings, str | Path) else findings)
        return score_arrows(() if failed else edges, graph, failed)
    reported = tuple(finding for finding in as_findings(findings) if coverage.has_kind(finding.kind) and not failed)
    causes = truth.causes
    weights = [weigh(cause, truth, coverage) for cause in causes]
    grid = _grid(reported, causes, () if truth.complete else as_findings(uninjected), truth, coverage)
    pairs = _match_each_level(grid, weights)
    hits = [
        index
        for row, weight in zip(grid, weights, strict=True)
        for index, level in row.items()
        if weight is Weight.REQUIRED and level >= Level.LOCATED
    ]
    everything = range(len(reported) if truth.complete else 0)
    return Score(
        causes=tuple(_outcomes(reported, weights, pairs, truth, coverage)),
        findings=reported,
        unmatched={level: tuple(index for index in everything if index not in pairs[level]) for level in LEVELS},
        control=truth.complete and all(weight is Weight.DECOY for weight in weights),
        complete=truth.complete,
        failed=failed,
        first_hit=min(hits) + 1 if hits else None,
    )


def covers(coverage: Coverage, input_name: str, truth: Truth) -> bool:
    """Whether a detector is judged on a case: it takes such data, and the case is a control or has one of its kinds."""
    kinds = [cause.kind for cause in truth.causes if weigh(cause, truth) is not Weight.DECOY]
    return coverage.has_input(input_name) and (not kinds or any(map(coverage.has_kind, kinds)))


def _grid(
    findings: Sequence[Finding],
    causes: Sequence[TrueCause],
    native: Sequence[Finding],
    truth: Truth,
    coverage: Coverage,
) -> Grid:
    def is_native(cause: TrueCause) -> bool:
        return any(compare(other, cause, truth, coverage)[0] >= Level.LOCATED for other in native)

    # What the detector also says without the injection earns nothing.
    eligible = [
        index for index, finding in enumerate(findings) if not (native and is_native(TrueCause(**finding.model_dump())))
    ]
    return [
        {} if is_native(cause) else {index: compare(findings[index], cause, truth, coverage)[0] for index in eligible}
        for cause in causes
    ]


def _match_each_level(grid: Grid, weights: Sequence[Weight]) -> dict[Level, Pairs]:
    """Largest matchings. Each level's grows from the one above, so that a cause has one level."""
    required: Pairs = {}
    by_level = {}
    for level in reversed(LEVELS):
        _extend(required, grid, [(cause, level) for cause, weight in enumerate(weights) if weight is Weight.REQUIRED])
        # A cause that counts neither way excuses the finding that locates it, whatever impact that gives.
        needs = [
            (cause, level if weight is Weight.REQUIRED else min(level, Level.LOCATED))
            for cause, weight in enumerate(weights)
            if weight is not Weight.DECOY
        ]
        by_level[level] = dict(required)
        _extend(by_level[level], grid, needs)
    return by_level


def _extend(pairs: Pairs, grid: Grid, needs: Iterable[tuple[int, Level]]) -> None:
    """Match as many more causes as possible, each at the level it needs, by augmenting paths. None loses its match."""
    options = {
        cause: sorted((index for index, level in grid[cause].items() if level >= need), key=lambda i: -grid[cause][i])
        for cause, need in needs
    }

    def place(cause: int, tried: set[int]) -> bool:
        for index in sorted(options[cause], key=pairs.__contains__):
            if index not in tried:
                tried.add(index)
                if index not in pairs or place(pairs[index], tried):
                    pairs[index] = cause
                    return True
        return False

    for cause in options:
        if cause not in pairs.values():
            place(cause, set())


def _outcomes(
    findings: Sequence[Finding], weights: Sequence[Weight], pairs: dict[Level, Pairs], truth: Truth, coverage: Coverage
) -> Iterable[CauseOutcome]:
    spare = [index for index in range(len(findings)) if index not in pairs[Level.DETECTED]]
    for number, (cause, weight) in enumerate(zip(truth.causes, weights, strict=True)):
        matches = [(level, index) for level in LEVELS for index, owner in pairs[level].items() if owner == number]
        if matches:
            level, index = matches[-1]
            reached, shortfall = compare(findings[index], cause, truth, coverage)
            yield CauseOutcome(cause, weight, min(level, reached), index, shortfall)
            continue
        nearby = (index for index in spare if _mistaken_for(findings[index], cause, truth, coverage))
        other = next(nearby, None) if weight is Weight.REQUIRED else None
        if other is not None:
            spare.remove(other)
        yield CauseOutcome(cause, weight, Level.MISSED, other, "" if other is None else "kind")


def _mistaken_for(finding: Finding, cause: TrueCause, truth: Truth, coverage: Coverage) -> bool:
    """Whether a finding names the cause's region under another kind."""
    return finding.kind != cause.kind and "region" not in misplaced(finding, cause, truth, coverage)
