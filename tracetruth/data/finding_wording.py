"""The parts of a finding that read the same in the terminal and on a page."""

from tracetruth.data.finding import Finding
from tracetruth.support.wording import duration


def cost_text(finding: Finding, runtime_s: float | None) -> str:
    """`costs 41.2 ms (3.0% of the run)`, or as much of that as is known."""
    if finding.impact_s is None:
        return ""
    share = f" ({finding.impact_s / runtime_s:.1%} of the run)" if runtime_s else ""
    return f"costs {duration(finding.impact_s)}{share}"


def place_text(finding: Finding) -> str:
    """`main/solve, halo.c:40`, or as much of that as is known."""
    source = ":".join(str(part) for part in (finding.file, finding.line) if part) if finding.file else ""
    return ", ".join(filter(None, [finding.callpath, source]))
