"""What all figures share."""

import io
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

WIDTH_INCHES = 10.0
_LONGEST_LABEL = 48
_LEGEND_LETTERS_PER_INCH, _HANDLE_LETTERS = 15, 8


class Picture(Figure):
    """A figure that a notebook shows even if pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def new_figure(height_inches: float, width_inches: float = WIDTH_INCHES) -> Figure:
    figure = Picture(figsize=(width_inches, height_inches), dpi=110, layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def plain(text: str, longest: int = _LONGEST_LABEL) -> str:
    """A user's text as matplotlib should show it: on one line, not too long, and never as a formula."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    if len(text) > longest:
        text = f"{text[: longest * 2 // 3]}\N{HORIZONTAL ELLIPSIS}{text[-(longest // 3 - 1) :]}"
    return text.replace("$", r"\$")


def set_title(axes: Axes, title: str) -> None:
    axes.set_title(title, loc="left", fontsize="medium", fontweight="bold")


def open_frame(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)


def time_unit(seconds: float) -> tuple[str, float]:
    """The unit in which this time is 1 or more, and its length in seconds."""
    units = (("s", 1.0), ("ms", 1e-3), ("\N{MICRO SIGN}s", 1e-6))
    return next((unit for unit in units if abs(seconds) >= unit[1]), ("ns", 1e-9) if seconds else units[0])


def metric_axis(metric: str, in_seconds: bool, largest: float) -> tuple[str, float]:
    """An axis's label, and what to divide the values by."""
    unit, size = time_unit(largest)
    return (f"{plain(metric)} ({unit})", size) if in_seconds else (plain(metric), 1.0)


def name_ticks(axis: Axis, names: Sequence[str], most: int, marked: Iterable[int] = ()) -> None:
    """Label the positions 0, 1 and so on, as many as fit. The `marked` ones are bold, and come first."""
    step = next(step for step in (1 << power for power in range(32)) if len(names) <= most * step)
    marked, shown = set(marked), list[int]()
    for position in (*sorted(marked), *range(0, len(names), step)):
        if all(abs(position - other) >= step * 0.7 for other in shown):
            shown.append(position)
    shown.sort()
    axis.set_ticks(shown, [names[position] for position in shown], fontsize="small")
    for position, label in zip(shown, axis.get_ticklabels(), strict=True):
        label.set_fontweight("bold" if position in marked else "normal")


def iteration_ticks(axes: Axes, numbers: Sequence[int]) -> None:
    ticks = np.unique(np.asarray(MaxNLocator(integer=True).tick_values(0, max(len(numbers) - 1, 1)), dtype=int))
    ticks = ticks[(ticks >= 0) & (ticks < len(numbers))]
    axes.set_xticks(ticks, [str(numbers[tick]) for tick in ticks])
    axes.set_xlim(-0.5, len(numbers) - 0.5)
    axes.set_xlabel("iteration")


def add_legend(figure: Figure, fills: Mapping[str, str], lines: Mapping[str, Artist] | None = None) -> None:
    """Below the figure, where it hides nothing."""
    handles = [*(Patch(facecolor=colour) for colour in fills.values()), *(lines or {}).values()]
    # A label that begins with an underscore would be left out.
    labels = [f" {plain(name, 32)}" for name in (*fills, *(lines or {}))]
    room, widths = figure.get_figwidth() * _LEGEND_LETTERS_PER_INCH, [len(label) + _HANDLE_LETTERS for label in labels]
    columns = len(labels) if sum(widths) <= room else int(room // max(widths))
    figure.legend(handles, labels, loc="outside lower center", ncols=max(columns, 1), frameon=False, fontsize="small")
