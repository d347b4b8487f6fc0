"""Each location's time as stacked bars."""

import numpy as np
from matplotlib.figure import Figure

from tracetruth.data.profile import Profile
from tracetruth.report.figures import style
from tracetruth.report.views.breakdown import breakdown_view
from tracetruth.report.views.sources import TraceSource, location_names, main_metric, profile_from

_MOST_BARS, _MOST_SPACED_BARS = 512, 64
_LONGEST_AXIS_LABEL = 28


def breakdown(source: TraceSource | Profile, *, metric: str | None = None, region: str | None = None) -> Figure:
    """Time, or another metric, for each rank or thread, stacked by region with `region` at the bottom."""
    data = profile_from(source)
    metric = data.metric_name(metric) if metric else main_metric(data)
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
