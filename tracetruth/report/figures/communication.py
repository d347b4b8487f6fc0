"""Who sent how much to whom."""

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from tracetruth.data.columns import Floats, Ints
from tracetruth.data.trace import Trace
from tracetruth.report import colours
from tracetruth.report.figures import style
from tracetruth.report.sources import TraceSource, run_of
from tracetruth.support.errors import InputError, known_name

_METRICS = {"bytes": "B", "messages": ""}
_MOST_CELLS = 128


def communication_matrix(source: TraceSource, *, metric: str = "bytes") -> Figure:
    """The `bytes` or `messages` that each rank sent to each other, point to point. Many ranks are summed in blocks."""
    metric = known_name("metric", metric, _METRICS)
    trace = run_of(source, "A communication matrix").trace
    if not len(trace.messages):
        raise InputError("There is no communication matrix: this trace has no point-to-point messages.")
    block = -(-trace.ranks // _MOST_CELLS)
    counts = _summed(trace, block, None)
    totals = _summed(trace, block, trace.messages.nbytes) if metric == "bytes" else counts
    values = np.ma.masked_where(counts == 0, totals)
    figure = style.new_figure(5.0, 6.2)
    axes = figure.add_subplot(xlabel="receiving rank", ylabel="sending rank")
    end = len(values) * block - 0.5
    shades = colormaps[colours.HEAT].with_extremes(bad="#f1f3f5")
    image = axes.imshow(values, shades, vmin=0, vmax=values.max() or 1, extent=(-0.5, end, end, -0.5))
    image.set_interpolation("none")
    figure.colorbar(image, ax=axes, format=EngFormatter(_METRICS[metric]), pad=0.02)
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True))
    style.set_title(axes, f"{metric.capitalize()} sent" + (f", in blocks of {block} ranks" if block > 1 else ""))
    return figure


def _summed(trace: Trace, block: int, amounts: Ints | None) -> Floats:
    side = -(-trace.ranks // block)
    sender, receiver = (trace.rank_of[end] // block for end in (trace.messages.sender, trace.messages.receiver))
    return np.bincount(sender * side + receiver, amounts, side * side).reshape(side, side).astype(np.float64)
