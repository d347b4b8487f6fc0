"""The dynamics of a run as text."""

from collections.abc import Iterable, Iterator
from json import dumps
from typing import Any

from tracetruth.analyzers.dynamics.online import OnlineFinding
from tracetruth.analyzers.signals.wording import amount_in, during, place
from tracetruth.data.finding_wording import headline
from tracetruth.data.region_names import short_name
from tracetruth.formats.findings import findings_document
from tracetruth.support.wording import duration, listed

_MOST_LISTED = 12
_MOST_LETTERS = 48


def print_dynamics(document: dict[str, Any], *, steady_too: bool) -> None:
    """A paragraph for each property that changes, and one line for those that do not."""
    shown = [entry for entry in document["properties"] if entry["behaviours"] or steady_too]
    paragraphs = ["\n  ".join([_title(entry), *_tree(entry["tree"], entry), *_details(entry)]) for entry in shown]
    if not shown:
        paragraphs.append("No dynamic behaviour.")
    if steady := [_title(entry) for entry in document["properties"] if entry not in shown]:
        paragraphs.append(f"Steady: {_listed(steady)}.")
    print("\n\n".join(paragraphs))


def _title(entry: dict[str, Any]) -> str:
    return f"{entry['metric']} in {short_name(entry['region'])}"


def _listed(items: list[str]) -> str:
    return listed(items, _MOST_LISTED)


def _tree(node: dict[str, Any], entry: dict[str, Any], indent: str = "") -> Iterator[str]:
    own = [behaviour for behaviour in entry["behaviours"] if behaviour["shape"] == node["name"]]
    name = node["name"].replace("_", " ")
    for behaviour in own:
        where = place(behaviour["ranks"], behaviour["threads"])
        yield f"{indent}{name} on {where}: {behaviour['description']} (severity {behaviour['severity']:.1%})"
    if not own:
        yield f"{indent}{name}? {'yes' if node['holds'] else 'no'}"
    for finer in node["refinements"]:
        if finer["holds"] or not indent:
            yield from _tree(finer, entry, indent + "  ")


def _details(entry: dict[str, Any]) -> Iterator[str]:
    wavelets, amount = entry["wavelets"], amount_in(entry["unit"])
    if wavelets["scale"] is None:
        return
    energies = ", ".join(f"{scale}: {share:.0%}" for scale, share in wavelets["energy_by_scale"].items())
    yield f"varies by {wavelets['relative']:.0%} of its mean; energy by scale in iterations, {energies}"
    if wavelets["intervals"]:
        spans = [str(first) if first == last else f"{first}-{last}" for first, last in wavelets["intervals"]]
        yield f"short-term variability is concentrated in iterations {_listed(spans)}"
    if wavelets["period"]:
        yield f"repeats every {wavelets['period']} iterations"
    letters = entry["letters"]
    parts = [f"letters {letters[:_MOST_LETTERS]}{'...' * (len(letters) > _MOST_LETTERS)}"]
    if entry["peaks"]:
        parts.append(f"peaks at {_listed([str(peak['extreme']) for peak in entry['peaks']])}")
    if valley := entry["outstanding_valley"]:
        parts.append(f"most outstanding valley at {valley['extreme']}")
    if rise := entry["largest_rise"]:
        parts.append(f"largest rise {amount(rise['size'])} over {during(*rise['iterations'])}")
    yield "; ".join(parts)
    if entry["change_points"]:
        yield f"level or slope changes at {_listed(list(map(str, entry['change_points'])))}"
    if entry.get("matches") == []:
        yield "no match"
    for match in entry.get("matches", ()):
        size = f"size {amount(match['size'])}, stable for {match['stability']:g} octaves"
        yield f"match {match['letters']} in {during(*match['iterations'])}: {size}"


def print_reports(reports: Iterable[OnlineFinding], *, json: bool) -> None:
    """Each report as soon as it is made: a paragraph, or one line of JSON that is a findings document."""
    count = 0
    for report in reports:
        count += 1
        finding = report.finding
        if json:
            document = findings_document([finding]) | {"at_iteration": report.at_iteration, "update": report.is_update}
            print(dumps(document, ensure_ascii=False), flush=True)
        else:
            cost = f"has cost {duration(finding.impact_s or 0.0)} so far"
            title = f"At iteration {report.at_iteration}{', an update' * report.is_update}: {headline(finding)} {cost}."
            print(f"{title}\n   {finding.explanation}", flush=True)
    if not count and not json:
        print("No findings.")
