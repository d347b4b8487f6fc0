"""The parts of a finding that read the same in the terminal and on a page."""

from tracetruth.data.finding import ARROW, UNDECIDED, Finding
from tracetruth.data.region_names import short_name
from tracetruth.support.wording import duration, numbered


def headline(finding: Finding) -> str:
    """A finding or cause in a few words, such as `imbalance in solve, rank 3, iterations 0-63`."""
    if finding.kind in (ARROW, UNDECIDED):
        return f"{finding.blames} {'->' if finding.kind == ARROW else '--'} {finding.region}"
    what = " ".join(filter(None, (finding.resource, finding.kind or "suspect")))
    parts = [f"{what} in {short_name(finding.region)}" if finding.region else what]
    for noun, members in (("rank", finding.ranks), ("thread", finding.threads)):
        if members is not None:
            parts.append(numbered(noun, members))
    if finding.iterations is not None:
        first, last = finding.iterations
        parts.append(f"iteration {first}" if first == last else f"iterations {first}-{last}")
    if finding.between is not None:
        parts.append(f"{finding.parameter or 'parameter'} between {finding.between[0]:g} and {finding.between[1]:g}")
    return ", ".join(parts)


def cost_text(finding: Finding, runtime_s: float | None) -> str:
    """`costs 41.2 ms (3.0% of the run)`, or as much of that as is known."""
    if finding.impact_s is None:
        return ""
    share = f" ({finding.impact_s / runtime_s:.1%} of the run)" if runtime_s else ""
    return f"costs {duration(finding.impact_s)}{share}"


def place_text(finding: Finding) -> str:
    """`main/solve, halo.c:40`, or as much of that as is known."""
    source = ":".join(str(part) for part in (finding.file, finding.line) if part) if finding.file else ""
    path = "/".join(map(short_name, (finding.callpath or "").split("/")))
    return ", ".join(filter(None, [path, source]))
