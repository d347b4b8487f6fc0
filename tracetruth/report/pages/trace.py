"""The page for a trace."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from tracetruth.analyzers.diagnosis.lost_time import LostTime, Share
from tracetruth.analyzers.dynamics.trace_phases import phases_of
from tracetruth.analyzers.waits.efficiency import efficiencies
from tracetruth.data.finding import Finding
from tracetruth.data.region_names import short_name
from tracetruth.data.trace import Trace
from tracetruth.data.truth import Truth
from tracetruth.model.run import Run
from tracetruth.report import colours
from tracetruth.report.figures.timeline import timeline_view, work_colours
from tracetruth.report.pages.findings import MOST_PROVED, add_findings, named_regions, short_headline
from tracetruth.report.pages.page import Page, Part, Section, Widget, page_bytes
from tracetruth.report.pages.profile import add_call_tree, add_iterations, size_facts
from tracetruth.report.pages.proofs import TASK_KINDS, task_picture, trace_proof, traffic_pictures
from tracetruth.report.pages.timeline_data import timeline_data
from tracetruth.report.sources import profile_from, run_of
from tracetruth.support.wording import duration, listed

_LEAST_SHOWN = 0.0005
"""Of the run. A smaller part would read as 0.0%."""


def fill_trace_page(page: Page, run: Run, findings: Sequence[Finding], truth: Truth | None) -> None:
    trace, regions = run.trace, named_regions(findings, truth)
    own_colours = work_colours(run, regions)
    page.facts = _facts(run)
    if skipped := ", ".join(f"{sort} ({count:,})" for sort, count in run.recorded.skipped.items()):
        page.notes.append(f"These records are not modelled or are incomplete: {skipped}.")
    if truth and truth.ranks not in (None, trace.ranks):
        page.notes.append(f"The truth is for {truth.ranks} ranks and this run has {trace.ranks}. Is it another run's?")
    add_findings(page, findings, truth, partial(trace_proof, run, own_colours), trace.runtime_s)
    page.data["timeline"], left_out = timeline_data(timeline_view(run, own_colours))
    caption = "The critical path is the chain of work that never waits: only time saved on it shortens the run."
    page.sections.append(Section("timeline", "Timeline", [Widget("timeline", " ".join([caption, *left_out]))]))
    add_iterations(page, phases_of(run))
    if len(trace.tasks) and not any(finding.kind in TASK_KINDS for finding in findings[:MOST_PROVED]):
        page.sections.append(Section("tasks", "Task graph", [task_picture(run, own_colours, Finding())]))
    if len(trace.messages):
        page.sections.append(Section("communication", "Communication", traffic_pictures(run)))
    add_call_tree(page, profile_from(run))


def write_timeline(trace: Trace, path: Path, title: str) -> None:
    """A page with the timeline alone, as it was recorded: without waits, critical path or findings. For exercises."""
    page, run = Page(title), run_of(trace, "A timeline")
    page.facts = {"runtime": duration(run.trace.runtime_s), **size_facts(run.trace.definitions.locations)}
    page.data["timeline"], left_out = timeline_data(timeline_view(run, analysed=False))
    page.sections.append(Section("timeline", "Timeline", [Widget("timeline", " ".join(left_out))]))
    path.write_bytes(page_bytes(page))


def _facts(run: Run) -> dict[str, str]:
    facts = {
        "runtime": duration(run.trace.runtime_s),
        **size_facts(run.trace.definitions.locations),
        "iterations": f"{run.iterations.count:,}",
        "events": f"{len(run.with_polling.events):,}",
    }
    if found := efficiencies(run):
        # These are of the chosen loop alone, and the account is of the whole run.
        facts["parallel efficiency" + " of the iterations" * (run.iterations.count > 1)] = f"{found.parallel:.0%}"
        facts["load balance"] = f"{found.load_balance:.0%}"
        facts["communication efficiency"] = f"{found.communication:.0%}"
    return facts


def add_account(page: Page, lost_time: LostTime, findings: Sequence[Finding]) -> None:
    """The parts of the wall time. Each finding's part leads to its card."""
    for part in lost_time.parts:
        share = part.seconds / lost_time.runtime_s if lost_time.runtime_s else 0.0
        if part.finding:
            page.account.append(_finding_part(part, share, part.finding, findings[part.finding - 1]))
        elif share > _LEAST_SHOWN:
            regions = f"; mostly for {listed(list(map(short_name, part.regions)), 3)}" if part.regions else ""
            colour = colours.ACCOUNT.get(part.what, colours.MUTED)
            page.account.append(Part(part.label, part.meaning + regions, part.seconds, share, colour))


def _finding_part(part: Share, share: float, number: int, finding: Finding) -> Part:
    # A card has what its fix saves now. In the account the fixes are made in turn, so that the parts add up.
    now = duration(finding.impact_s or 0)
    meaning = "" if now == duration(part.seconds) else f"once those above it are fixed; {now} as the run is now"
    colour = colours.FINDINGS[(number - 1) % len(colours.FINDINGS)]
    return Part(f"{number}. {short_headline(finding)}", meaning, part.seconds, share, colour, number)
