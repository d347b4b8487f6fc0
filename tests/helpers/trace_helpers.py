"""Tiny traces written by hand. Times are in milliseconds; calls may come in any order of time.

    run = Sketch(ranks=2)
    run[0].region("solve", 0, 30).send(1, 30, 31)
    run[1].region("solve", 0, 10).recv(0, 10, 32)
    run.collective("MPI_Allreduce", enters=[31, 32], leaves=33)
    trace = run.trace()

For regions around others, give `enter` before and `leave` after what is inside. Events at one time keep the
order in which they were given.
"""

import numpy as np

from tracetruth.assembly.assemble import assemble
from tracetruth.data.definitions import (
    ALL_TO_ALL,
    FROM_ROOT,
    TO_ROOT,
    Communicator,
    Counter,
    Definitions,
    Location,
    Operation,
    Paradigm,
    Region,
    Role,
)
from tracetruth.data.events import FIRST_WITH_DETAILS, Events, Kind
from tracetruth.data.region_kinds import classified

WORLD = 0
COLLECTIVE_ROLES = {
    Operation.BARRIER: Role.BARRIER,
    **dict.fromkeys(FROM_ROOT, Role.COLL_ONE2ALL),
    **dict.fromkeys(TO_ROOT, Role.COLL_ALL2ONE),
    **dict.fromkeys(ALL_TO_ALL, Role.COLL_ALL2ALL),
}
OPENMP_ROLES = {
    "parallel": Role.PARALLEL,
    "implicit barrier": Role.IMPLICIT_BARRIER,
    "barrier": Role.BARRIER,
    "create task": Role.TASK_CREATE,
    "taskwait": Role.TASK_WAIT,
    "task": Role.TASK,
    "critical sblock": Role.CRITICAL_SBLOCK,
    "critical": Role.CRITICAL,
    "single": Role.SINGLE,
    "for": Role.LOOP,
}


def region_named(name):
    """The paradigm and role follow from names such as `MPI_Send` and `!$omp taskwait`."""
    if name.startswith("MPI_"):
        operation = Operation.__members__.get(name[4:].upper())
        is_message = "send" in name.lower() or "recv" in name.lower()
        role = COLLECTIVE_ROLES.get(operation, Role.POINT2POINT if is_message else Role.FUNCTION)
        return classified(Region(name, Paradigm.MPI, role, "MPI"))
    if name.startswith("!$omp "):
        role = next((role for start, role in OPENMP_ROLES.items() if name[6:].startswith(start)), Role.FUNCTION)
        return Region(name, Paradigm.OPENMP, role)
    return Region(name)


class Line:
    """The events of one location. Every method returns the line, so that calls can be chained."""

    def __init__(self, sketch):
        self._sketch = sketch
        self.events = []

    def event(self, kind, at, ref=0, *details):
        self.events.append((round(at * 1e6), kind, ref, (*details, 0, 0, 0, 0)[:4]))
        return self

    def enter(self, region, at):
        return self.event(Kind.ENTER, at, self._sketch.number_of(region))

    def leave(self, region, at):
        return self.event(Kind.LEAVE, at, self._sketch.number_of(region))

    def region(self, region, enter, leave):
        return self.enter(region, enter).leave(region, leave)

    def send(self, to, enter, leave, *, tag=0, nbytes=8, communicator=WORLD):
        self.enter("MPI_Send", enter).event(Kind.SEND, enter, communicator, to, tag, nbytes)
        return self.leave("MPI_Send", leave)

    def recv(self, sender, enter, leave, *, tag=0, nbytes=8, communicator=WORLD):
        self.enter("MPI_Recv", enter).event(Kind.RECV, leave, communicator, sender, tag, nbytes)
        return self.leave("MPI_Recv", leave)

    def isend(self, to, at, request, *, tag=0, nbytes=8, communicator=WORLD):
        self.enter("MPI_Isend", at).event(Kind.ISEND, at, communicator, to, tag, nbytes, request)
        return self.leave("MPI_Isend", at)

    def irecv(self, at, request):
        return self.enter("MPI_Irecv", at).event(Kind.IRECV_REQUEST, at, 0, 0, 0, 0, request).leave("MPI_Irecv", at)

    def wait(self, enter, leave, *, sent=(), received=None, name="MPI_Waitall", tag=0, nbytes=8, communicator=WORLD):
        """`sent` lists the requests of sends; `received` maps each request of a receive to its sender."""
        self.enter(name, enter)
        for request in sent:
            self.event(Kind.ISEND_COMPLETE, leave, 0, 0, 0, 0, request)
        for request, sender in (received or {}).items():
            self.event(Kind.IRECV, leave, communicator, sender, tag, nbytes, request)
        return self.leave(name, leave)

    def reading(self, counter, at, value):
        """Give it just before the `enter` or `leave` that it is for."""
        number = self._sketch.counters.setdefault(Counter(counter), len(self._sketch.counters))
        return self.event(Kind.COUNTER, at, number, int(np.float64(value).view(np.int64)))


