"""Small machines and runs whose times can be worked out by hand."""

import numpy as np
from hypothesis import strategies as st

from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.machine.description import LogGP, Machine
from tracetruth.simulator.mpi.matching import ANY_SOURCE

MS = 1_000_000
LATENCY_NS, OVERHEAD_NS, NS_PER_BYTE = 5000, 1000, 1
WIRED = Machine(ranks_per_node=1, between_nodes=LogGP(latency_s=5e-6, overhead_s=1e-6, bandwidth=1e9))
COLLECTIVES = ("barrier", "bcast", "reduce", "allreduce", "gather", "scatter", "allgather", "alltoall")


def simulated(program, ranks, machine=None, **more):
    return run(Setup(program, ranks, machine=machine or Machine(), **more))


def visits_of(trace, region, rank):
    """Enter and leave times in nanoseconds."""
    refs = [ref for ref, known in enumerate(trace.definitions.regions) if known.name == region]
    rows = np.isin(trace.visits.region, refs) & (trace.rank_of[trace.visits.location] == rank)
    return list(zip(trace.visits.enter_ns[rows].tolist(), trace.visits.leave_ns[rows].tolist(), strict=True))


@st.composite
def random_programs(draw):
    """A rank count and a program that cannot deadlock, since every rank takes the steps in one global order."""
    ranks = draw(st.integers(2, 5))
    rank, size = st.integers(0, ranks - 1), st.sampled_from([0, 64, 4095, 4096, 100_000])
    step = st.one_of(
        st.tuples(st.just("work"), st.lists(st.integers(0, 3000), min_size=ranks, max_size=ranks)),
        st.tuples(st.sampled_from(["send", "wildcard", "poll"]), rank, st.integers(1, ranks - 1), size),
        st.tuples(st.sampled_from(["sendrecv", "waitall", "waitany"]), st.integers(1, ranks - 1), size),
        st.tuples(st.sampled_from(COLLECTIVES), rank, size, st.booleans()),
    )
    steps = draw(st.lists(step, min_size=1, max_size=10))

    def program(mpi):
        half = yield from mpi.split(mpi.rank % 2, -mpi.rank)
        for tag, (kind, *arguments) in enumerate(steps):
            if kind == "work":
                yield from mpi.compute(f"phase{tag % 3}", arguments[0][mpi.rank] * 1e-6)
            elif kind in COLLECTIVES:
                yield from _collective(mpi, half, kind, *arguments)
            elif len(arguments) == 3:
                yield from _one_message(mpi, kind, tag, *arguments)
            else:
                yield from _shift(mpi, kind, tag, *arguments)

    return ranks, program


def _collective(mpi, half, kind, root, nbytes, on_half):
    comm = half if on_half else mpi.world
    arguments = {} if kind == "barrier" else {"nbytes": nbytes}
    if kind in ("bcast", "reduce", "gather", "scatter"):
        arguments["root"] = root % comm.size
    yield from getattr(mpi, kind)(comm=comm, **arguments)


def _one_message(mpi, kind, tag, sender, distance, nbytes):
    receiver = (sender + distance) % mpi.size
    if mpi.rank == sender:
        yield from mpi.send(receiver, nbytes, tag=tag)
    elif mpi.rank == receiver and kind == "poll":
        request = mpi.irecv(sender, tag=tag)
        while not (yield from mpi.test(request)):
            yield from mpi.compute("between_tests", 300e-6)
    elif mpi.rank == receiver:
        yield from mpi.recv(ANY_SOURCE if kind == "wildcard" else sender, tag=tag)


def _shift(mpi, kind, tag, distance, nbytes):
    to, of = (mpi.rank + distance) % mpi.size, (mpi.rank - distance) % mpi.size
    if kind == "sendrecv":
        yield from mpi.sendrecv(to, of, nbytes, tag=tag)
        return
    requests = [mpi.irecv(of, tag=tag), mpi.isend(to, nbytes, tag=tag)]
    if kind == "waitany":
        yield from mpi.waitany(requests)
    yield from mpi.waitall(requests)
