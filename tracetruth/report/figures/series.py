"""Pictures of iterations: the heat map and the scalogram."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tracetruth.analyzers.dynamics.phases import phase_profile
from tracetruth.analyzers.dynamics.trace_phases import phases_of
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.finding import Finding
from tracetruth.data.phase_profile import TIME, PhaseProfile
from tracetruth.data.region_names import known_region
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import loaded
from tracetruth.model.run import Run
from tracetruth.report import colours
from tracetruth.report.figures import style
from tracetruth.report.sources import TraceSource, location_names, main_metric, required_rows, rows_of
from tracetruth.support.errors import InputError, known_name
from tracetruth.support.wording import duration, numbered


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
        title = known_region(region, phases.regions)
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


# So that every cell is at least a pixel or two.
_MOST_ROWS, _MOST_COLUMNS = 128, 400
_NEIGHBOURS, _LONGEST_WHO = 16, 30
_LEAST_RANGE = 1.5
"""In medians, so that the brightest colour is kept for values that stand out."""
_LEVELS = {
    "peak_s": ("at its height", "--"),
    "usual_s": ("usual", ":"),
    "work_per_iteration_s": ("its level", "--"),
    "others_work_per_iteration_s": ("the others' level", ":"),
}


def heat_map(
    source: TraceSource | PhaseProfile,
    *,
    region: str | None = None,
    metric: str | None = None,
    mark: Finding | None = None,
    iteration_region: str | None = None,
) -> Figure:
    """A region's time, or another metric, by rank and iteration; without a region, that of all the application's code.

    `mark` adds a panel that sets a finding's ranks against the others, with its iterations shaded and the times of
    its evidence as lines. Of very many ranks, the map then shows those around them.
    """
    phases = phases_from(source, iteration_region)
    series = series_view(phases, region, metric)
    label, size = style.metric_axis(series.metric, series.in_seconds, series.values.max())
    values = series.values / size
    blamed = rows_of(phases.locations, mark.ranks, mark.threads) if mark else np.arange(0)
    near = _rows_near(blamed, len(values))
    rows, columns = values[near].shape
    height = min(1.2 + 0.17 * rows, 4.0)
    figure = style.new_figure(height + (2.3 if mark else 0.4))
    heights = [height, 1.6] if mark else [height]
    panels = figure.subplots(len(heights), squeeze=False, sharex=True, height_ratios=heights)
    axes = panels[0, 0]
    cells = pooled(pooled(values[near], _MOST_ROWS, 0), _MOST_COLUMNS, 1)
    # From zero, since a scale that is stretched over the noise of a healthy run makes it look ill.
    least, most = min(cells.min(), 0), max(cells.max(), _LEAST_RANGE * np.median(cells)) or 1
    extent = (-0.5, columns - 0.5, rows - 0.5, -0.5)
    image = axes.imshow(cells, colours.HEAT, vmin=least, vmax=most, aspect="auto", extent=extent, interpolation="none")
    figure.colorbar(image, ax=axes, label=label, pad=0.01)
    grouped = " (a cell shows the largest of several)" if cells.shape != (rows, columns) else ""
    style.set_title(axes, f"{style.plain(series.metric)} in {style.region_label(series.title)}{grouped}")
    bold = blamed - near.start if len(blamed) < rows / 2 else ()
    style.name_ticks(axes.yaxis, location_names(phases.locations)[near], 16, bold)
    if mark:
        _compare(panels[1, 0], values, blamed, mark)
        if series.metric == TIME:
            _draw_levels(panels[1, 0], mark, size)
        _shade(panels[1, 0], phases, mark)
        panels[1, 0].set_ylabel(label)
        lines, names = panels[1, 0].get_legend_handles_labels()
        style.add_legend(figure, {}, dict(zip(names, lines, strict=True)))
    style.iteration_ticks(panels[-1, 0], phases.iterations)
    return figure


def scalogram(
    source: TraceSource | PhaseProfile,
    *,
    region: str | None = None,
    metric: str | None = None,
    ranks: Iterable[int] | None = None,
    iteration_region: str | None = None,
) -> Figure:
    """The slowest of `ranks` in each iteration, above the size of that series' Haar wavelet details at each scale.

    A stall or burst shows at the short scales, a step at all, and a trend at the long ones.
    """
    phases, ranks = phases_from(source, iteration_region), None if ranks is None else list(ranks)
    series = series_view(phases, region, metric)
    slowest = series.values[required_rows(phases.locations, ranks)].max(axis=0)
    label, size = style.metric_axis(series.metric, series.in_seconds, slowest.max())
    scales, details = haar_details(slowest / size)
    figure = style.new_figure(4.0)
    above, below = figure.subplots(2, sharex=True, height_ratios=[2, 3])
    above.plot(slowest / size, color=colours.BLUE, linewidth=1.2, drawstyle="steps-mid")
    above.set_ylabel(label)
    above.set_ylim(min(slowest.min() / size, 0), max(1.1 * slowest.max() / size, 0) or 1)
    style.open_frame(above)
    who = numbered("rank", ranks) if ranks and len(set(ranks)) == 1 else f"the largest of {numbered('rank', ranks)}"
    style.set_title(above, f"Wavelet scalogram of {style.region_label(series.title)}, {style.plain(who)}")
    cells = pooled(np.abs(details), _MOST_COLUMNS, 1)
    # As for the heat map: noise of a few percent should stay dark.
    most = max(cells.max(), 0.25 * np.abs(slowest).mean() / size) or 1
    extent = (-0.5, len(slowest) - 0.5, len(scales) - 0.5, -0.5)
    image = below.imshow(cells, colours.HEAT, vmin=0, vmax=most, aspect="auto", extent=extent, interpolation="none")
    figure.colorbar(image, ax=below, label="size of the detail", pad=0.01)
    below.set_yticks(range(len(scales)), [str(scale) for scale in scales])
    below.set_ylabel("scale (iterations)")
    style.iteration_ticks(below, phases.iterations)
    return figure


def _rows_near(blamed: Ints, count: int) -> slice:
    """A few ranks would be lost among very many, so the map closes in on them."""
    if not len(blamed) or count <= _MOST_ROWS:
        return slice(0, count)
    return slice(max(int(blamed[0]) - _NEIGHBOURS, 0), int(blamed[-1]) + _NEIGHBOURS + 1)


def _compare(axes: Axes, values: Floats, blamed: Ints, mark: Finding) -> None:
    others = np.delete(values, blamed, axis=0)
    others = others[others.any(axis=1)]
    if len(others):
        at = np.arange(values.shape[1])
        axes.fill_between(at, others.min(axis=0), others.max(axis=0), step="mid", color=colours.BLUE, alpha=0.2, lw=0)
        axes.plot(np.median(others, axis=0), color=colours.BLUE, drawstyle="steps-mid", label="the others")
    if len(blamed):
        members = {"rank": mark.ranks, "thread": mark.threads}
        who = ", ".join(numbered(noun, own) for noun, own in members.items() if own is not None) or "all"
        label = ("the finding's ranks" if len(who) > _LONGEST_WHO else who) + (", largest" if len(blamed) > 1 else "")
        axes.plot(values[blamed].max(axis=0), color=colours.WAITING, linewidth=2, drawstyle="steps-mid", label=label)
    if len(blamed) > 2:
        middle = np.median(values[blamed], axis=0)
        axes.plot(middle, color=colours.SWITCH, linewidth=1.2, drawstyle="steps-mid", label="their median")
    axes.set_ylim(min(values.min(), 0), max(1.1 * values.max(), 0) or 1)
    style.open_frame(axes)


def _draw_levels(axes: Axes, mark: Finding, unit_s: float) -> None:
    """The times that the finding's words quote, taken from its evidence."""
    for key, (name, line) in _LEVELS.items():
        if isinstance(seconds := mark.evidence.get(key), int | float):
            axes.axhline(seconds / unit_s, color=colours.INK, ls=line, lw=1, label=f"{name}, {duration(seconds)}")


def _shade(axes: Axes, phases: PhaseProfile, mark: Finding) -> None:
    if mark.iterations:
        first, end = np.searchsorted(phases.iterations, [mark.iterations[0], mark.iterations[1] + 1]).tolist()
        if 0 < end - first < len(phases.iterations):
            axes.axvspan(first - 0.5, end - 0.5, color=colours.SWITCH, alpha=0.15, linewidth=0)
