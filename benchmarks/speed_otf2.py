"""The rows of `speed.py` on reading and writing OTF2, beside the `otf2` package's reader and writer.

The trace is a simulated halo exchange. The peer is timed on its first events, without opening the archive or making
definitions. Its reader only iterates; ours also nests the regions, builds the call tree and matches the messages.
"""

import itertools
import multiprocessing
import os
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import otf2

from tracetruth.data.events import Kind
from tracetruth.formats.registry import read, write
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.machine.noise import Noise
from tracetruth.simulator.programs.halo import halo

RANKS = 256
PEER_EVENTS = 500_000
REPEATS = 3


def timed(work):
    def cpu_s():
        times = os.times()
        return time.process_time() + times.children_user + times.children_system

    start = cpu_s()
    result = work()
    return result, cpu_s() - start


def halo_trace(ranks, events):
    def simulated(iterations):
        return run(Setup(halo, ranks, parameters={"iterations": iterations}, noise=Noise())).trace

    per_iteration = len(simulated(2).events) - len(simulated(1).events)
    return simulated(max(1, round(events / per_iteration)))


def peer_reads_per_s(anchor, most):
    with otf2.reader.open(str(anchor)) as reader:
        events = iter(reader.events)
        next(events)
        count, seconds = timed(lambda: sum(1 for _ in itertools.islice(events, most)))
    return count / seconds


def peer_writes_per_s(trace, folder, most):
    with otf2.writer.open(str(folder), timer_resolution=10**9) as archive:
        calls = list(itertools.islice(peer_calls(archive, trace), most))

        def write_all():
            for method, arguments in calls:
                method(*arguments)

        return len(calls) / timed(write_all)[1]


def peer_calls(archive, trace):
    """The call of the peer's writer for each event, with its arguments ready."""
    define, events = archive.definitions, trace.events
    node = define.system_tree_node("machine")
    groups = [define.location_group(f"rank {rank}", system_tree_parent=node) for rank in range(trace.ranks)]
    locations = [define.location("thread", group=group) for group in groups]
    mpi = {"paradigm": otf2.Paradigm.MPI, "members": locations}
    define.group("all", group_type=otf2.GroupType.COMM_LOCATIONS, **mpi)
    world = define.comm("world", group=define.group("world", group_type=otf2.GroupType.COMM_GROUP, **mpi))
    regions = [define.region(region.name) for region in trace.definitions.regions]
    for location, begin, end in zip(locations, events.starts, events.starts[1:], strict=False):
        writer = archive.event_writer_from_location(location)
        details = iter(events.details[slice(*np.searchsorted(events.with_details, [begin, end]))].tolist())
        columns = (column[begin:end].tolist() for column in (events.time_ns, events.kind, events.ref))
        for at, kind, ref in zip(*columns, strict=True):
            a, b, c, d = next(details) if kind >= Kind.SEND else (0, 0, 0, 0)
            match kind:
                case Kind.ENTER | Kind.LEAVE:
                    yield writer.enter if kind == Kind.ENTER else writer.leave, (at, regions[ref])
                case Kind.ISEND | Kind.IRECV:
                    yield writer.mpi_isend if kind == Kind.ISEND else writer.mpi_irecv, (at, a, world, b, c, d)
                case Kind.ISEND_COMPLETE:
                    yield writer.mpi_isend_complete, (at, d)
                case Kind.IRECV_REQUEST:
                    yield writer.mpi_irecv_request, (at, d)
                case Kind.COLLECTIVE_BEGIN:
                    yield writer.mpi_collective_begin, (at,)
                case Kind.COLLECTIVE_END:
                    yield writer.mpi_collective_end, (at, otf2.CollectiveOp(a), world, b % 2**32, c, d)


def our_reads_per_s(anchor, warm_up):
    read(warm_up)
    trace, seconds = timed(lambda: read(anchor))
    return len(trace.events) / seconds


def in_new_process(work, *arguments):
    """As a command reads a trace, and not beside the simulator's gigabytes."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as process:
        return process.submit(work, *arguments).result()


def our_writes_per_s(trace, folder):
    return len(trace.events) / timed(lambda: write(trace, folder))[1]


def rows(folder, events):
    write(halo_trace(4, 1000), folder / "warm-up")
    trace = halo_trace(RANKS, events)
    writes, reads = [], []
    for repeat in range(REPEATS):
        anchor = folder / f"ours-{repeat}" / "traces.otf2"
        peer = peer_writes_per_s(trace, folder / f"peer-{repeat}", PEER_EVENTS)
        writes.append((our_writes_per_s(trace, anchor.parent), peer))
        peer = in_new_process(peer_reads_per_s, anchor, PEER_EVENTS)
        reads.append((in_new_process(our_reads_per_s, anchor, folder / "warm-up"), peer))
    for work, rates, target in (("Read", reads, 15), ("Write", writes, 10)):
        (ours, peer), ratio = np.median(rates, axis=0), np.median([ours / peer for ours, peer in rates])
        cells = f"{work} {len(trace.events):,} OTF2 events", f"{ours:,.0f} events/s", f"`otf2`: {peer:,.0f}"
        yield *cells, f"{ratio:.1f} times", f"{target} times", ratio >= target
