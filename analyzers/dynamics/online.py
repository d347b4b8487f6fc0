"""Findings while the run goes on, in memory that does not grow with its length.

Two views of the past are kept. The latest iterations, as they are, show stalls, bursts and fresh steps. A summary of
the whole run, whose resolution halves each time that it fills up, shows rises too slow for any window.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from tracetruth.analyzers.analysis import Thresholds
from tracetruth.analyzers.diagnosis.causes.dynamics import changes_over_time
from tracetruth.analyzers.diagnosis.causes.machine import slow_machine, slow_spells
from tracetruth.analyzers.diagnosis.series import diagnose_series, runtime_of, times_of
from tracetruth.analyzers.signals.noise import running_median
from tracetruth.analyzers.signals.stalls import LONGEST_STALL
from tracetruth.data.finding import Finding
from tracetruth.data.phase_profile import TIME, PhaseProfile

FEWEST_RECENT = 128
SUMMARY_POINTS = 256
SHORTEST_RUN = 64
"""Iterations. Early on, a cause must be worth reporting in a run of this length, or every hiccup would be."""
GROWTH_WORTH_NEWS = 2.0
"""A degradation is reported again each time that its rise has grown by this factor."""
_SHORTEST_RISE = 8
_FINAL_MARGIN = 1.1
_SUMMARY_GROWTH = 1.1
_MOST_REMEMBERED = 1024


@dataclass(frozen=True)
class OnlineFinding:
    """A finding, and the latest iteration that had been read when it was made. Its impact is the cost so far."""

    at_iteration: int
    finding: Finding
    is_update: bool = False
    """Whether this cause has been reported before."""


def watch_dynamics(batches: Iterable[PhaseProfile]) -> Iterator[OnlineFinding]:
    """Report each cause as soon as it is clear, from consecutive batches of a run's iterations."""
    recent: PhaseProfile | None = None
    summary, news = _Summary(), _News()
    for batch in batches:
        batch = replace(batch, values={TIME: times_of(batch)}, numbers=batch.iterations)
        recent = _part(_joined(recent, batch), slice(-max(FEWEST_RECENT, 2 * len(batch.numbers)), None))
        summary.add(recent, len(batch.numbers))
        yield from news.among(summary.findings(is_over=False), recent, is_over=False)
        yield from news.among(_findings(recent), recent, is_over=False)
    if recent is not None:
        yield from news.among(summary.findings(is_over=True), recent, is_over=True)
        yield from news.among(_findings(recent), recent, is_over=True)


def _findings(profile: PhaseProfile) -> list[Finding]:
    runtime_s = runtime_of(profile) * max(SHORTEST_RUN / len(profile.iterations), 1)
    return diagnose_series(profile, Thresholds(), runtime_s, (changes_over_time, slow_spells, slow_machine))


class _Summary:
    """Every n-th iteration of the whole run. Unlike means, samples keep a burst erratic and a step sharp."""

    def __init__(self) -> None:
        self._samples: PhaseProfile | None = None
        self._stride = 1
        self._count = 0
        self._analysed = 0

    def add(self, recent: PhaseProfile, count: int) -> None:
        """Take in the last `count` of the recent iterations."""
        time_s = recent.values[TIME]
        if time_s.shape[2] > 2:
            # Stalls whose period divides the stride would pass for a step.
            middle_s = running_median(time_s)
            time_s = np.where(middle_s > 0, np.minimum(time_s, middle_s), time_s)
        fresh = _part(replace(recent, values={TIME: time_s}), slice(-count, None))
        self._samples = _joined(self._samples, _part(fresh, slice(-self._count % self._stride, None, self._stride)))
        self._count += count
        while len(self._samples.numbers) > SUMMARY_POINTS:
            self._samples, self._stride = _part(self._samples, slice(None, None, 2)), 2 * self._stride

    def findings(self, *, is_over: bool) -> list[Finding]:
        """The slow causes, once the run is too long for the recent iterations to show them whole."""
        is_due = is_over or self._count >= _SUMMARY_GROWTH * self._analysed
        if self._samples is None or self._count <= FEWEST_RECENT or not is_due:
            return []
        self._analysed = self._count
        last = self._samples.numbers[-1]
        return [
            _scaled(finding, self._stride)
            for finding in _findings(self._samples)
            if finding.kind == "degradation" or (finding.kind == "variability" and _span(finding)[1] < last)
        ]


