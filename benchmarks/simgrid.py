"""The simulator beside SimGrid's replay (Debian `libsimgrid-dev`): the runtimes that each predicts.

python benchmarks/simgrid.py
"""

import math
import re
import resource
import shutil
import subprocess
import sys
import time
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.machine.description import LogGP, Machine
from tracetruth.simulator.machine.noise import Noise

BANDWIDTH, LATENCY_S, FLOPS = 1.25e9, 10e-6, 1e9
BYTE_TYPE = 6
WITHOUT_CORRECTIONS = ["smpi/bw-factor:0:1", "smpi/lat-factor:0:1", "network/crosstraffic:0", "network/TCP-gamma:0"]
SETTINGS = [*WITHOUT_CORRECTIONS, "smpi/allreduce:rdb", "smpi/send-is-detached-thresh:4096", "smpi/display-timing:yes"]


def halo(rank, ranks):
    width = next(side for side in range(math.isqrt(ranks), 0, -1) if ranks % side == 0)
    row, column = divmod(rank, width)
    steps = (-1, 0), (1, 0), (0, -1), (0, 1)
    return [(row + down) * width % ranks + (column + right) % width for down, right in steps]


PATTERNS = {
    "halo": halo,
    "incast": lambda rank, ranks: [0] if rank else [],
    "all to all": lambda rank, ranks: [peer for peer in range(ranks) if peer != rank],
}


def partners(pattern, ranks):
    sends_to = [PATTERNS[pattern](rank, ranks) for rank in range(ranks)]
    hears_from = [[] for _ in range(ranks)]
    for sender, receivers in enumerate(sends_to):
        for receiver in receivers:
            hears_from[receiver].append(sender)
    return sends_to, hears_from


def exchange(mpi, *, sends_to, hears_from, iterations, nbytes):
    for _ in mpi.iterations(iterations):
        yield from mpi.compute("work", 0.001)
        requests = [mpi.irecv(peer, tag=0) for peer in hears_from[mpi.rank]]
        requests += [mpi.isend(peer, nbytes) for peer in sends_to[mpi.rank]]
        yield from mpi.waitall(requests)
        yield from mpi.allreduce(8)


def ours(pattern, ranks, iterations, nbytes, machine, noise):
    """The predicted runtime, and the CPU time with the trace in memory."""
    sends_to, hears_from = partners(pattern, ranks)
    parameters = {"sends_to": sends_to, "hears_from": hears_from, "iterations": iterations, "nbytes": nbytes}
    start = time.process_time()
    trace = run(Setup(exchange, ranks, parameters=parameters, machine=machine, noise=noise)).trace
    return trace.runtime_s, time.process_time() - start


def platform(ranks, shared):
    """Every rank has its own node, with a link in each direction. A fat pipe gives each flow the whole bandwidth."""
    link = f'bandwidth="{BANDWIDTH}Bps" latency="{LATENCY_S / 2}s" sharing_policy="{"SHARED" if shared else "FATPIPE"}"'
    nodes = "".join(
        f'<host id="n{rank}" speed="{FLOPS}f"/><link id="up{rank}" {link}/><link id="down{rank}" {link}/>'
        f'<host_link id="n{rank}" up="up{rank}" down="down{rank}"/>'
        for rank in range(ranks)
    )
    head = '<?xml version="1.0"?><!DOCTYPE platform SYSTEM "https://simgrid.org/simgrid.dtd">'
    return f'{head}<platform version="4.1"><zone id="all" routing="Cluster">{nodes}</zone></platform>'


def simgrid(pattern, ranks, iterations, nbytes, shared):
    """The predicted runtime, and the CPU time of the whole replay."""
    if not shutil.which("smpirun"):
        sys.exit("smpirun is not on the PATH. On Debian: apt-get install libsimgrid-dev")
    sends_to, hears_from = partners(pattern, ranks)
    with TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "platform.xml").write_text(platform(ranks, shared))
        (folder / "hosts").write_text("".join(f"n{rank}\n" for rank in range(ranks)))
        for rank in range(ranks):
            step = [f"compute {0.001 * FLOPS}", *(f"irecv {peer} 0 {nbytes} {BYTE_TYPE}" for peer in hears_from[rank])]
            step += [*(f"isend {peer} 0 {nbytes} {BYTE_TYPE}" for peer in sends_to[rank]), "waitall", "allreduce 1 0 0"]
            lines = ["init", *step * iterations, "finalize"]
            (folder / f"{rank}.txt").write_text("".join(f"{rank} {line}\n" for line in lines))
        (folder / "traces").write_text("".join(f"{rank}.txt\n" for rank in range(ranks)))
        command = ["smpirun", "-np", str(ranks), "-platform", "platform.xml", "-hostfile", "hosts", "-replay", "traces"]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        result = subprocess.run(
            [*command, *(f"--cfg={each}" for each in SETTINGS)], cwd=folder, capture_output=True, text=True, check=True
        )
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu_s = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return float(re.search(r"Simulated time: ([\d.e+-]+) seconds", result.stderr)[1]), cpu_s


def agreement():
    print("| Pattern | Links | tracetruth | SimGrid | Difference |\n|---|---|---|---|---|")
    for pattern, shared in product(PATTERNS, (False, True)):
        network = LogGP(latency_s=LATENCY_S, bandwidth=BANDWIDTH)
        machine = Machine(ranks_per_node=1, between_nodes=network, link_bandwidth=BANDWIDTH if shared else float("inf"))
        own_s, peer_s = (
            ours(pattern, 16, 10, 10**6, machine, Noise(level=0))[0],
            simgrid(pattern, 16, 10, 10**6, shared)[0],
        )
        links = "shared" if shared else "unshared"
        print(f"| {pattern} | {links} | {own_s * 1e3:.2f} ms | {peer_s * 1e3:.2f} ms | {own_s / peer_s - 1:+.1%} |")


if __name__ == "__main__":
    agreement()
