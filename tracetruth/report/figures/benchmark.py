"""Pictures of a benchmark: the leaderboard, the confusion matrix and detection curves."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle
from math import dist, floor, log2
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from matplotlib.transforms import ScaledTranslation

from tracetruth.ground_truth.scoring import Level
from tracetruth.ground_truth.scoring.rules import impacts_of
from tracetruth.harness.breaking.curves import CURVE_FILE, RELIABLE_RATE, Curves, load_curves
from tracetruth.harness.results.statistics import share_interval
from tracetruth.harness.results.store import load_results
from tracetruth.harness.results.summary import NOTHING, Results, comparable_scores
from tracetruth.harness.results.tables import comparable_figures
from tracetruth.report import colours
from tracetruth.report.figures import style

_UNIT_SHARE = 0.01
"""Classes of cost double from here: 1-2%, 2-4% and so on."""


class RatePoint(NamedTuple):
    x: float
    rate: float
    interval: Sequence[float] | None


def class_name(middle: float) -> str:
    return f"{100 * middle / 1.5:.3g}-{min(200 * middle / 1.5, 100):.3g}%"


def rates_by_impact(results: Results) -> dict[str, list[RatePoint]]:
    """By detector, a point in the middle of each class of cost. Only the causes that must be found count.

    Curves in one picture will be compared, so they are of the causes that all the detectors cover, if there are any.
    """
    curves = {}
    for name, scores in (comparable_scores(results) or {one: results.graded(one) for one in results.detectors}).items():
        located = defaultdict(list)
        for graded in scores:
            runtime_s = graded.case.truth.runtime_s
            for outcome in graded.score.required:
                impact_s = max(impacts_of(outcome.cause), default=0.0)
                if runtime_s and 0 < impact_s <= runtime_s:
                    located[floor(log2(impact_s / runtime_s / _UNIT_SHARE))].append(outcome.level >= Level.LOCATED)
        curves[name] = [
            RatePoint(1.5 * _UNIT_SHARE * 2.0**size, sum(hits) / len(hits), share_interval(sum(hits), len(hits)))
            for size, hits in sorted(located.items())
        ]
    return curves


ResultsSource = Results | str | Path

_MEASURES = {"f1": "F1", "precision": "Precision", "recall": "Recall", "false_alarm_rate": "False alarms on controls"}
COLUMN_INCHES = 3.3
_LABEL_GAP_INCHES = 0.3
_MARKERS = "osD^vPX*"


def leaderboard(source: ResultsSource) -> Figure:
    """The detectors' scores on what all of them cover, with 95% intervals, from results or their folder."""
    results = _results(source)
    detectors = comparable_figures(results) or results.summary["detectors"]
    names = sorted(detectors, key=lambda name: -(detectors[name]["f1"] or 0))
    figure = style.new_figure(0.9 + 0.38 * len(names))
    panels = figure.subplots(1, len(_MEASURES), sharey=True)
    for axes, (measure, title) in zip(panels, _MEASURES.items(), strict=True):
        is_alarms = measure == "false_alarm_rate"
        for row, figures in enumerate(detectors[name] for name in names):
            value = None if is_alarms and not figures["controls"] else figures[measure]
            axes.text(1.05, row, "-" if value is None else f"{value:.2f}", va="center", size="small")
            if value is not None:
                axes.barh(row, value, 0.6, color=colours.SWITCH if is_alarms else colours.REGIONS[0])
                axes.plot(figures[f"{measure}_interval"] or (value, value), (row, row), "|-", color=colours.INK, lw=1)
        axes.set(xlim=(0, 1.25), xticks=(0, 0.5, 1))
        axes.spines["bottom"].set_bounds(0, 1)
        axes.set_title(title, loc="left", fontsize="small", fontweight="bold")
        style.open_frame(axes)
    labels = [f"{style.plain(name, 28)} ({detectors[name]['cases']} cases)" for name in names]
    panels[0].set_yticks(range(len(names)), labels, size="small")
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    return figure


def confusion_matrix(source: ResultsSource, *, detector: str | None = None) -> Figure:
    """For each true kind, how often each kind was reported in its place; by default for the first detector."""
    results = _results(source)
    name = results.detectors[0] if detector is None else detector
    results.graded(name)  # Refuses an unknown name.
    matrix = results.summary["detectors"][name]["confusion"]
    # The same kinds on both sides, so that the diagonal is what was right.
    kinds = [*sorted({*matrix, *(kind for row in matrix.values() for kind in row)} - {NOTHING}), NOTHING]
    counts = np.array([[matrix.get(true, {}).get(reported, 0) for reported in kinds] for true in kinds])
    figure = style.new_figure(2.0 + 0.3 * len(kinds), max(2.6 + 0.36 * len(kinds), 5.4))
    axes = figure.add_subplot(xlabel="reported kind", ylabel="true kind")
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    edges = np.arange(len(kinds) + 1) - 0.5
    axes.pcolormesh(edges, edges, shares, cmap="Blues", vmin=-0.05, vmax=1, edgecolors="white", linewidth=1)
    axes.invert_yaxis()
    for row, column in np.argwhere(counts).tolist():
        ink = "white" if shares[row, column] > 0.55 else colours.INK
        axes.text(column, row, str(counts[row, column]), ha="center", va="center", color=ink, size="small")
    labels = [style.plain(kind, 28) for kind in kinds]
    axes.set_xticks(range(len(kinds)), labels, rotation=40, ha="right", rotation_mode="anchor", size="small")
    axes.set_yticks(range(len(kinds)), labels, size="small")
    style.set_title(axes, style.plain(name))
    return figure


