"""Scaling curves as a figure."""

import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator

from tracetruth.analyzers.scaling.modeler import fit_models
from tracetruth.analyzers.scaling.prediction import Cost, rank_callpaths
from tracetruth.data.columns import Floats
from tracetruth.data.measurements import CALLS, Measurements, describe_scale
from tracetruth.data.models import Model, Models
from tracetruth.formats.registry import loaded
from tracetruth.report import colours
from tracetruth.report.figures import style
from tracetruth.support.errors import InputError

_POINTS_PER_PIECE = 24
_MOST_SCALES = 16
"""Each takes a prediction of every model."""


@dataclass(frozen=True, eq=False)
class Curve:
    model: Model
    measured: Floats
    """Rows of parameter and value, one for each repetition."""
    pieces: list[Floats]
    """The formula in the same form, between the switches."""
    switches: list[tuple[float, float]]
    outlook: Floats
    """For each of the scales: the prediction, the ends of its 90% interval, and its share of the whole."""


@dataclass(frozen=True, eq=False)
class Sweep:
    parameter: str
    others: str
    """Where the other parameters stay, such as `n=1000`."""
    scales: list[float]
    """From the largest measured value on."""
    target: int
    """A position in `scales`."""
    curves: list[Curve]
    """Time first; within a metric, the costliest at the target first."""


def models_from(source: object) -> Models:
    data = loaded(source)
    if not isinstance(data, Measurements | Models):
        raise InputError(f"Scaling curves need a sweep's measurements or models, and this is a {type(data).__name__}.")
    return data if isinstance(data, Models) else fit_models(data)


def growing_parameter(models: Models, at: Mapping[str, float] | None = None) -> str:
    """The one that the target scale changes most."""
    largest, target = models.measurements.largest, models.measurements.target_scale(at)
    return max(largest, key=lambda name: target[name] / (largest[name] or 1))


def sweep_view(models: Models, parameter: str, at: Mapping[str, float] | None = None, reach: float = 1.0) -> Sweep:
    """Predictions go on to `reach` times the target. The other parameters stay at their largest measured values."""
    measurements = models.measurements
    column = measurements.parameters.index(parameter)
    others = np.delete(measurements.points, column, axis=1)
    _, line, lengths = np.unique(others, axis=0, return_inverse=True, return_counts=True)
    on_line = line.ravel() == np.flatnonzero(lengths >= min(lengths.max(), 3))[-1]
    x = measurements.points[on_line, column]
    fixed = dict(zip(measurements.parameters, measurements.points[on_line][x.argmax()].tolist(), strict=True))
    target = measurements.target_scale(at)[parameter]
    costs = _predictions(models, fixed, parameter, _scales(fixed[parameter], target, reach), target)
    outlooks = [{cost.model: (*cost.prediction, cost.share) for cost in ranked} for ranked in costs.values()]
    rows = {model: row for row, model in enumerate(models)}
    curves = []
    for model in (cost.model for cost in costs[target]):
        values = measurements.values[rows[model], on_line]
        measured = np.column_stack([np.repeat(x, values.shape[1]), values.ravel()])
        switches = [switch.between for switch in model.switches if switch.parameter == parameter]
        ends = [x.min(), *(side for switch in switches for side in switch), x.max()]
        dense = [np.geomspace(*span, _POINTS_PER_PIECE) for span in zip(ends[::2], ends[1::2], strict=True)]
        pieces = [np.column_stack(np.broadcast_arrays(each, model({**fixed, parameter: each}))) for each in dense]
        outlook = np.array([each[model] for each in outlooks])
        curves.append(Curve(model, measured[np.isfinite(measured[:, 1])], pieces, switches, outlook))
    rest = describe_scale({name: value for name, value in fixed.items() if name != parameter})
    return Sweep(parameter, rest, list(costs), list(costs).index(target), curves)


def _scales(largest: float, target: float, reach: float) -> list[float]:
    doublings = max(int(np.ceil(np.log2(max(target, largest) * reach / largest))), 1)
    steps = range(0, doublings + 1, -(-doublings // _MOST_SCALES))
    scales = [largest * 2.0**step for step in steps]
    return sorted({target, *(scale for scale in scales if scale <= max(target * reach, 2 * largest))})


def _predictions(
    models: Models, fixed: dict[str, float], parameter: str, scales: list[float], target: float
) -> dict[float, list[Cost]]:
    costs = {}
    for scale in scales:
        try:
            costs[scale] = rank_callpaths(models, at={**fixed, parameter: scale})
        except InputError:  # The models overflow, which is an error only at the scale that the user asked for.
            if scale <= target:
                raise
            break
    return costs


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
