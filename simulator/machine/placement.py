"""Which node, socket and switch each rank and thread sits on."""

from collections import Counter

from tracetruth.simulator.machine.description import Machine
from tracetruth.support.errors import InputError


class Placement:
    """A rank takes one core for each of its threads, and a node's ranks fill its cores in order."""

    def __init__(self, machine: Machine, ranks: int, threads: int) -> None:
        self._machine = machine
        self.node = _nodes_of_ranks(machine, ranks, threads)
        per_switch = machine.nodes_per_switch or max(self.node) + 1
        self.switch = [node // per_switch for node in self.node]
        cores_taken: Counter[int] = Counter()
        self._first_core = []
        for node in self.node:
            self._first_core.append(cores_taken[node])
            cores_taken[node] += threads

    def socket(self, rank: int, thread: int = 0) -> int:
        """Numbered across the machine. A node with more threads than cores is taken to have wider sockets."""
        machine = self._machine
        on_node = (self._first_core[rank] + thread) // machine.cores_per_socket % machine.sockets_per_node
        return self.node[rank] * machine.sockets_per_node + on_node

    def number_of(self, sort: str, rank: int) -> int:
        """The socket, node or switch that has this sort of resource for a rank; see `Hardware.resource`."""
        return self.socket(rank) if sort == "memory" else (self.node if sort.startswith("node") else self.switch)[rank]

    def place(self, rank: int) -> tuple[str, ...]:
        """The rank's path in a tracer's system tree."""
        node = f"node {self.node[rank]}"
        return (f"switch {self.switch[rank]}", node) if self._machine.nodes_per_switch else (node,)


def _nodes_of_ranks(machine: Machine, ranks: int, threads: int) -> list[int]:
    if isinstance(machine.placement, tuple):
        if len(machine.placement) != ranks:
            raise InputError(
                f"The machine's placement lists {len(machine.placement)} nodes, and the program has {ranks} ranks. "
                'Give one node for each rank, or "block" or "cyclic".'
            )
        return list(machine.placement)
    per_node = machine.ranks_per_node or max(1, machine.cores_per_socket * machine.sockets_per_node // threads)
    nodes = -(-ranks // per_node)
    return [rank // per_node if machine.placement == "block" else rank % nodes for rank in range(ranks)]
