"""The page that shows two versions side by side."""

from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from tracetruth.analyzers.comparison.comparing import Comparison, RegionTimes
from tracetruth.data.finding import Finding
from tracetruth.data.region_names import short_name, short_names
from tracetruth.data.trace import Trace
from tracetruth.model.run import Run
from tracetruth.report import colours
from tracetruth.report.comparison_text import findings_table, lengths_text, parts_text
from tracetruth.report.figures import style
from tracetruth.report.figures.profile import breakdown
from tracetruth.report.figures.timeline import timeline, work_colours
from tracetruth.report.pages.findings import add_findings, named_regions
from tracetruth.report.pages.page import Block, Page, Section, image, page_bytes
from tracetruth.report.sources import location_names
from tracetruth.support.output import new_file
from tracetruth.support.wording import duration

_SIDES = {"before": colours.MUTED, "after": colours.BLUE}
_MOST_REGIONS = 12


def write_comparison_page(comparison: Comparison, path: Path, title: str, *, force: bool) -> None:
    page = Page(title)
    with new_file(path, force=force) as draft:
        fill_comparison_page(page, comparison)
        draft.write_bytes(page_bytes(page))


def fill_comparison_page(page: Page, comparison: Comparison) -> None:
    lengths = duration(comparison.before_s), duration(comparison.after_s), f"{comparison.slowdown:+.1%}"
    page.facts = dict(zip((*_SIDES, "from the code"), lengths, strict=True))
    page.notes += comparison.notes
    add_findings(
        page, comparison.findings, None, partial(_proof, comparison), comparison.before_s * comparison.machine_slowdown
    )
    if comparison.improvements:
        page.sections.append(
            Section("faster", "What got faster", [findings_table("", comparison.improvements, "Saves")])
        )
    caption = "Each dot is one run: the region's own time on its slowest rank or thread, as measured."
    blocks: list[Block] = [f"{lengths_text(comparison)} {parts_text(comparison)}", image(_regions(comparison), caption)]
    page.sections += [Section("regions", "Regions", blocks), Section("runs", "Both runs", _runs(comparison))]


def _regions(comparison: Comparison) -> Figure:
    named = {each.region for each in (*comparison.findings, *comparison.improvements)}
    shown = sorted(comparison.regions, key=lambda each: each.region not in named)[:_MOST_REGIONS]
    unit, unit_s = style.time_unit(max((max(*each.before_s, *each.after_s) for each in shown), default=1))
    figure = style.new_figure(1.3 + 0.3 * len(shown))
    axes = figure.add_subplot(xlabel=f"time ({unit})", ylim=(len(shown) - 0.5, -0.5))
    for row, each in enumerate(shown):
        for colour, offset, seconds in zip(_SIDES.values(), (-0.15, 0.15), (each.before_s, each.after_s), strict=True):
            axes.plot(np.array(seconds) / unit_s, np.full(len(seconds), row + offset), "o", color=colour, alpha=0.8)
    names = [style.plain(name) for name in short_names(each.region for each in shown).values()]
    style.name_ticks(axes.yaxis, names, _MOST_REGIONS, [row for row, each in enumerate(shown) if each.region in named])
    axes.set_xlim(left=0)
    axes.grid(axis="y", alpha=0.3)
    style.open_frame(axes)
    style.add_legend(figure, _SIDES)
    return figure


def _proof(comparison: Comparison, finding: Finding) -> list[Block]:
    times = next((each for each in comparison.regions if each.region == finding.region), None)
    if times is None or finding.evidence.keys().isdisjoint(("z", "stalled_s")):
        return []
    caption = f"The time of {short_name(times.region)} itself, as measured."
    return [image(_region(times, location_names(comparison.locations)), caption)]


def _region(times: RegionTimes, locations: tuple[str, ...]) -> Figure:
    figure, has_loop = style.new_figure(3.0), times.by_iteration_s is not None
    panels = [("by rank or thread", times.by_location_s)]
    panels += [("by iteration, on the slowest", times.by_iteration_s)] if times.by_iteration_s else []
    for number, (title, sides) in enumerate(panels):
        unit, unit_s = style.time_unit(max(side.max() for side in sides))
        axes = figure.add_subplot(1, 1 + has_loop, number + 1, ylabel=f"time ({unit})")
        # The earlier run's dots are larger, so that they still show where nothing changed.
        for colour, size, seconds in zip(_SIDES.values(), (10, 6), sides, strict=True):
            axes.plot(seconds / unit_s, ".-" if number else "o", color=colour, alpha=0.8, ms=5 if number else size)
        if not number:
            axes.set_xlim(-0.5, len(locations) - 0.5)
            style.name_ticks(axes.xaxis, locations, 4)
        axes.set_ylim(0, 1.08 * max(side.max() for side in sides) / unit_s)
        style.set_title(axes, title)
        style.open_frame(axes)
    style.add_legend(figure, _SIDES)
    return figure


def _runs(comparison: Comparison) -> list[Block]:
    """Timelines share their colours and their scale, so that the longer run looks longer."""
    traces = [run for run in comparison.typical_runs if isinstance(run, Trace)]
    longest_s = max((trace.runtime_s for trace in traces), default=0.0)
    shared = work_colours(Run(traces[-1]), named_regions(comparison.findings, None)) if traces else None
    draw = partial(timeline, critical_path=False, seconds=(0, longest_s), colours_of=shared)
    return [
        image(
            draw(run) if isinstance(run, Trace) else breakdown(run),
            f"{side.capitalize()}: the run of median length.",
        )
        for side, run in zip(_SIDES, comparison.typical_runs, strict=True)
    ]
