"""What all figures share."""

import io
import textwrap
import warnings
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FixedLocator, MaxNLocator

from tracetruth.data.region_names import short_name, short_names

WIDTH_INCHES = 10.0
PHONE_INCHES = 3.6
ONLY_IF_WIDE = "only-if-wide"
"""The `gid` of a text that needs the room of a wide figure."""
_LEAST_PANEL_SHARE, _SQUARE_PANEL_SHARE = 0.4, 0.85
_LONGEST_LABEL = 48
_LEGEND_LETTERS_PER_INCH, _HANDLE_LETTERS = 15, 8
_PHONE_TITLE_LETTERS, _PHONE_TICKS, _LEGEND_ROW_INCHES = 34, 5, 0.19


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


def region_label(name: str) -> str:
    """A region's name without its signature."""
    return plain(short_name(name))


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
    labels = [f" {plain(name)}" for name in (*short_names(fills).values(), *(lines or {}))]
    _place_legend(figure, handles, labels)


def _place_legend(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> int:
    """Returns its number of rows."""
    room, widths = figure.get_figwidth() * _LEGEND_LETTERS_PER_INCH, [len(label) + _HANDLE_LETTERS for label in labels]
    columns = len(labels) if sum(widths) <= room else int(room // max(widths))
    figure.legend(handles, labels, loc="outside lower center", ncols=max(columns, 1), frameon=False, fontsize="small")
    return -(-len(labels) // max(columns, 1))


def fit_to_phone(figure: Figure) -> bool:
    """Lay the figure out anew at a phone's width, with text of the same size. False if it has no such layout."""
    panels = [axes for axes in figure.axes if axes.get_label() != "<colorbar>"]
    columns = {spec.colspan.start if (spec := axes.get_subplotspec()) else None for axes in panels}
    if columns != {0} or figure.get_figwidth() <= PHONE_INCHES:
        return False
    figure.set_figwidth(PHONE_INCHES)
    for legend in [figure.legends.pop() for _ in range(len(figure.legends))]:
        handles = [handle for handle in legend.legend_handles if handle]
        rows = _place_legend(figure, handles, [text.get_text() for text in legend.get_texts()])
        figure.set_figheight(figure.get_figheight() + _LEGEND_ROW_INCHES * rows)
    if panels[0].get_aspect() != "auto":
        figure.set_figheight(PHONE_INCHES * _SQUARE_PANEL_SHARE)
    if title := panels[0].get_title("left"):
        panels[0].set_title("", loc="left")
        figure.suptitle(textwrap.fill(title, _PHONE_TITLE_LETTERS), x=0, ha="left", size="medium", weight="bold")
    for axes in panels:
        axes.set_xlabel(textwrap.fill(axes.get_xlabel(), _PHONE_TITLE_LETTERS))
        labels = axes.get_xticklabels()
        if any(label.get_rotation() for label in labels):
            return False
        if labels and isinstance(axes.xaxis.get_major_locator(), FixedLocator):
            step = max(-(-len(labels) // _PHONE_TICKS), 1)
            axes.set_xticks(axes.get_xticks()[::step], [label.get_text() for label in labels[::step]])
        for text in axes.texts:
            text.set_visible(text.get_gid() != ONLY_IF_WIDE)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "constrained_layout not applied")
        if engine := figure.get_layout_engine():
            engine.execute(figure)
    figure.set_layout_engine(None)
    return all(axes.get_position().width > _LEAST_PANEL_SHARE for axes in panels)
