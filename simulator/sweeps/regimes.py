"""The choices that the MPI library and the job's placement made in a run, and how to make them stay as they were."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.data.definitions import Operation
from tracetruth.data.measurements import CALLS
from tracetruth.data.trace import Trace
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.machine.description import Machine
from tracetruth.simulator.mpi.collectives.algorithms import ALGORITHMS, algorithm_name

PROTOCOL, PLACEMENT = "protocol", "placement"
_EAGER, _RENDEZVOUS = "eager", "rendezvous"
_ONE_NODE, _SEVERAL_NODES = "one node", "several nodes"
_NEVER_BYTES = 1 << 62


class Choice(NamedTuple):
    callpath: str
    aspect: str
    """`PROTOCOL`, `PLACEMENT`, or the collective operation whose algorithm is chosen."""


def choices_of(trace: Trace, machine: Machine) -> dict[Choice, str]:
    """For each MPI call path, what its largest message met."""
    names = [CALLS.join(callpath) for callpath in trace.callpath_names]
    largest: dict[str, int] = {}
    choices = {}
    messages = trace.messages
    for visits in (messages.send_visit, messages.send_done_visit, messages.receive_visit):
        for callpath, nbytes in _distinct(trace.visits.callpath[visits[visits >= 0]], messages.nbytes[visits >= 0]):
            largest[names[callpath]] = max(largest.get(names[callpath], 0), nbytes)
    calls = trace.collectives
    ranks = np.bincount(calls.instance)[calls.instance]
    # A root counts its bytes once for every rank, as does everyone where there is no root.
    nbytes_each = np.minimum(
        *(np.where(size > 0, size, _NEVER_BYTES) for size in (calls.sent_bytes, calls.received_bytes))
    )
    nbytes_each = nbytes_each % _NEVER_BYTES // np.where(calls.root < 0, ranks, 1)
    for callpath, nbytes, size, number in _distinct(
        trace.visits.callpath[calls.visit], nbytes_each, ranks, calls.operation
    ):
        if (operation := Operation(number).name.lower()) in ALGORITHMS:
            algorithm = algorithm_name(operation, size, nbytes, machine.collectives)
            choices[Choice(names[callpath], operation)] = algorithm
            largest[names[callpath]] = _largest_transfer(operation, algorithm, size, nbytes)
    nodes = len({location.place for location in trace.definitions.locations})
    for name, nbytes in largest.items():
        choices[Choice(name, PROTOCOL)] = _EAGER if nbytes < machine.eager_limit_bytes else _RENDEZVOUS
        choices[Choice(name, PLACEMENT)] = _ONE_NODE if nodes == 1 else _SEVERAL_NODES
    return choices


def _distinct(*columns: Ints) -> list[list[int]]:
    """The different rows, in rising order."""
    rows: list[list[int]] = np.unique(np.column_stack(columns), axis=0).tolist()
    return rows


@lru_cache
def _largest_transfer(operation: str, algorithm: str, ranks: int, nbytes: int) -> int:
    rounds = ALGORITHMS[operation][algorithm](ranks, nbytes)
    return max((int(np.max(round_.nbytes)) for round_ in rounds if len(round_.senders)), default=0)


def keeping(setup: Setup, aspect: str, choice: str) -> Setup:
    """The twin in which an earlier run's choice still holds."""
    machine = setup.machine
    if aspect == PROTOCOL:
        return setup.with_machine(eager_limit_bytes=_NEVER_BYTES if choice == _EAGER else 0)
    if aspect == PLACEMENT:
        same = machine.within_node if choice == _ONE_NODE else machine.between_nodes
        return setup.with_machine(within_node=same, between_nodes=same)
    return setup.with_machine(collectives={**machine.collectives, aspect: choice})
