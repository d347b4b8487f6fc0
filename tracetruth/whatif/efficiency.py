"""POP's efficiencies, completed by the same run on an ideal network."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tracetruth.analyzers.waits import efficiency
from tracetruth.assembly.mpi_calls import are_calls, mpi_calls
from tracetruth.data.columns import NONE
from tracetruth.data.trace import Trace
from tracetruth.model.dependences import find_dependences
from tracetruth.model.edges import Edges
from tracetruth.model.message_costs import were_buffered
from tracetruth.model.mpi_dependences import certain_edges
from tracetruth.model.mpi_partners import needs_receiver
from tracetruth.model.run import Run
from tracetruth.model.thread_dependences import thread_edges
from tracetruth.scenarios.runs import trace_at


@dataclass(frozen=True)
class Efficiencies:
    """Over the iterations, without start-up and shutdown."""

    load_balance: float
    """The mean over the maximum of the locations' useful time."""
    serialisation: float
    """That maximum over the time on an ideal network."""
    transfer: float
    """The time on an ideal network over the real time."""

    @property
    def communication(self) -> float:
        return self.serialisation * self.transfer

    @property
    def parallel(self) -> float:
        return self.load_balance * self.communication


def efficiencies(source: str | Path | Trace, *, iteration_region: str | None = None) -> Efficiencies | None:
    """None for a run with no useful time."""
    trace = source if isinstance(source, Trace) else trace_at(str(source), Path())
    return run_efficiencies(Run(trace, iteration_region))


def run_efficiencies(run: Run) -> Efficiencies | None:
    measured = efficiency.efficiencies(run)
    if measured is None:
        return None
    transfer = float(np.clip(_ideal_span_s(run) / run.iterations.span_s, measured.communication, 1.0))
    return Efficiencies(measured.load_balance, measured.communication / transfer, transfer)


def _ideal_span_s(run: Run) -> float:
    """What `replay --machine ideal` gives, as a longest path, since that is far quicker on a large trace."""
    trace = run.trace
    messages, visits = trace.messages, trace.visits
    waits = needs_receiver(trace) & ~were_buffered(trace, messages)
    messages = messages.take(waits & are_calls(trace, messages.post_visit, messages.send_done_visit))
    rendezvous = Edges.pairs(visits.enter_event[messages.post_visit], visits.leave_event[messages.send_done_visit])
    graph = find_dependences(trace, Edges.joined([certain_edges(trace), rendezvous, thread_edges(trace)]))
    in_loop = run.iterations.of_event != NONE
    calls = visits.leave_event[mpi_calls(trace)] - 1
    cost_ns = graph.cost_ns.copy()
    cost_ns[calls[in_loop[calls]]] = 0
    time_ns, stretches = graph.retimed(cost_ns), np.flatnonzero(in_loop)
    return float((time_ns[stretches] + cost_ns[stretches]).max() - time_ns[stretches].min()) / 1e9