def detection_curves(source: Curves | ResultsSource, *, width_inches: float = 8.0) -> Figure:
    """How often causes are located, with 95% intervals.

    For the curves of `detection_curve`, or their folder, that is along the value that was varied. For other results
    it is along the share of the runtime that the cause costs.
    """
    data = load_curves(source) if isinstance(source, str | Path) and (Path(source) / CURVE_FILE).exists() else source
    figure = _curve_figure(width_inches)
    axes = figure.add_subplot(ylabel="causes located", ylim=(-0.03, 1.03))
    if isinstance(data, Curves):
        title = f"Detection on {style.plain(data.suite)}"
        curves = {
            name: [RatePoint(p.value, p.rate, p.rate_interval) for p in curve.points if p.rate is not None]
            for name, curve in data.detectors.items()
        }
        axes.set_xlabel(style.plain(data.key))
    else:
        curves = rates_by_impact(_results(data))
        axes.set_xlabel("the cause's cost, as a share of the runtime")
        title = "Detection by the size of the cause"
    lines = _draw_curves(axes, curves)
    _scale_x(axes, sorted({point.x for points in curves.values() for point in points}), not isinstance(data, Curves))
    lines[f"{RELIABLE_RATE:.0%}"] = axes.axhline(RELIABLE_RATE, color=colours.MUTED, linestyle=":", linewidth=1)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    return _finished(figure, title, lines)


def precision_recall(source: Curves | ResultsSource, *, width_inches: float = 6.0) -> Figure:
    """Precision against recall: along a detector's parameter for the curves of a sweep, or else along `confidence`.

    `source` is curves, results, or their folder. A detector that gives no confidence is one point.
    """
    data = load_curves(source) if isinstance(source, str | Path) and (Path(source) / CURVE_FILE).exists() else source
    figure = _curve_figure(width_inches)
    axes = figure.add_subplot(xlabel="recall", ylabel="precision", xlim=(-0.03, 1.05), ylim=(-0.03, 1.12))
    lines: dict[str, Artist] = {}
    for (name, points), colour, marker in zip(trade_offs(data).items(), cycle(colours.SERIES), cycle(_MARKERS)):
        if points:
            recalls, precisions, _ = zip(*points, strict=True)
            lines[name] = axes.plot(recalls, precisions, color=colour, marker=marker, markersize=4)[0]
            labelled: list[tuple[float, float]] = []
            for *place, label in points:
                if label and all(dist(place, other) > _LABEL_GAP_INCHES / width_inches for other in labelled):
                    labelled.append((place[0], place[1]))
                    axes.annotate(label, labelled[-1], (-2, 3), textcoords="offset points", ha="right", size="small")
    return _finished(figure, "Precision and recall", lines)


def trade_offs(data: Curves | ResultsSource) -> dict[str, list[tuple[Any, Any, Any]]]:
    """By detector, the recall, precision and label of each point at which it claims anything."""
    if isinstance(data, Curves):
        points = {
            name: [(one.rate, one.precision, f"{one.value:g}" if curve.best else "") for one in curve.points]
            for name, curve in data.detectors.items()
        }
    else:
        results = _results(data)
        points = {
            name: [(one["recall"], one["precision"], "") for one in figures["precision_recall"] or [figures]]
            for name, figures in (comparable_figures(results) or results.summary["detectors"]).items()
        }
    return {name: [point for point in listed if None not in point] for name, listed in points.items()}


def _curve_figure(width_inches: float) -> Figure:
    return style.new_figure(min(4.0, 0.78 * width_inches), width_inches)


def _finished(figure: Figure, title: str, lines: dict[str, Artist]) -> Figure:
    """A figure of a column's width is for a paper, where the caption stands for the title."""
    if figure.get_figwidth() > COLUMN_INCHES:
        style.set_title(figure.axes[0], title)
    style.open_frame(figure.axes[0])
    if lines:
        style.add_legend(figure, {}, lines)
    return figure


def _results(source: ResultsSource) -> Results:
    return source if isinstance(source, Results) else load_results(source)


def _draw_curves(axes: Axes, curves: dict[str, list[RatePoint]]) -> dict[str, Artist]:
    lines: dict[str, Artist] = {}
    inches = axes.figure.dpi_scale_trans
    looks = zip(curves.items(), cycle(colours.SERIES), cycle(_MARKERS))
    for number, ((name, points), colour, marker) in enumerate(looks):
        if points:
            x, rates = [point.x for point in points], [point.rate for point in points]
            low, high = np.transpose([point.interval or (point.rate, point.rate) for point in points])
            # A little aside, so that detectors with equal rates do not hide each other.
            aside = axes.transData + ScaledTranslation(0.05 * (number - (len(curves) - 1) / 2), 0, inches)
            axes.update_datalim(list(zip(x, rates, strict=True)))
            axes.vlines(x, low, high, color=colour, alpha=0.45, linewidth=1.2, transform=aside)
            lines[name] = axes.plot(x, rates, color=colour, marker=marker, transform=aside)[0]
    return lines


def _scale_x(axes: Axes, values: list[float], are_shares: bool) -> None:
    if values and (are_shares or 0 < 10 * values[0] <= values[-1]):
        axes.set_xscale("log")
        axes.minorticks_off()
        axes.set_xticks(values, [f"{value:g}" for value in values])
    if are_shares:
        values = values[:: -(-len(values) // int(1.5 * axes.figure.bbox.width / axes.figure.dpi)) or 1]
        axes.set_xticks(values, list(map(class_name, values)))
    axes.autoscale_view(scaley=False)