def _scaled(finding: Finding, stride: int) -> Finding:
    evidence = {**finding.evidence, "impact_alone_s": finding.evidence["impact_alone_s"] * stride}
    return finding.model_copy(update={"impact_s": (finding.impact_s or 0.0) * stride, "evidence": evidence})


class _News:
    """What has been reported, so that each cause is reported once."""

    def __init__(self) -> None:
        self._known: list[Finding] = []

    def among(self, findings: list[Finding], recent: PhaseProfile, *, is_over: bool) -> Iterator[OnlineFinding]:
        numbers = recent.iterations
        # Until a few calm iterations follow, a stall may be the start of a step, and a burst is not over.
        settled = numbers[-1] if is_over else numbers[max(len(numbers) - LONGEST_STALL - 2, 0)] - 1
        long_ago = numbers[max(len(numbers) - FEWEST_RECENT // 4, 0)] - 1
        for finding in findings:
            first, last = _span(finding)
            is_lasting = finding.kind == "degradation" or "period" in finding.evidence or first <= long_ago
            # A few erratic values may also look like a rise.
            is_too_short = finding.kind == "degradation" and not is_over and last - first < _SHORTEST_RISE
            if (first if is_lasting else last) > settled or is_too_short:
                continue
            index = next((at for at, known in enumerate(self._known) if _is_same(known, finding)), None)
            if index is None:
                self._known.append(finding)
                yield OnlineFinding(numbers[-1], finding)
            elif _is_news(self._known[index], finding, is_over):
                self._known[index] = finding
                yield OnlineFinding(numbers[-1], finding, is_update=True)
            else:
                spans = _span(self._known[index]) + _span(finding)
                self._known[index] = self._known[index].model_copy(update={"iterations": (min(spans), max(spans))})
        # The summary may show the others again at any time.
        self._known = [known for known in self._known if known.kind != "delay" or _span(known)[1] >= numbers[0]]
        del self._known[:-_MOST_REMEMBERED]


def _span(finding: Finding) -> tuple[int, int]:
    return finding.iterations or (0, 0)


def _is_same(known: Finding, finding: Finding) -> bool:
    ranks_meet = known.ranks is None or finding.ranks is None or bool(set(known.ranks) & set(finding.ranks))
    (first, last), (other_first, other_last) = _span(known), _span(finding)
    # The edge of the window may cut a burst down to what looks like a stall.
    is_remnant = first <= other_first and other_last <= last and known.kind != "degradation"
    # And samples of a sawtooth look erratic.
    is_alias = known.evidence["shape"] == "sawtooth" and finding.kind == "variability"
    is_alike = known.kind == finding.kind or is_remnant or is_alias
    return known.region == finding.region and ranks_meet and is_alike and first <= other_last and other_first <= last


def _is_news(known: Finding, finding: Finding, is_over: bool) -> bool:
    """Whether a cause has turned out to be periodic, a degradation has become much worse, or the final cost is in."""
    (first, last), is_costlier = _span(finding), (finding.impact_s or 0) > _FINAL_MARGIN * (known.impact_s or 0)
    is_seen_whole = last - _span(known)[0] <= _FINAL_MARGIN * (last - first)
    if is_over and known.kind == finding.kind and is_costlier and is_seen_whole:
        return True
    rise_s, known_rise_s = (each.evidence["peak_s"] - known.evidence["usual_s"] for each in (finding, known))
    has_grown = known.kind == "degradation" and rise_s >= GROWTH_WORTH_NEWS * known_rise_s
    return known.kind == finding.kind and (has_grown or "period" in finding.evidence.keys() - known.evidence.keys())


def _part(profile: PhaseProfile, which: slice) -> PhaseProfile:
    return replace(profile, values={TIME: profile.values[TIME][:, :, which]}, numbers=profile.numbers[which])


def _joined(earlier: PhaseProfile | None, later: PhaseProfile) -> PhaseProfile:
    return later if earlier is None else earlier.merged(later)