class Sketch:
    """`sketch[rank]` and `sketch[rank, thread]` are lines."""

    def __init__(self, ranks=1, threads=1):
        self._lines = {Location(rank, thread): Line(self) for rank in range(ranks) for thread in range(threads)}
        self._threads = threads
        self.regions = {}
        self.counters = {}
        self.parameters = []
        self.communicators = [Communicator("MPI_COMM_WORLD", tuple(range(ranks)))]

    def __getitem__(self, where):
        return self._lines[Location(*where) if isinstance(where, tuple) else Location(where)]

    def number_of(self, region):
        return self.regions.setdefault(region_named(region) if isinstance(region, str) else region, len(self.regions))

    def communicator(self, ranks):
        self.communicators.append(Communicator(f"group {len(self.communicators)}", tuple(ranks)))
        return len(self.communicators) - 1

    def team(self, rank=0):
        """The communicator of all threads of a rank, for TEAM_BEGIN and the events of tasks."""
        members = tuple(range(rank * self._threads, (rank + 1) * self._threads))
        self.communicators.append(Communicator("", members, Paradigm.OPENMP))
        return len(self.communicators) - 1

    def collective(self, name, enters, leaves, *, root=-1, nbytes=8, communicator=WORLD):
        """`enters` and `leaves` are each one time, or one for each member."""
        members = self.communicators[communicator].members
        times = (np.broadcast_to(each, len(members)).tolist() for each in (enters, leaves))
        for rank, enter, leave in zip(members, *times, strict=True):
            line = self[rank].enter(name, enter).event(Kind.COLLECTIVE_BEGIN, enter)
            line.event(Kind.COLLECTIVE_END, leave, communicator, Operation[name[4:].upper()], root, nbytes, nbytes)
            line.leave(name, leave)
        return self

    def trace(self):
        lines = [sorted(line.events, key=lambda event: event[0]) for line in self._lines.values()]
        rows = [event for line in lines for event in line]
        events = Events(
            np.cumsum([0, *map(len, lines)]),
            np.array([row[0] for row in rows], np.int64),
            np.array([row[1] for row in rows], np.int8),
            np.array([row[2] for row in rows], np.int32),
            np.array([row[3] for row in rows if row[1] >= FIRST_WITH_DETAILS], np.int64).reshape(-1, 4),
        )
        parts = self._lines, self.regions, self.communicators, self.counters, self.parameters
        return assemble(Definitions(*map(tuple, parts)), events)


def ms_by_path(trace, location=0):
    """Exclusive milliseconds on one location, by call path joined with slashes."""
    visits = trace.visits.take(trace.visits.location == location)
    totals = np.bincount(visits.callpath, visits.exclusive_ns, len(trace.callpaths)) / 1e6
    return {"/".join(trace.callpath_names[path]): float(totals[path]) for path in np.unique(visits.callpath)}
