"""Scaling curves as a figure."""

import textwrap
from collections.abc import Iterable, Mapping
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator

from tracetruth.data.measurements import CALLS, Measurements
from tracetruth.data.models import Models
from tracetruth.report import colours
from tracetruth.report.figures import style
from tracetruth.report.views.scaling import Curve, Sweep, growing_parameter, models_from, sweep_view

_COLUMNS = 3
_TITLE_LETTERS = 44
_BAND = "#cfe3f0"


def scaling_curves(
    source: str | Path | Measurements | Models,
    *,
    at: Mapping[str, float] | None = None,
    parameter: str | None = None,
    callpaths: Iterable[str] | None = None,
    most: int = 9,
    models: bool = True,
) -> Figure:
    """The call paths that cost most at the scale `at`: points, formulas, switches, and predictions with intervals.

    They run along `parameter`, or else the one that `at` changes most. Without `models` there are only the points,
    in the order of the file.
    """
    fitted = models_from(source)
    along = next(iter(fitted.measurements.named({parameter: 1}))) if parameter else growing_parameter(fitted, at)
    sweep = sweep_view(fitted, along, at)
    by_model = {curve.model: curve for curve in sweep.curves}
    order = [fitted.find(name) for name in callpaths or ()] or list(by_model if models else fitted)[: max(most, 1)]
    columns = min(len(order), _COLUMNS)
    rows = -(-len(order) // columns)
    figure = style.new_figure(3.0 * rows + 0.4, max(4.0 * columns, 6.0))
    for position, model in enumerate(order, 1):
        _draw(figure.add_subplot(rows, columns, position), sweep, by_model[model], models)
    if models:
        has_switch = any(by_model[model].switches for model in order)
        lines = {
            "measured": Line2D([], [], color=colours.INK, marker=".", linestyle="none"),
            "formula": Line2D([], [], color=colours.BLUE),
            "prediction": Line2D([], [], color=colours.BLUE, linestyle="--"),
        }
        style.add_legend(figure, {"90% interval": _BAND} | ({"switch": "#f8e2b3"} if has_switch else {}), lines)
    return figure


def _draw(axes: Axes, sweep: Sweep, curve: Curve, with_model: bool) -> None:
    title = style.plain(CALLS.join(curve.model.callpath.split(CALLS)[-2:]))
    axes.plot(*curve.measured.T, ".", color=colours.INK, zorder=3)
    if with_model:
        for piece in curve.pieces:
            axes.plot(*piece.T, color=colours.BLUE)
        for between in curve.switches:
            axes.axvspan(*between, color=colours.SWITCH, alpha=0.3, linewidth=0)
        axes.plot(sweep.scales, curve.outlook[:, 0], "--", color=colours.BLUE)
        axes.fill_between(sweep.scales, curve.outlook[:, 1], curve.outlook[:, 2], color=_BAND, linewidth=0, zorder=0)
        title += "\n" + _wrapped(curve.model.formula.text(3))
    values = [*curve.measured[:, 1], *(curve.outlook[:, [0, 2]].ravel() if with_model else ())]
    if values and 0 < 10 * min(values) < max(values):
        axes.set_yscale("log")
    elif values and min(values) >= 0 and max(values) > 0:
        axes.set_ylim(0, max(axes.get_ylim()[1], 1.1 * max(values)))
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_locator(LogLocator(2, numticks=5))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.7g}"))
    axes.set_xlabel(style.plain(f"{sweep.parameter} (at {sweep.others})" if sweep.others else sweep.parameter))
    axes.set_ylabel(style.plain(curve.model.metric))
    axes.set_title(title, fontsize="small")
    style.open_frame(axes)


def _wrapped(formula: str) -> str:
    """Whole, since a formula with a part left out reads as another one."""
    lines = textwrap.wrap(formula.replace("^(1)", ""), _TITLE_LETTERS)
    return "\n".join(map(style.plain, lines))
