"""Ranks that steadily have more work in a region than the other ranks of their role.

Each rank's level is the median of its mean work in a few blocks of iterations, so that neither a stall nor a slow
spell counts. The levels are split into two classes, and the upper class is the culprit if it stands out from the
scatter between blocks. The fix spreads the same total evenly.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.roles import peer_groups
from tracetruth.analyzers.suspect import Suspect
from tracetruth.data.columns import Flags, Floats, Ints
from tracetruth.data.finding import Finding
from tracetruth.support.wording import numbered

_BLOCKS = 8
"""Few enough that each is longer than the noise's memory, and enough for a median."""
_LEAST_FACTOR = 1.05
"""Identical cores differ by a few per cent."""
_LEAST_FACTOR_EVERYWHERE = 1.15
"""For ranks that are about as much slower in their other regions, which points to the core and not to the work."""
_LEAST_FACTOR_ONCE = 1.25
"""For a region that runs too seldom to show its noise."""
_FEWEST_FOR_NOISE = 4
"""Iterations in which the region runs."""
_MARGIN_SIGMAS = 2.5
"""Beyond the largest deviation that noise alone gives among that many ranks."""


@dataclass(frozen=True, eq=False)
class _Split:
    heavy: Flags
    level_s: Floats
    sigmas: float
    """How far the heavy ranks are above the others, in standard errors of one rank's level."""
    active: Ints
    """The iterations in which the region runs."""

    @property
    def shows_noise(self) -> bool:
        return len(self.active) >= _FEWEST_FOR_NOISE

    @property
    def factor(self) -> float:
        light_s = self.level_s[~self.heavy].mean()
        return float(self.level_s[self.heavy].mean() / light_s) if light_s > 0 else np.inf


def steady_imbalances(work_s: Mapping[str, Floats]) -> Iterator[Suspect]:
    """From each region's work by rank and iteration. The suspects' excess is by rank too."""
    if not work_s:
        return
    totals_s = np.array([by_rank.sum(axis=1) for by_rank in work_s.values()])
    roles = peer_groups(totals_s)
    for row, (region, by_rank) in enumerate(work_s.items()):
        for ranks in (ranks for ranks in roles if len(ranks) > 1):
            if split := _split(by_rank[ranks]):
                elsewhere = _usual_factor(np.delete(totals_s[:, ranks], row, axis=0), split.heavy)
                if split.factor >= _least_factor(split, elsewhere):
                    is_one_off = len(split.active) == 1 and by_rank.shape[1] >= _FEWEST_FOR_NOISE
                    suspect = _imbalance(region, by_rank, ranks, split, elsewhere)
                    yield _as_delay(suspect, by_rank, ranks, split) if is_one_off else suspect


def _split(work_s: Floats) -> _Split | None:
    active = np.flatnonzero(work_s.any(axis=0))
    if not len(active):
        return None
    parts = np.array_split(work_s[:, active], min(_BLOCKS, len(active)), axis=1)
    blocks_s = np.column_stack([part.mean(axis=1) for part in parts])
    # What all ranks do alike, such as a costlier phase of the run, is no noise between them.
    blocks_s *= blocks_s.mean() / blocks_s.mean(axis=0)
    level_s = np.median(blocks_s, axis=1)
    heavy = _upper_class(level_s)
    if not heavy.any():
        return None
    deviation_s = np.abs(blocks_s - level_s[:, None])
    # 1.25 turns a mean deviation into a standard one, and again the error of a mean into that of a median.
    scatter_s = 1.25 * max(deviation_s[heavy].mean(), deviation_s[~heavy].mean())
    error_s = 1.25 * scatter_s / np.sqrt(max(len(parts) - 1, 1))
    sigmas = (level_s[heavy].mean() - level_s[~heavy].mean()) / max(error_s, 1e-12)
    needed = np.sqrt(2 * np.log(len(level_s))) + _MARGIN_SIGMAS * np.sqrt(2)
    return _Split(heavy, level_s, float(sigmas), active) if sigmas >= needed else None


def _upper_class(levels: Floats) -> Flags:
    """The split that leaves the least variance within the two classes (Otsu's method)."""
    ordered = np.sort(levels)
    lower = np.arange(1, len(levels))
    below = np.cumsum(ordered - ordered.mean())[:-1]
    upper: Flags = levels > ordered[np.argmax(below**2 / (lower * (len(levels) - lower)))]
    return upper


def _usual_factor(totals_s: Floats, heavy: Flags) -> float:
    """The median, over regions, of how much longer the heavy ranks take than the others."""
    heavy_s, light_s = totals_s[:, heavy].mean(axis=1), totals_s[:, ~heavy].mean(axis=1)
    shared = (heavy_s > 0) & (light_s > 0)
    return float(np.quantile(heavy_s[shared] / light_s[shared], 0.5, method="lower")) if shared.any() else 1.0


def _least_factor(split: _Split, elsewhere: float) -> float:
    if not split.shows_noise:
        return _LEAST_FACTOR_ONCE
    return float(np.clip(_LEAST_FACTOR * elsewhere, _LEAST_FACTOR, _LEAST_FACTOR_EVERYWHERE))


def _imbalance(region: str, work_s: Floats, ranks: Ints, split: _Split, elsewhere: float) -> Suspect:
    kept = np.ones(len(work_s))
    kept[ranks] = np.divide(split.level_s.mean(), split.level_s, out=kept[ranks], where=split.level_s > 0)
    culprits = ranks[split.heavy].tolist()
    verb = "spends" if len(culprits) == 1 else "spend"
    heavy_s, light_s = (float(split.level_s[which].mean()) for which in (split.heavy, ~split.heavy))
    comparison = f"{split.factor:.3g} times as long in {region} as the others"
    if not light_s:
        comparison = f"time in {region}, which the others do not run"
    advice = f"Spread the work of {region} evenly over the ranks."
    if elsewhere >= _LEAST_FACTOR:
        comparison += f", and {elsewhere:.3g} times as long in other regions"
        advice = "Check for a larger share of the domain, a slow node, or processes that share a core."
    finding = Finding(
        kind="imbalance",
        region=region,
        ranks=tuple(culprits),
        iterations=(0, work_s.shape[1] - 1) if work_s.shape[1] > 1 else None,
        # With few iterations, the excess may as well be a stall.
        confidence=round(min(0.99, 1 - 1 / split.sigmas), 2) if split.shows_noise else 0.5,
        explanation=f"{numbered('rank', culprits).capitalize()} {verb} {comparison}.",
        advice=advice,
        evidence={"work_per_iteration_s": round(heavy_s, 9), "others_work_per_iteration_s": round(light_s, 9)}
        | ({"factor": round(split.factor, 3)} if light_s else {}),
    )
    return Suspect(finding, work_s * (1 - kept[:, None]))


def _as_delay(imbalance: Suspect, work_s: Floats, ranks: Ints, split: _Split) -> Suspect:
    """Extra work in a region that runs in one iteration of many, such as a restart file, is a one-off stall."""
    iteration, finding = int(split.active[0]), imbalance.finding
    usual_s, peak_s = (float(split.level_s[which].mean()) for which in (~split.heavy, split.heavy))
    excess_s = np.zeros_like(work_s)
    excess_s[ranks[split.heavy], iteration] = split.level_s[split.heavy] - usual_s
    changes = {
        "kind": "delay",
        "iterations": (iteration, iteration),
        "advice": f"Overlap {finding.region} with other work, or share it among the ranks.",
        "evidence": {"shape": "stall", "usual_s": round(usual_s, 9), "peak_s": round(peak_s, 9)},
    }
    return Suspect(finding.model_copy(update=changes), excess_s)
