"""The pictures of one finding in a trace. They need only the fields that any detector's finding has."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.finding import Finding
from tracetruth.data.phase_profile import TIME, PhaseProfile
from tracetruth.data.region_names import short_name
from tracetruth.model.iterations import Iterations
from tracetruth.model.run import Run
from tracetruth.model.work import UNINSTRUMENTED
from tracetruth.report.figures.communication import communication_matrix
from tracetruth.report.figures.tasks import draw_tasks, task_view
from tracetruth.report.figures.timeline import iteration_span_ns
from tracetruth.report.pages.page import Block, Widget, image
from tracetruth.report.pages.profile import DYNAMIC_KINDS, profile_proof, series_proof
from tracetruth.report.sources import profile_from, rows_of
from tracetruth.support.wording import duration, numbered

TASK_KINDS = ("critical_path_imbalance", "critical_path_suspension")
_ALL_CODE = "all code"
_ROWS_IN_FOCUS = 24
"""As many as can each carry a label."""
_MARGIN = 0.02


@dataclass(frozen=True, eq=False)
class _Scene:
    """Where a finding is to be seen."""

    finding: Finding
    """With the iterations of `loop`, and a name for its code."""
    rows: Ints
    loop: Iterations | None
    """None for what happens outside all loops."""
    times_s: Floats
    """Of the finding's code, by location and iteration."""


def trace_proof(run: Run, own_colours: dict[str, str], finding: Finding) -> list[Block]:
    scene = _scene(run, finding)
    blocks: list[Block] = [_zoomed_timeline(run, scene)]
    if finding.kind in TASK_KINDS and len(run.trace.teams):
        return [*blocks, task_picture(run, own_colours, finding)]
    if finding.resource == "network" and len(run.trace.messages):
        return [*blocks, *traffic_pictures(run)]
    # A lock or small tasks cost time around the region, not in it.
    if finding.resource == "lock" or finding.kind == "task_overhead" or not scene.times_s.any():
        return blocks
    if scene.times_s.shape[1] < 2:
        return [*blocks, *profile_proof(profile_from(run), finding)]
    name, locations = scene.finding.region or "", run.trace.definitions.locations
    series = PhaseProfile((name,), locations, {TIME: scene.times_s[None]}, {TIME: "s"})
    return [*blocks, *series_proof(series, scene.finding)]


def _scene(run: Run, finding: Finding) -> _Scene:
    events, count = run.trace.events, len(run.trace.definitions.locations)
    rows = rows_of(run.trace.definitions.locations, finding.ranks, finding.threads)
    rows, (name, is_code) = rows if len(rows) else np.arange(count), _code(run, finding)
    own = np.flatnonzero(is_code)
    loop, iterations = _loop(run, finding, own[np.isin(events.location[own], rows)])
    iteration, columns = (loop.of_event[own], max(loop.count, 1)) if loop else (np.zeros(len(own), dtype=int), 1)
    cells = np.where(iteration == NONE, NONE, events.location[own].astype(np.int64) * columns + iteration)
    times_s = np.bincount(cells + 1, events.until_next_ns()[own], count * columns + 1)[1:] / 1e9
    named = finding.model_copy(update={"region": name, "iterations": iterations})
    return _Scene(named, rows, loop, times_s.reshape(count, columns))


def _code(run: Run, finding: Finding) -> tuple[str, Flags]:
    """The name of the finding's code, and the stretches that run it."""
    trace, work = run.trace, run.work
    if finding.region is None:
        # It is about whole locations, unless it singles some out in the code that lies outside all regions.
        is_outside = work.of_stretch == work.names.index(UNINSTRUMENTED)
        is_whole = finding.resource == "cpu" or finding.ranks is None or not is_outside.any()
        return (_ALL_CODE, work.of_stretch != NONE) if is_whole else (UNINSTRUMENTED, is_outside)
    if finding.region in work.names:
        return finding.region, work.of_stretch == work.names.index(finding.region)
    is_named = np.array([region.name == finding.region for region in trace.definitions.regions], dtype=bool)
    return finding.region, np.append(is_named[trace.visits.region], False)[trace.running]


