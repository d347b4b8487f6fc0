"""What causes what among the columns of a table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import networkx as nx


@dataclass(frozen=True)
class Edge:
    """An arrow from one column of a table to another."""

    cause: str
    effect: str
    directed: bool = True
    """False if the data cannot decide the direction; `cause` and `effect` are then the likelier way round."""
    confidence: float | None = None
    """The share of bootstrap resamples that have this arrow, or for an undecided edge either arrow."""

    def __str__(self) -> str:
        return f"{self.cause} {'->' if self.directed else '--'} {self.effect}"


@dataclass(frozen=True)
class Definition:
    """A column that was calculated from others, such as E = S / p: `factor` times each input to its power."""

    variable: str
    powers: dict[str, float]
    factor: float = 1.0

    def __str__(self) -> str:
        def written(name: str) -> str:
            return name if abs(self.powers[name]) == 1 else f"{name}^{abs(self.powers[name]):g}"

        above = [written(name) for name, power in self.powers.items() if power > 0]
        below = [written(name) for name, power in self.powers.items() if power < 0]
        if not above or f"{self.factor:.3g}" != "1":
            above.insert(0, f"{self.factor:.4g}")
        return f"{self.variable} = {' / '.join([' * '.join(above), *below])}"


@dataclass(frozen=True)
class CausalGraph:
    """The columns of a table, and the edges between them."""

    variables: tuple[str, ...]
    edges: tuple[Edge, ...]
    knobs: tuple[str, ...] = ()
    definitions: tuple[Definition, ...] = ()
    """Functional relations. A defined variable is in `variables`, and has no edges."""

    def parents(self, variable: str) -> list[str]:
        return [edge.cause for edge in self.edges if edge.effect == variable]

    def to_networkx(self) -> "nx.DiGraph":
        """Nodes have `knob` and `definition`; edges `directed` and `confidence`. An undecided edge is there once."""
        import networkx as nx

        formulas = {definition.variable: str(definition) for definition in self.definitions}
        graph = nx.DiGraph()
        for name in self.variables:
            graph.add_node(name, knob=name in self.knobs, definition=formulas.get(name))
        for edge in self.edges:
            graph.add_edge(edge.cause, edge.effect, directed=edge.directed, confidence=edge.confidence)
        return graph

    def to_dot(self) -> str:
        """For Graphviz. Knobs are grey, undecided edges dashed, and definitions dotted lines."""
        lines = [f"{_quoted(name)}{' [style=filled]' if name in self.knobs else ''}" for name in self.variables]
        for edge in self.edges:
            styles = [] if edge.directed else ["dir=none", "style=dashed"]
            styles += [] if edge.confidence is None else [f'label="{edge.confidence:.2f}"']
            lines.append(f"{_quoted(edge.cause)} -> {_quoted(edge.effect)} [{', '.join(styles)}]".removesuffix(" []"))
        for definition in self.definitions:
            lines += [
                f"{_quoted(name)} -> {_quoted(definition.variable)} [dir=none, style=dotted]"
                for name in definition.powers
            ]
        return "digraph causes {\n" + "".join(f"  {line};\n" for line in lines) + "}\n"


def _quoted(name: str) -> str:
    return '"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"'
