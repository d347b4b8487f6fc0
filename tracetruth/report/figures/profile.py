"""Pictures of a profile: the time of each rank or thread as stacked bars, and the call tree."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from matplotlib.figure import Figure

from tracetruth.analyzers.profile_causes.uses import WORKING, stated_uses
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.definitions import Paradigm
from tracetruth.data.profile import Profile
from tracetruth.data.region_names import known_region, short_name
from tracetruth.report import colours
from tracetruth.report.figures import style
from tracetruth.report.sources import TraceSource, location_names, main_metric, profile_from


@dataclass(frozen=True, eq=False)
class TreeValues:
    """For each node, over the locations."""

    inclusive: Floats
    """The mean, with callees."""
    exclusive: Floats
    """The mean, without."""
    largest: Floats
    """The largest inclusive value."""
    largest_at: Ints


@dataclass(frozen=True, eq=False)
class Tree:
    """Depth first, with the callees that are largest in the first metric first."""

    paths: list[tuple[str, ...]]
    metrics: dict[str, TreeValues]
    left_out: int


def tree_view(data: Profile, metrics: Iterable[str], most: int) -> Tree:
    """The `most` call paths that have the largest share of any of the metrics, which brings their callers along."""
    values = {name: _values(data, name) for name in metrics}
    sizes = [np.abs(each.inclusive) for each in values.values()]
    weight = np.max([size / (size.max(initial=0) or 1) for size in sizes], axis=0)
    for row, parent in reversed(list(enumerate(data.parents))):
        if parent != NONE:
            weight[parent] = max(weight[parent], weight[row])
    kept = np.argsort(-weight, kind="stable")[:most]
    callees: dict[int, list[int]] = {}
    for row in sorted(kept.tolist(), key=lambda row: (sizes[0][row], -row)):
        callees.setdefault(data.parents[row], []).append(row)
    rows, pending = [], callees.get(NONE, [])
    while pending:
        rows.append(pending.pop())
        pending += callees.get(rows[-1], [])
    shown = {name: TreeValues(*(column[rows] for column in vars(each).values())) for name, each in values.items()}
    return Tree([data.callpaths[row] for row in rows], shown, len(data.callpaths) - len(rows))


def _values(data: Profile, metric: str) -> TreeValues:
    inclusive, exclusive = np.nan_to_num(data.inclusive(metric)), np.nan_to_num(data.metric(metric))
    return TreeValues(inclusive.mean(axis=1), exclusive.mean(axis=1), inclusive.max(axis=1), inclusive.argmax(axis=1))


def breakdown_view(data: Profile, metric: str, first: str | None = None) -> dict[str, tuple[str, Floats]]:
    """For each entry of the legend, its colour and its value by location. The entries add up to the whole metric."""
    values, groups = np.nan_to_num(data.metric(metric)), _groups(data)
    totals = {group: np.zeros(len(data.locations)) for group in groups}
    for group, row in zip(groups, values, strict=True):
        totals[group] += row
    ranked = sorted((name for name in totals if name not in colours.GROUPS), key=lambda name: -totals[name].sum())
    ranked = [name for name in ranked if totals[name].any()]
    fills = colours.region_colours(ranked, [first] if first else []) | colours.GROUPS
    totals[colours.OTHER] = np.sum([totals[name] for name in ranked if name not in fills], axis=0)
    order = sorted(fills, key=lambda name: name != first)
    return {name: (fills[name], totals[name]) for name in order if np.any(totals.get(name, 0))}


def _groups(data: Profile) -> list[str]:
    """The work in an OpenMP construct counts for the user region around it, as it does in findings."""
    owners: list[str] = []
    groups = []
    for path, parent, use in zip(data.callpaths, data.parents, stated_uses(data), strict=True):
        paradigm = data.region(path[-1]).paradigm
        owners.append(path[-1] if paradigm is Paradigm.USER or parent == NONE else owners[parent])
        groups.append(colours.MPI if paradigm is Paradigm.MPI else owners[-1] if use in WORKING else colours.RUNTIME)
    return groups


_MOST_BARS, _MOST_SPACED_BARS = 512, 64
_LONGEST_AXIS_LABEL = 28


def breakdown(source: TraceSource | Profile, *, metric: str | None = None, region: str | None = None) -> Figure:
    """Time, or another metric, for each rank or thread, stacked by region with `region` at the bottom."""
    data = profile_from(source)
    metric = data.metric_name(metric) if metric else main_metric(data)
    region = region and known_region(region, data.region_names)
    parts, count = breakdown_view(data, metric, region), len(data.locations)
    stacked = np.array([values for _, values in parts.values()] or [np.zeros(count)])
    # Of several locations, the one with most in the lowest region stands for all, so that one slow rank still shows.
    groups = np.array_split(np.arange(count), min(count, _MOST_BARS))
    tops = stacked[:, [group[stacked[0, group].argmax()] for group in groups]].cumsum(axis=0)
    label, size = style.metric_axis(metric, data.units.get(metric) == "s", tops.max())
    figure = style.new_figure(3.6)
    axes = figure.add_subplot(xlim=(-0.5, count - 0.5), ylabel=label if len(label) < _LONGEST_AXIS_LABEL else "")
    edges = np.array([*(group[0] for group in groups), count]) - 0.5
    for (fill, _), top, bottom in zip(parts.values(), tops, [0 * tops[0], *tops], strict=False):
        axes.stairs(top / size, edges, baseline=bottom / size, fill=True, color=fill, linewidth=0)
    if count <= _MOST_SPACED_BARS:
        for edge in edges:
            axes.axvline(edge, color="white", linewidth=min(64 / count, 8))
    style.name_ticks(axes.xaxis, location_names(data.locations), 10)
    style.open_frame(axes)
    style.set_title(axes, f"{style.plain(metric)} by region")
    style.add_legend(figure, {name: fill for name, (fill, _) in parts.items()})
    return figure


_DEEPEST_INDENT = 14


def call_tree(source: TraceSource | Profile, *, metric: str | None = None, most: int = 25) -> Figure:
    """The `most` largest call paths in time or another metric: the mean over the locations, and the largest."""
    data = profile_from(source)
    metric = data.metric_name(metric) if metric else main_metric(data)
    tree = tree_view(data, [metric], max(most, 1))
    values, rows = tree.metrics[metric], np.arange(len(tree.paths))
    label, size = style.metric_axis(metric, data.units.get(metric) == "s", values.largest.max())
    figure = style.new_figure(1.3 + 0.24 * len(rows))
    axes = figure.add_subplot(xlabel=f"{label} per rank or thread", ylim=(len(rows) - 0.4, -0.6))
    fills = {"mean, itself": colours.BLUE, "mean, with callees": "#b9dcf2"}
    axes.barh(rows, values.inclusive / size, color=fills["mean, with callees"])
    axes.barh(rows, values.exclusive / size, color=fills["mean, itself"])
    (largest,) = axes.plot(values.largest / size, rows, "|", color=colours.WAITING, markersize=11, markeredgewidth=2)
    names = ["  " * min(len(path) - 1, _DEEPEST_INDENT) + style.plain(short_name(path[-1]), 40) for path in tree.paths]
    axes.set_yticks(rows, names, ha="left", family="monospace", size=8.5)
    axes.tick_params(axis="y", length=0, pad=5.7 * max(len(name.replace(r"\$", "$")) for name in names) + 6)
    style.open_frame(axes)
    style.set_title(axes, "Call tree" + (f", without {tree.left_out:,} smaller call paths" if tree.left_out else ""))
    style.add_legend(figure, fills, {"largest, with callees": largest})
    return figure
