"""Reading and writing OTF2, beside the `otf2` package's reader and writer.

    python benchmarks/otf2_speed.py [--events 10e6] [--ranks 256] [--peer-events 1e6]

Times are CPU seconds, with those of child processes, after a warm-up on a tiny trace. The trace is a simulated halo
exchange. The peer is timed on its first `--peer-events` events, without opening the archive or making definitions.
Its reader only iterates; ours also nests the regions, builds the call tree and matches the messages.
"""

import argparse
import itertools
import os
import tempfile
import time
from pathlib import Path

import numpy as np
import otf2

from tracetruth.data.events import Kind
from tracetruth.formats.registry import read, write
from tracetruth.simulator.engine import run
from tracetruth.simulator.noise import Noise
from tracetruth.simulator.programs.halo import halo
from tracetruth.simulator.setup import Setup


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


def measure(trace, folder):
    _, write_s = timed(lambda: write(trace, folder))
    again, read_s = timed(lambda: read(folder))
    if again != trace:
        raise SystemExit("The trace did not read back as it was written.")
    return write_s, read_s


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=float, default=10e6)
    parser.add_argument("--ranks", type=int, default=256)
    parser.add_argument("--peer-events", type=float, default=1e6)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, most = Path(scratch), int(options.peer_events)
        measure(halo_trace(4, 1000), folder / "warm-up")
        tenth = measure(halo_trace(options.ranks, options.events / 10), folder / "tenth")
        trace = halo_trace(options.ranks, options.events)
        ours = measure(trace, folder / "ours")
        peers = peer_writes_per_s(trace, folder / "peer", most), peer_reads_per_s(folder / "ours" / "traces.otf2", most)
    count = len(trace.events)
    print(f"{count:,} events, {trace.ranks:,} ranks, {len(trace.messages):,} messages\n")
    print("| | tracetruth | Events/s | `otf2` package, events/s | Times as fast | Time against a tenth of the events |")
    print("|---|---|---|---|---|---|")
    for work, seconds, peer, small in zip(("Write", "Read"), ours, peers, tenth, strict=True):
        rate = count / seconds
        print(f"| {work} | {seconds:.2f} s | {rate:,.0f} | {peer:,.0f} | {rate / peer:.1f} | {seconds / small:.1f} |")


if __name__ == "__main__":
    main()
