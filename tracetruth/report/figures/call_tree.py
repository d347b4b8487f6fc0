"""The call tree as a figure."""

import numpy as np
from matplotlib.figure import Figure

from tracetruth.data.profile import Profile
from tracetruth.report import colours
from tracetruth.report.figures import style
from tracetruth.report.views.call_tree import tree_view
from tracetruth.report.views.sources import TraceSource, main_metric, profile_from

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
    names = ["  " * min(len(path) - 1, _DEEPEST_INDENT) + style.plain(path[-1], 40) for path in tree.paths]
    axes.set_yticks(rows, names, ha="left", family="monospace", size=8.5)
    axes.tick_params(axis="y", length=0, pad=5.7 * max(len(name.replace(r"\$", "$")) for name in names) + 6)
    style.open_frame(axes)
    style.set_title(axes, "Call tree" + (f", without {tree.left_out:,} smaller call paths" if tree.left_out else ""))
    style.add_legend(figure, fills, {"largest, with callees": largest})
    return figure
