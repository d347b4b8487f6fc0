"""A picture of the costliest models: measurements, formula, switches and the 90% interval beyond the data."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from tracetruth.analyzers.scaling.prediction import predict
from tracetruth.analyzers.scaling.ranking import rank_callpaths
from tracetruth.data.columns import Floats
from tracetruth.data.measurements import CALLS
from tracetruth.data.models import Model, Models
from tracetruth.support.errors import InputError
from tracetruth.support.output import new_file

SUFFIXES = (".png", ".svg", ".pdf")
_COLUMNS, _STEPS = 3, 8
_MEASURED, _MODELLED = "#222222", "#0072b2"


def plot_models(
    models: Models, path: str | Path, at: Mapping[str, float] | None = None, *, most: int = 9, force: bool = False
) -> None:
    """Along the parameter that the target scale changes most; the others stay at their largest measured values."""
    path, measurements = Path(path), models.measurements
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path}: the name of a picture must end in one of {', '.join(SUFFIXES)}.")
    largest, target = measurements.largest, measurements.target_scale(at)
    name = max(largest, key=lambda parameter: target[parameter] / (largest[parameter] or 1))
    column = measurements.parameters.index(name)
    others = np.delete(measurements.points, column, axis=1)
    on_line = (others == others[-1]).all(axis=1)
    fixed = dict(zip(measurements.parameters, measurements.points[on_line][-1].tolist(), strict=True))
    beyond = np.geomspace(fixed[name], max(target[name], 2 * fixed[name]), _STEPS)
    outlooks = np.array([predict(models, {**fixed, name: value}) for value in beyond.tolist()])
    shown = [cost.model for cost in rank_callpaths(models, at)[:most]]
    columns = min(len(shown), _COLUMNS)
    rows = -(-len(shown) // columns)
    figure = Figure(figsize=(4.6 * columns, 3.3 * rows + 0.3), layout="constrained")
    for position, model in enumerate(shown, 1):
        axes, row = figure.add_subplot(rows, columns, position), models.models.index(model)
        x, values = measurements.points[on_line, column], measurements.values[row, on_line]
        axes.plot(np.repeat(x, values.shape[1]), values.ravel(), ".", color=_MEASURED, label="measured", zorder=3)
        _draw(axes, model, fixed, name, x, beyond, outlooks[:, row])
        axes.set_yscale("log" if np.nanmin(values, initial=np.inf) > 0 else "linear")
    figure.axes[0].legend(frameon=False, fontsize="small")
    with new_file(path, force=force) as draft:
        figure.savefig(draft, dpi=110)


def _draw(
    axes: Axes, model: Model, fixed: dict[str, float], name: str, x: Floats, beyond: Floats, outlook: Floats
) -> None:
    switches = [switch for switch in model.switches if switch.parameter == name]
    ends = [x[0], *(side for switch in switches for side in switch.between), x[-1]]
    for index, (start, end) in enumerate(zip(ends[::2], ends[1::2], strict=True)):
        dense = np.geomspace(start, end, 60)
        axes.plot(dense, model({**fixed, name: dense}), color=_MODELLED, label=None if index else "formula")
    for switch in switches:
        axes.axvspan(*switch.between, color="#e69f00", alpha=0.2, linewidth=0)
    axes.plot(beyond, outlook[:, 0], "--", color=_MODELLED, label="prediction, 90%")
    axes.fill_between(beyond, outlook[:, 1], outlook[:, 2], color=_MODELLED, alpha=0.18, linewidth=0)
    rest = ", ".join(f"{other}={value:g}" for other, value in fixed.items() if other != name)
    axes.set_xscale("log", base=2)
    axes.set_xlabel(f"{name} (at {rest})" if rest else name, parse_math=False)
    axes.set_ylabel(model.metric, parse_math=False)
    title = CALLS.join(model.callpath.split(CALLS)[-2:])
    axes.set_title(f"{title[-55:]}\n{model.formula.text(3)[:65]}", fontsize="small", parse_math=False)