def _loop(run: Run, finding: Finding, stretches: Ints) -> tuple[Iterations | None, tuple[int, int] | None]:
    """Iterations are those of the chosen loop. A time lies in the loop that holds most of the code's time in it."""
    if finding.iterations or not finding.interval_s:
        return run.iterations, finding.iterations
    events, (start_s, end_s) = run.trace.events, finding.interval_s
    begin_s = (events.time_ns[stretches] - events.time_ns.min()) / 1e9
    during = stretches[(start_s <= begin_s) & (begin_s < end_s)]
    length_ns = events.until_next_ns()[during]
    for loop in (run.iterations, *run.loops.others):
        iteration = loop.of_event[during]
        if 2 * length_ns[iteration != NONE].sum() > length_ns.sum():
            return loop, (int(iteration[iteration != NONE].min()), int(iteration.max()))
    return None, None


def _zoomed_timeline(run: Run, scene: _Scene) -> Widget:
    finding, loop, count = scene.finding, scene.loop, len(scene.times_s)
    row, iteration = _worst_cell(scene)
    top = max(min(row - _ROWS_IN_FOCUS // 2, count - _ROWS_IN_FOCUS), 0)
    rows = np.arange(top, min(top + _ROWS_IN_FOCUS, count))
    if loop is None:
        start_s, end_s = finding.interval_s or (0, run.trace.runtime_s)
        span_ns: tuple[float, float] | None = start_s * 1e9, end_s * 1e9
        where = f"the time from {duration(start_s)} to {duration(end_s)}"
    else:
        # A steady cause shows in any one iteration, which then has the whole width for its names.
        around = int(_is_dynamic(finding))
        first, last = max(iteration - around, 0), min(iteration + around, loop.count - 1)
        span_ns = iteration_span_ns(loop, first, last, rows)
        where = numbered("iteration", range(first, last + 1)) if loop.count > 1 else "the run's main part"
        where += "" if loop is run.iterations else f" of the loop with {short_name(loop.region)}"
    marked = scene.rows.tolist() if len(scene.rows) < count else []
    options: dict[str, Any] = {"rows": [top, top + len(rows)], "marked": marked, "region": finding.region}
    if span_ns:
        margin_ns = _MARGIN * (span_ns[1] - span_ns[0])
        options["spanNs"] = [span_ns[0] - margin_ns, span_ns[1] + margin_ns]
    marks = " The finding's rows are bold." if marked else ""
    return Widget("timeline", f"The view opens on {where}, and Reset returns there.{marks}", options)


def _worst_cell(scene: _Scene) -> tuple[int, int]:
    """The location and iteration to centre on: the worst, but for a steady cause a typical one that runs its code."""
    end = scene.times_s.shape[1] - 1
    first, last = (min(each, end) for each in scene.finding.iterations or (0, end))
    times_s = scene.times_s[scene.rows, first : last + 1]
    most_s = times_s.max(axis=0)
    order = np.argsort(most_s, kind="stable")[-np.count_nonzero(most_s) :]
    if _is_dynamic(scene.finding) and most_s.any():
        column = order[-1]
    else:
        # Typical in its length too, or another cause's stall could fill the picture.
        middle = order[len(order) // 4 : len(order) - len(order) // 4]
        lengths_ns = _lengths_ns(scene)[first + middle]
        column = middle[np.argsort(lengths_ns, kind="stable")[len(middle) // 2]]
    return int(scene.rows[times_s[:, column].argmax()]), first + int(column)


def _lengths_ns(scene: _Scene) -> Ints:
    """Of each iteration, on the location that has the most."""
    if scene.loop is None or not scene.loop.cuts:
        return np.zeros(scene.times_s.shape[1], dtype=np.int64)
    return np.diff(scene.loop.trace.events.time_ns[max(scene.loop.cuts.values(), key=len)])


def _is_dynamic(finding: Finding) -> bool:
    return finding.kind in DYNAMIC_KINDS or "peak_s" in finding.evidence


def task_picture(run: Run, own_colours: dict[str, str], finding: Finding) -> Block:
    with_teams = set(run.trace.rank_of[run.trace.teams.location].tolist())
    rank = next((rank for rank in finding.ranks or () if rank in with_teams), None)
    caption = (
        "Each task is drawn as early as its dependences allow. A chain that ends after the dotted line is too long for "
        "the team. Time from the later of the two up to the dashed line is lost to scheduling and overhead."
    )
    return image(draw_tasks(task_view(run, rank, finding.region), own_colours), caption)


def traffic_pictures(run: Run) -> list[Block]:
    caption = "Point to point, over the whole run; grey pairs exchange nothing. A column is one receiver."
    return [
        image(communication_matrix(run), caption),
        image(communication_matrix(run, metric="messages"), "The same in messages."),
    ]
