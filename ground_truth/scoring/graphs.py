"""How close a causal graph is to the true one."""

from dataclasses import dataclass

from tracetruth.data.causal_graph import CausalGraph
from tracetruth.data.truth import Truth
from tracetruth.formats.graphs import parse_graph
from tracetruth.formats.tables import name_key

Pair = frozenset[str]
Arrow = tuple[str, str]


@dataclass(frozen=True)
class GraphScore:
    """How close a graph is to the true one."""

    skeleton_f1: float
    """Over the pairs of variables that are joined, whichever way."""
    arrow_f1: float
    """Over arrows. An undecided edge is no arrow: it costs recall, and not precision."""
    arrow_precision: float
    arrow_recall: float
    structural_hamming_distance: int
    """The number of pairs whose edge is missing, extra, reversed or undecided."""
    correct: tuple[Arrow, ...]
    missed: tuple[Arrow, ...]
    wrong: tuple[Arrow, ...]


def true_graph(truth: Truth) -> CausalGraph | None:
    """The graph in an experiment's truth; None for any other truth."""
    extra = truth.model_extra or {}
    return parse_graph(extra, "The truth") if "edges" in extra else None


def score_graph(found: CausalGraph, truth: CausalGraph) -> GraphScore:
    """Compare two graphs. Names match in any letter case, and two graphs without edges agree perfectly."""
    spelling = {name_key(name): name for name in truth.variables}
    renamed = {name: spelling.get(name_key(name), name) for name in found.variables if name not in truth.variables}
    reported, true = _marks(found, renamed), _marks(truth, {})
    arrows, true_arrows = ({arrow for arrow in marks.values() if arrow} for marks in (reported, true))
    correct = arrows & true_arrows
    joined_in_both = reported.keys() & true.keys()
    return GraphScore(
        skeleton_f1=_share(2 * len(joined_in_both), len(reported) + len(true)),
        arrow_f1=_share(2 * len(correct), len(arrows) + len(true_arrows)),
        arrow_precision=_share(len(correct), len(arrows)),
        arrow_recall=_share(len(correct), len(true_arrows)),
        structural_hamming_distance=len(reported.keys() ^ true.keys())
        + sum(reported[pair] != true[pair] for pair in joined_in_both),
        correct=tuple(sorted(correct)),
        missed=tuple(sorted(true_arrows - arrows)),
        wrong=tuple(sorted(arrows - true_arrows)),
    )


def _marks(graph: CausalGraph, renamed: dict[str, str]) -> dict[Pair, Arrow | None]:
    """Each joined pair's arrow; None where it is undecided or given both ways."""
    marks: dict[Pair, Arrow | None] = {}
    for edge in graph.edges:
        arrow = (renamed.get(edge.cause, edge.cause), renamed.get(edge.effect, edge.effect))
        pair = frozenset(arrow)
        marks[pair] = arrow if edge.directed and marks.get(pair, arrow) == arrow else None
    return marks


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 1.0
