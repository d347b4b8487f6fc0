"""The page for per-iteration values, and the pictures of iterations on a trace's page."""

from collections.abc import Sequence
from functools import partial

from tracetruth.data.finding import Finding
from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.data.truth import Truth
from tracetruth.report.figures.series import heat_map, scalogram
from tracetruth.report.pages.findings import add_findings
from tracetruth.report.pages.page import Block, Page, Section, image
from tracetruth.report.pages.profile import add_call_tree, size_facts
from tracetruth.report.views.sources import profile_from, rows_of

DYNAMIC_KINDS = ("delay", "degradation", "variability")
_FEWEST_FOR_WAVELETS = 8
_SCALOGRAM = "A stall or burst is bright at the short scales, a step at all scales, and a trend at the long ones."


def fill_series_page(page: Page, phases: PhaseProfile, findings: Sequence[Finding], truth: Truth | None) -> None:
    page.facts = {**size_facts(phases.locations), "iterations": f"{len(phases.iterations):,}"}
    add_findings(page, findings, truth, partial(series_proof, phases))
    add_iterations(page, phases)
    add_call_tree(page, profile_from(phases), "Regions")


def series_proof(phases: PhaseProfile, finding: Finding) -> list[Block]:
    if finding.region not in phases.regions or not len(rows_of(phases.locations, finding.ranks, finding.threads)):
        return []
    caption = "The region in every iteration. Below, the finding's ranks against the others' median and range."
    blocks: list[Block] = [image(heat_map(phases, region=finding.region, mark=finding), caption)]
    if finding.kind in DYNAMIC_KINDS and len(phases.iterations) >= _FEWEST_FOR_WAVELETS:
        blocks.append(image(scalogram(phases, region=finding.region, ranks=finding.ranks), _SCALOGRAM))
    return blocks


def add_iterations(page: Page, phases: PhaseProfile) -> None:
    if not phases.regions or len(phases.iterations) < 2:
        return
    blocks = [image(heat_map(phases), "A bright row is a slow rank, and a bright column a slow iteration.")]
    if len(phases.iterations) >= _FEWEST_FOR_WAVELETS:
        blocks.append(image(scalogram(phases), _SCALOGRAM))
    page.sections.append(Section("iterations", "Iterations", blocks))
