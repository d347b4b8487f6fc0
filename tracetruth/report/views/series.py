"""A region's values by location and iteration, and their wavelet transform."""

from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.dynamics.phases import phase_profile
from tracetruth.analyzers.dynamics.trace_phases import phases_of
from tracetruth.data.columns import Floats
from tracetruth.data.phase_profile import TIME, PhaseProfile
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import loaded
from tracetruth.model.run import Run
from tracetruth.report.views.sources import main_metric
from tracetruth.support.errors import InputError, known_name


@dataclass(frozen=True, eq=False)
class Series:
    title: str
    metric: str
    values: Floats
    """By location and iteration."""
    in_seconds: bool


def phases_from(source: object, iteration_region: str | None = None) -> PhaseProfile:
    data = loaded(source)
    if isinstance(data, Run):
        return phases_of(data)
    if not isinstance(data, Trace | PhaseProfile):
        raise InputError(f"A {type(data).__name__} has no iterations. Give a trace or a per-iteration series.")
    return phase_profile(data, iteration_region=iteration_region)


def series_view(phases: PhaseProfile, region: str | None = None, metric: str | None = None) -> Series:
    """Without a region, time is summed over the application's regions, and any other metric over all."""
    metric = known_name("metric", metric, phases.values) if metric else main_metric(phases)
    work = [name for name in phases.regions if name not in phases.runtime_regions]
    if region is not None:
        title = known_name("region", region, phases.regions)
        chosen = [title]
    elif metric == TIME and work:
        chosen, title = work, "the application's own code"
    else:
        chosen, title = list(phases.regions), "all regions"
    values = np.nansum(phases.values[metric][[phases.regions.index(name) for name in chosen]], axis=0)
    return Series(title, metric, values, phases.units.get(metric) == "s")


def haar_details(series: Floats) -> tuple[list[int], Floats]:
    """The scales 2, 4, 8 and so on, and at each a row of undecimated Haar coefficients.

    A coefficient is the sum over the half scale from an iteration on, less that over the half scale before it, over
    the root of the scale. The series is mirrored at its ends.
    """
    count = len(series)
    scales = [2 << level for level in range(max(count.bit_length() - 1, 1))]
    sums = np.concatenate([[0.0], np.cumsum(np.pad(series - series.mean(), count, mode="symmetric"))])
    at = np.arange(count) + count
    rows = [(sums[at + scale // 2] - 2 * sums[at] + sums[at - scale // 2]) / np.sqrt(scale) for scale in scales]
    return scales, np.array(rows)


def pooled(values: Floats, most: int, axis: int) -> Floats:
    """At most `most` entries along an axis. Each is the largest of its group, so that one slow rank still shows."""
    if values.shape[axis] <= most:
        return values
    grouped: Floats = np.maximum.reduceat(values, np.arange(most) * values.shape[axis] // most, axis=axis)
    return grouped
