"""Any table as a chart."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from tracetruth.report import colours
from tracetruth.report.figures import style
from tracetruth.support.errors import InputError, known_name
from tracetruth.support.output import write_picture

_KINDS = ("bar", "stacked", "line", "scatter", "heatmap")
_LONGEST_TITLE = 100
_MOST_TICKS = 30
_HATCHES = ("", "///", "...")
"""For when the colours have run out."""


def chart(
    table: "pd.DataFrame | pd.Series[Any]",
    path: str | Path,
    *,
    kind: str = "bar",
    title: str = "",
    label: str = "",
    groups: "pd.Series[Any] | None" = None,
    force: bool = False,
) -> None:
    """Draw a table's numbers as `.png`, `.svg` or `.pdf`. `label` says what the values are.

    `bar`, `stacked` and `line` show each column along the index. `scatter` shows the first two columns against each
    other, coloured by `groups`. `heatmap` shows every cell.
    """
    kind, numbers = known_name("kind of chart", kind, _KINDS), pd.DataFrame(table).select_dtypes("number")
    if numbers.empty or (kind == "scatter" and numbers.shape[1] < 2):
        raise InputError(f"The table has too few numbers for a {kind} chart.")
    figure = style.new_figure(5.5, 9)
    axes = figure.add_subplot()
    axes.set_prop_cycle(color=colours.MANY if kind in ("bar", "stacked") else colours.SERIES)
    if kind == "scatter":
        _scatter(axes, numbers, groups)
    else:
        draw = {"line": _lines, "heatmap": _heatmap, "bar": _bars, "stacked": _stacks}[kind]
        draw(axes, numbers, _short(label))
    style.set_title(axes, style.plain(title, _LONGEST_TITLE))
    write_picture(Path(path), figure, force=force)


def _short(name: object) -> str:
    return style.plain(".".join(map(str, name)) if isinstance(name, tuple) else str(name))


def _ticks(index: "pd.Index[Any]") -> tuple[range, list[str]]:
    positions = range(0, len(index), -(-len(index) // _MOST_TICKS))
    return positions, [_short(index[position]) for position in positions]


def _index_name(index: "pd.Index[Any]") -> str:
    return _short(tuple(name for name in index.names if name))


def _legend(axes: Axes, handles: list[Any], names: "pd.Index[Any]") -> None:
    if len(names) > 1:
        axes.legend(handles, list(map(_short, names)), loc="upper left", bbox_to_anchor=(1, 1), frameon=False)


def _bars(axes: Axes, table: pd.DataFrame, label: str, *, stacked: bool = False) -> None:
    values = table.fillna(0.0).to_numpy(float).T
    height = 0.8 if stacked else 0.8 / len(values)
    bars = []
    for number, column in enumerate(values):
        shift = 0.0 if stacked else (number + 0.5) * height - 0.4
        start = values[:number].sum(axis=0) if stacked else 0.0
        hatch = _HATCHES[number // len(colours.MANY) % len(_HATCHES)]
        bars.append(axes.barh(np.arange(len(column)) + shift, column, height, left=start, hatch=hatch))
    axes.set_yticks(*_ticks(table.index))
    axes.invert_yaxis()
    axes.set(xlabel=label or (_short(table.columns[0]) if len(values) == 1 else ""), ylabel=_index_name(table.index))
    _legend(axes, bars, table.columns)


def _stacks(axes: Axes, table: pd.DataFrame, label: str) -> None:
    _bars(axes, table, label, stacked=True)


def _lines(axes: Axes, table: pd.DataFrame, label: str) -> None:
    is_numeric = pd.api.types.is_numeric_dtype(table.index)
    lines = axes.plot(table.index if is_numeric else np.arange(len(table)), table.to_numpy(float), marker="o")
    if not is_numeric:
        axes.set_xticks(*_ticks(table.index), rotation=45, ha="right")
    axes.set(xlabel=_index_name(table.index), ylabel=label or (_short(table.columns[0]) if len(lines) == 1 else ""))
    axes.grid(alpha=0.3)
    _legend(axes, lines, table.columns)


def _scatter(axes: Axes, table: pd.DataFrame, groups: "pd.Series[Any] | None") -> None:
    parts = {"": table} if groups is None else dict(list(table.groupby(groups.to_numpy())))
    dots = [axes.scatter(part.iloc[:, 0], part.iloc[:, 1]) for part in parts.values()]
    axes.set(xlabel=_short(table.columns[0]), ylabel=_short(table.columns[1]))
    _legend(axes, dots, pd.Index(list(parts)))


def _heatmap(axes: Axes, table: pd.DataFrame, label: str) -> None:
    values = table.to_numpy(float)
    largest = np.abs(np.nan_to_num(values)).max()
    shades: dict[str, Any] = {"cmap": "RdBu_r", "vmin": -largest, "vmax": largest} if (values < 0).any() else {}
    axes.figure.colorbar(axes.imshow(values, aspect="auto", interpolation="nearest", **shades), label=label)
    axes.set_xticks(*_ticks(table.columns), rotation=45, ha="right")
    axes.set_yticks(*_ticks(table.index))
    axes.set_ylabel(_index_name(table.index))
