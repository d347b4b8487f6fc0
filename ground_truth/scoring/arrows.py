"""A causal graph's edges as findings, so that tables are pooled, stored and gated like any other case.

An edge is a finding whose `region` is the effect and which `blames` the cause.
"""

from collections.abc import Sequence

from tracetruth.data.causal_graph import CausalGraph, Edge
from tracetruth.data.finding import ARROW, UNDECIDED, Finding
from tracetruth.data.truth import TrueCause
from tracetruth.formats.tables import name_key
from tracetruth.ground_truth.scoring.graphs import score_graph
from tracetruth.ground_truth.scoring.outcome import LEVELS, CauseOutcome, Level, Score, Weight


def edges_as_findings(graph: CausalGraph) -> list[Finding]:
    return [
        Finding(kind=ARROW if edge.directed else UNDECIDED, region=edge.effect, blames=edge.cause)
        for edge in graph.edges
    ]


def score_arrows(findings: Sequence[Finding], truth: CausalGraph, failed: bool) -> Score:
    """Each true arrow is a cause. An undecided edge is no arrow, and is a false positive only on a control."""
    edges = [Edge(one.blames or "", one.region or "", one.kind == ARROW) for one in findings]
    names = tuple(dict.fromkeys(name for edge in edges for name in (edge.cause, edge.effect)))
    graph = score_graph(CausalGraph(names, tuple(edges)), truth)
    exact = [(edge.cause, edge.effect) for edge in edges]
    loose = [(name_key(cause), name_key(effect)) for cause, effect in exact]

    def place(arrow: tuple[str, str]) -> int:
        return exact.index(arrow) if arrow in exact else loose.index((name_key(arrow[0]), name_key(arrow[1])))

    outcomes = tuple(
        CauseOutcome(
            TrueCause(kind=ARROW, region=arrow[1], blames=arrow[0]),
            Weight.REQUIRED,
            *((Level.QUANTIFIED, place(arrow)) if arrow in graph.correct else (Level.MISSED, None)),
        )
        for arrow in sorted(graph.correct + graph.missed)
    )
    wrong = tuple(sorted(map(place, graph.wrong)) if truth.edges else range(len(findings)))
    first_hit = min((place(arrow) + 1 for arrow in graph.correct), default=None)
    return Score(
        outcomes, tuple(findings), dict.fromkeys(LEVELS, wrong), not truth.edges, True, failed, first_hit, graph
    )
