"""Findings while the run goes on, in memory that does not grow with its length.

Two views of the past are kept. The latest iterations, as they are, show stalls, bursts and fresh steps. A summary of
the whole run, whose resolution halves each time that it fills up, shows rises too slow for any window.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tracetruth.analyzers.dynamics.lockstep import runtime_of, times_of, weighed_findings
from tracetruth.analyzers.dynamics.noise import running_median
from tracetruth.analyzers.dynamics.stalls import LONGEST_STALL
from tracetruth.data.columns import Floats
from tracetruth.data.finding import Finding
from tracetruth.data.phase_profile import TIME, PhaseProfile

FEWEST_RECENT = 128
SUMMARY_POINTS = 256
SHORTEST_RUN = 64
"""Iterations. Early on, a cause must be worth reporting in a run of this length, or every hiccup would be."""
GROWTH_WORTH_NEWS = 2.0
"""A degradation is reported again each time that its rise has grown by this factor."""


@dataclass(frozen=True)
class Report:
    """A finding, and the latest iteration that had been read when it was made. Its impact is the cost so far."""

    at_iteration: int
    finding: Finding
    is_update: bool = False


def watch_dynamics(batches: Iterable[PhaseProfile]) -> Iterator[Report]:
    """Report each cause as soon as it is clear, from consecutive stretches of a run."""
    recent: PhaseProfile | None = None
    summary, news = _Summary(), _News()
    for batch in batches:
        batch = replace(batch, values={TIME: times_of(batch)}, numbers=batch.iterations)
        recent = _latest(_joined(recent, batch), max(FEWEST_RECENT, 2 * len(batch.iterations)))
        summary.add(batch)
        yield from news.among(summary.findings(), recent, is_over=False)
        yield from news.among(_findings(recent), recent, is_over=False)
    if recent is not None:
        yield from news.among(_findings(recent), recent, is_over=True)


def _findings(profile: PhaseProfile) -> list[Finding]:
    runtime_s = runtime_of(profile) * max(SHORTEST_RUN / len(profile.iterations), 1)
    return weighed_findings(profile, runtime_s, steady=False)


class _Summary:
    """The whole run as the means of blocks of iterations, of which the last may be unfinished."""

    def __init__(self) -> None:
        self._means: PhaseProfile | None = None
        self._counts = np.zeros(0, dtype=np.int64)
        self._block = 1
        self._latest = 0

    def add(self, batch: PhaseProfile) -> None:
        time_s = batch.values[TIME]
        if time_s.shape[2] > 2:
            # A stall would pass for a short step once it is averaged into a block.
            time_s = np.minimum(time_s, np.where(running_median(time_s) > 0, running_median(time_s), time_s))
        joined = _joined(self._means, replace(batch, values={TIME: time_s}))
        counts = np.append(self._counts, np.ones(time_s.shape[2], dtype=np.int64))
        while counts.sum() > self._block * SUMMARY_POINTS:
            self._block *= 2
        starts = np.flatnonzero((np.cumsum(counts) - counts) % self._block == 0)
        self._counts, self._latest = np.add.reduceat(counts, starts), batch.iterations[-1]
        means_s = np.add.reduceat(joined.values[TIME] * counts, starts, axis=2) / self._counts
        self._means = replace(joined, values={TIME: means_s}, numbers=tuple(joined.numbers[at] for at in starts))

    def findings(self) -> list[Finding]:
        """The degradations, once the run is too long for the window of recent iterations to show them whole."""
        if self._means is None or self._counts.sum() <= FEWEST_RECENT:
            return []
        means = replace(self._means, numbers=(*self._means.numbers[:-1], self._latest))
        rises = [finding for finding in _findings(means) if finding.kind == "degradation"]
        return [_scaled(finding, self._block) for finding in rises]


def _scaled(finding: Finding, block: int) -> Finding:
    evidence = {**finding.evidence, "impact_alone_s": finding.evidence["impact_alone_s"] * block}
    return finding.model_copy(update={"impact_s": (finding.impact_s or 0.0) * block, "evidence": evidence})


class _News:
    """What has been reported, so that each cause is reported once."""

    def __init__(self) -> None:
        self._known: list[Finding] = []

    def among(self, findings: list[Finding], recent: PhaseProfile, *, is_over: bool) -> Iterator[Report]:
        numbers = recent.iterations
        # Until a few calm iterations follow, a stall may be the start of a step, and a burst is not over.
        settled = numbers[-1] if is_over else numbers[max(len(numbers) - LONGEST_STALL - 2, 0)] - 1
        for finding in findings:
            is_lasting = finding.kind in ("degradation", "imbalance") or "period" in finding.evidence
            if _span(finding)[0 if is_lasting else 1] > settled:
                continue
            index = next((at for at, known in enumerate(self._known) if _is_same(known, finding)), None)
            if index is None:
                self._known.append(finding)
                yield Report(numbers[-1], finding)
            elif _is_news(self._known[index], finding):
                self._known[index] = finding
                yield Report(numbers[-1], finding, is_update=True)
            else:
                spans = _span(self._known[index]) + _span(finding)
                self._known[index] = self._known[index].model_copy(update={"iterations": (min(spans), max(spans))})
        self._known = [known for known in self._known if known.kind == "degradation" or _span(known)[1] >= numbers[0]]


def _span(finding: Finding) -> tuple[int, int]:
    return finding.iterations or (0, 0)


def _is_same(known: Finding, finding: Finding) -> bool:
    ranks_meet = known.ranks is None or finding.ranks is None or bool(set(known.ranks) & set(finding.ranks))
    (first, last), (other_first, other_last) = _span(known), _span(finding)
    # The edge of the window may cut a burst down to what looks like a stall.
    is_remnant = first <= other_first and other_last <= last and known.kind != "degradation"
    is_alike = known.kind == finding.kind or is_remnant
    return known.region == finding.region and ranks_meet and is_alike and first <= other_last and other_first <= last


def _is_news(known: Finding, finding: Finding) -> bool:
    """Whether a stall has turned out to be periodic, or a degradation has become much worse."""
    if known.kind == finding.kind == "degradation":
        usual_s = known.evidence["usual_s"]
        return bool(finding.evidence["peak_s"] - usual_s >= GROWTH_WORTH_NEWS * (known.evidence["peak_s"] - usual_s))
    return known.kind == finding.kind and "period" in finding.evidence and "period" not in known.evidence


def _latest(profile: PhaseProfile, count: int) -> PhaseProfile:
    return replace(profile, values={TIME: profile.values[TIME][:, :, -count:]}, numbers=profile.numbers[-count:])


def _joined(earlier: PhaseProfile | None, later: PhaseProfile) -> PhaseProfile:
    """One after the other. A region or location that one of them lacks did not run then."""
    if earlier is None:
        return later
    regions = tuple(dict.fromkeys(earlier.regions + later.regions))
    locations = tuple(sorted({*earlier.locations, *later.locations}, key=lambda each: (each.rank, each.thread)))
    row_of = {location: row for row, location in enumerate(locations)}

    def widened(profile: PhaseProfile) -> Floats:
        time_s = np.zeros((len(regions), len(locations), len(profile.numbers)))
        places = np.ix_([regions.index(name) for name in profile.regions], [row_of[at] for at in profile.locations])
        time_s[places] = profile.values[TIME]
        return time_s

    values = {TIME: np.concatenate([widened(earlier), widened(later)], axis=2)}
    numbers, waiting = earlier.numbers + later.numbers, earlier.runtime_regions | later.runtime_regions
    return PhaseProfile(regions, locations, values, later.units, numbers, waiting)
