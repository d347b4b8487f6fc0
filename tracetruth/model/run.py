"""One model of a traced run. The diagnosis, replay and the report all take it."""

from dataclasses import dataclass
from functools import cached_property

from tracetruth.assembly.clocks import corrected
from tracetruth.assembly.polling import without_polling
from tracetruth.data.trace import Trace
from tracetruth.model.dependences import Dependences, find_dependences
from tracetruth.model.edges import Edges
from tracetruth.model.iterations import Iterations, Loops, find_loops
from tracetruth.model.mpi_dependences import EdgesByState, edges_by_state
from tracetruth.model.thread_dependences import thread_edges
from tracetruth.model.waits import Waits, find_waits
from tracetruth.model.work import Work, find_work
from tracetruth.model.work_queue import WorkQueue, find_work_queue


@dataclass(frozen=True, eq=False)
class Run:
    """A trace, and all that follows from it. Each part is worked out on first use, and never changes.

    A *stretch* is the time from an event of `trace` to its location's next event, and has the first one's number.
    """

    recorded: Trace
    iteration_region: str | None = None
    """The region that begins each iteration of the chosen loop. Without it, the loop is found from the calls."""

    @cached_property
    def with_polling(self) -> Trace:
        """The recording with its clocks corrected."""
        return corrected(self.recorded)

    @cached_property
    def trace(self) -> Trace:
        """The same, with each polling loop as one waiting call. The other parts refer to this trace."""
        return without_polling(self.with_polling)

    @cached_property
    def call_edges(self) -> EdgesByState:
        """What ends each waiting call. The dependences and the waits both come from these."""
        return edges_by_state(self.trace)

    @cached_property
    def dependences(self) -> Dependences:
        return find_dependences(self.trace, Edges.joined([*self.call_edges.values(), thread_edges(self.trace)]))

    @cached_property
    def waits(self) -> Waits:
        return find_waits(self.trace, self.call_edges)

    @cached_property
    def work(self) -> Work:
        return find_work(self.trace)

    @cached_property
    def loops(self) -> Loops:
        return find_loops(self.trace, self.iteration_region)

    @property
    def iterations(self) -> Iterations:
        """Those of the chosen loop: the application's time step."""
        return self.loops.chosen

    @cached_property
    def queue(self) -> WorkQueue | None:
        """If a master deals out the chosen loop's work on demand."""
        return find_work_queue(self.trace, self.iterations, self.work, self.dependences.cost_ns)

    @cached_property
    def _zero_ns(self) -> int:
        return int(self.trace.events.time_ns.min())

    def seconds(self, time_ns: float) -> float:
        """From the trace's first event."""
        return float(time_ns - self._zero_ns) / 1e9
