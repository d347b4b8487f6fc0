"""One cause that is spread thinly over many regions, as a rank's larger domain is over all the kernels of a solver."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from tracetruth.analyzers.stage import Change, Claim
from tracetruth.data.finding import Finding
from tracetruth.support.wording import listed

_KINDS = ("imbalance", "degradation")
_FEWEST_REGIONS = 4
"""Fewer may agree by chance."""
_MOST_NAMED = 3


def diffuse_claims(slight: Iterable[Claim]) -> Iterator[Claim]:
    """Claims too small to report, joined where they agree on the kind and the place. The largest speaks for them."""
    groups: dict[object, list[tuple[Finding, Change]]] = defaultdict(list)
    for claim in slight:
        finding = claim.finding
        if finding.kind in _KINDS and finding.impact_s is None and claim.change:
            groups[finding.kind, finding.ranks, finding.threads].append((finding, claim.change))
    for group in groups.values():
        group.sort(key=lambda member: -member[1].most_saved_s)
        regions = list(dict.fromkeys(finding.region or "" for finding, _ in group))
        if len(regions) >= _FEWEST_REGIONS:
            yield Claim(_speaking_for(group[0][0], regions[1:]), Change.joined([change for _, change in group]))


def _speaking_for(finding: Finding, others: list[str]) -> Finding:
    also = f"The same shows in {listed(others, _MOST_NAMED)}; each costs little, and the cost given is that of all."
    return finding.model_copy(
        update={"explanation": f"{finding.explanation} {also}", "evidence": {**finding.evidence, "also_in": others}}
    )
