"""The pages for a profile and for per-iteration values. A trace's page has their sections too."""

from collections.abc import Sequence
from functools import partial

from tracetruth.data.definitions import Location
from tracetruth.data.finding import Finding
from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.data.profile import Profile
from tracetruth.data.region_names import short_name
from tracetruth.data.truth import Truth
from tracetruth.report.figures.profile import breakdown, tree_view
from tracetruth.report.figures.series import heat_map, scalogram
from tracetruth.report.pages.findings import add_findings
from tracetruth.report.pages.page import Block, Page, Section, Widget, image, numbers
from tracetruth.report.sources import location_names, main_metric, profile_from, rows_of

_MOST_PATHS, _MOST_CELLS = 2000, 40_000
"""Call paths, and call paths times metrics: about a megabyte."""


def fill_profile_page(page: Page, profile: Profile, findings: Sequence[Finding], truth: Truth | None) -> None:
    page.facts = {**size_facts(profile.locations), "call paths": f"{len(profile.callpaths):,}"}
    add_findings(page, findings, truth, partial(profile_proof, profile))
    caption = "Each bar is one rank or thread. Grey is spent in MPI or OpenMP, and is mostly waiting."
    page.sections.append(Section("locations", "Ranks and threads", [image(breakdown(profile), caption)]))
    add_call_tree(page, profile)


def size_facts(locations: Sequence[Location]) -> dict[str, str]:
    ranks = len({each.rank for each in locations})
    return {"ranks": f"{ranks:,}"} | ({"threads": f"{len(locations):,}"} if len(locations) > ranks else {})


def add_call_tree(page: Page, profile: Profile, title: str = "Call tree") -> None:
    if not profile.callpaths:
        return
    metrics = list(dict.fromkeys([main_metric(profile), *(name for name, of in profile.values.items() if of.any())]))
    tree = tree_view(profile, metrics, max(min(_MOST_PATHS, _MOST_CELLS // len(metrics)), 1))
    page.data["tree"] = {
        "names": [short_name(path[-1]) for path in tree.paths],
        "signatures": {node: path[-1] for node, path in enumerate(tree.paths) if short_name(path[-1]) != path[-1]},
        "depths": [len(path) - 1 for path in tree.paths],
        "locations": location_names(profile.locations),
        "metrics": [
            {
                "name": name,
                "unit": profile.units.get(name, ""),
                "inclusive": numbers(values.inclusive),
                "exclusive": numbers(values.exclusive),
                "largest": numbers(values.largest),
                "largestAt": values.largest_at.tolist(),
            }
            for name, values in tree.metrics.items()
        ],
    }
    caption = "Means over the ranks and threads. Largest over mean, above 1, is imbalance."
    if tree.left_out:
        caption += f" {tree.left_out:,} smaller call paths are left out, but count for their callers."
    page.sections.append(Section("call-tree", title, [Widget("tree", caption)]))


def profile_proof(profile: Profile, finding: Finding) -> list[Block]:
    if finding.region not in profile.region_names:
        return []
    caption = f"{short_name(finding.region)} is at the bottom of each bar."
    blocks: list[Block] = [image(breakdown(profile, region=finding.region), caption)]
    remote = [name for name, values in profile.values.items() if "remote" in name.lower() and values.any()]
    if finding.kind == "remote_memory" and remote:
        blocks.append(
            image(breakdown(profile, metric=remote[0], region=finding.region), "Who reads another socket's memory.")
        )
    return blocks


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
