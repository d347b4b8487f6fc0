"""The page for a trace."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from tracetruth.analyzers.dynamics.trace_phases import phases_of
from tracetruth.analyzers.waits.efficiency import efficiencies
from tracetruth.data.columns import Ints
from tracetruth.data.finding import Finding
from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.data.truth import Truth
from tracetruth.model.run import Run
from tracetruth.model.work import UNINSTRUMENTED
from tracetruth.report.figures.communication import communication_matrix
from tracetruth.report.figures.series import series_view
from tracetruth.report.figures.tasks import draw_tasks, task_view
from tracetruth.report.figures.timeline import iteration_span_ns, timeline_view, work_colours
from tracetruth.report.pages.findings import MOST_PROVED, add_findings, named_regions
from tracetruth.report.pages.page import Block, Page, Section, Widget, image
from tracetruth.report.pages.profile import DYNAMIC_KINDS, add_call_tree, add_iterations, series_proof, size_facts
from tracetruth.report.pages.timeline_data import timeline_data
from tracetruth.report.sources import profile_from, rows_of
from tracetruth.support.wording import duration, numbered

_TASK_KINDS = ("critical_path_imbalance", "critical_path_suspension")
_ROWS_IN_FOCUS = 24
"""As many as can each carry a label."""
_MARGIN = 0.02


def fill_trace_page(page: Page, run: Run, findings: Sequence[Finding], truth: Truth | None) -> None:
    trace, phases, regions = run.trace, phases_of(run), named_regions(findings, truth)
    own_colours = work_colours(run, regions)
    page.facts = _facts(run)
    if skipped := ", ".join(f"{sort} ({count:,})" for sort, count in run.recorded.skipped.items()):
        page.notes.append(f"These records are not modelled or are incomplete: {skipped}.")
    if truth and truth.ranks not in (None, trace.ranks):
        page.notes.append(f"The truth is for {truth.ranks} ranks and this run has {trace.ranks}. Is it another run's?")
    add_findings(page, findings, truth, partial(_proof, run, phases, own_colours), trace.runtime_s)
    page.data["timeline"], left_out = timeline_data(timeline_view(run, regions))
    caption = "The critical path is the chain of work that never waits: only time saved on it shortens the run."
    page.sections.append(Section("timeline", "Timeline", [Widget("timeline", " ".join([caption, *left_out]))]))
    add_iterations(page, phases)
    if len(trace.tasks) and not any(finding.kind in _TASK_KINDS for finding in findings[:MOST_PROVED]):
        page.sections.append(Section("tasks", "Task graph", [_task_graph(run, own_colours, Finding())]))
    if len(trace.messages):
        page.sections.append(Section("communication", "Communication", _traffic(run)))
    add_call_tree(page, profile_from(run))


def fill_plain_timeline(page: Page, run: Run) -> None:
    page.facts = {"runtime": duration(run.trace.runtime_s), **size_facts(run.trace.definitions.locations)}
    page.data["timeline"], left_out = timeline_data(timeline_view(run, analysed=False))
    page.sections.append(Section("timeline", "Timeline", [Widget("timeline", " ".join(left_out))]))


def _facts(run: Run) -> dict[str, str]:
    facts = {
        "runtime": duration(run.trace.runtime_s),
        **size_facts(run.trace.definitions.locations),
        "iterations": f"{run.iterations.count:,}",
        "events": f"{len(run.with_polling.events):,}",
    }
    if found := efficiencies(run):
        facts["parallel efficiency"] = f"{found.parallel:.0%}"
        facts["load balance"] = f"{found.load_balance:.0%}"
        facts["communication efficiency"] = f"{found.communication:.0%}"
    return facts


def _proof(run: Run, phases: PhaseProfile, own_colours: dict[str, str], finding: Finding) -> list[Block]:
    if finding.region is None and UNINSTRUMENTED in phases.regions:
        finding = finding.model_copy(update={"region": UNINSTRUMENTED})
    blocks: list[Block] = [_zoomed_timeline(run, phases, finding)]
    if finding.kind in _TASK_KINDS and len(run.trace.teams):
        return [*blocks, _task_graph(run, own_colours, finding)]
    if finding.resource == "network" and len(run.trace.messages):
        return [*blocks, *_traffic(run)]
    # A lock or small tasks cost time around the region, not in it.
    if finding.resource == "lock" or finding.kind == "task_overhead":
        return blocks
    return [*blocks, *series_proof(phases, finding)]


def _zoomed_timeline(run: Run, phases: PhaseProfile, finding: Finding) -> Widget:
    count = len(phases.locations)
    blamed = rows_of(phases.locations, finding.ranks, finding.threads)
    blamed = blamed if len(blamed) else np.arange(count)
    row, iteration = _worst_cell(phases, finding, blamed)
    top = max(min(row - _ROWS_IN_FOCUS // 2, count - _ROWS_IN_FOCUS), 0)
    rows = np.arange(top, min(top + _ROWS_IN_FOCUS, count))
    # A steady cause shows in any one iteration, which then has the whole width for its names.
    around = 2 if finding.kind in DYNAMIC_KINDS else 0
    first, last = max(iteration - around, 0), min(iteration + around, run.iterations.count - 1)
    options: dict[str, Any] = {"rows": [top, top + len(rows)], "marked": blamed.tolist() if len(blamed) < count else []}
    if span_ns := iteration_span_ns(run, first, last, rows):
        margin_ns = _MARGIN * (span_ns[1] - span_ns[0])
        options["spanNs"] = [span_ns[0] - margin_ns, span_ns[1] + margin_ns]
    where = numbered("iteration", range(first, last + 1)) if run.iterations.count > 1 else "the run's main part"
    marks = " The finding's rows are bold." if options["marked"] else ""
    return Widget("timeline", f"Reset shows {where}.{marks}", options | {"region": finding.region})


def _worst_cell(phases: PhaseProfile, finding: Finding, blamed: Ints) -> tuple[int, int]:
    """The location and iteration to centre on: the worst, but for a steady cause a typical iteration."""
    last = len(phases.iterations) - 1
    first, last = (min(each, last) for each in finding.iterations or (0, last))
    if finding.region not in phases.regions:
        return int(blamed[0]), (first + last) // 2
    values = series_view(phases, finding.region).values[blamed, first : last + 1]
    iteration = int(values.max(axis=0).argmax()) if finding.kind in DYNAMIC_KINDS else (last - first) // 2
    return int(blamed[values[:, iteration].argmax()]), first + iteration


def _task_graph(run: Run, own_colours: dict[str, str], finding: Finding) -> Block:
    with_teams = set(run.trace.rank_of[run.trace.teams.location].tolist())
    rank = next((rank for rank in finding.ranks or () if rank in with_teams), None)
    caption = (
        "Each task is drawn as early as its dependences allow. A chain that ends after the dotted line is too long for "
        "the team. Time from the later of the two up to the dashed line is lost to scheduling and overhead."
    )
    return image(draw_tasks(task_view(run, rank, finding.region), own_colours), caption)


def _traffic(run: Run) -> list[Block]:
    caption = "Point to point, over the whole run; grey pairs exchange nothing. A column is one receiver."
    return [
        image(communication_matrix(run), caption),
        image(communication_matrix(run, metric="messages"), "The same in messages."),
    ]
