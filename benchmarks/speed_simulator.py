"""The simulator's rows of `speed.py`: a halo exchange with allreduce, with noise on and the trace in memory."""

import re
import time
from pathlib import Path

import simgrid
from speed_otf2 import in_new_process

from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.machine.description import load_machine
from tracetruth.simulator.machine.noise import Noise

CALLS_PER_ITERATION = 10
NBYTES = 1024
REPEATS = 2


def our_cpu_s(ranks, iterations):
    return simgrid.ours("halo", ranks, iterations, NBYTES, load_machine("cluster"), Noise())[1]


def cpu_s_and_peak_gb(ranks, iterations):
    our_cpu_s(16, 2)
    cpu_s = our_cpu_s(ranks, iterations)
    # getrusage would give the peak of the parent process, if that is larger.
    return cpu_s, int(re.search(r"VmHWM:\s+(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / 1e9


def beside_simgrid(ranks, iterations, target):
    # In turns, so that both see the same machine. Links are unshared in both, as in the preset `cluster`.
    pairs = [
        (our_cpu_s(ranks, iterations), simgrid.simgrid("halo", ranks, iterations, NBYTES, shared=False)[1])
        for _ in range(REPEATS)
    ]
    ours, peer = (CALLS_PER_ITERATION * ranks * iterations / min(times) for times in zip(*pairs, strict=True))
    rates = f"{ours:,.0f} MPI calls/s", f"SimGrid: {peer:,.0f}"
    return f"Simulate {ranks:,} ranks", *rates, f"{ours / peer:.1f} times", f"{target} times", ours / peer >= target


def ten_times(what, large, small):
    time, memory = large[0] / small[0], large[1] / small[1]
    costs = (f"{cpu_s:.1f} s, {peak_gb:.2f} GB" for cpu_s, peak_gb in (large, small))
    result = f"{time:.1f} times the time, {memory:.1f} the memory"
    return f"{what}, beside a tenth", *costs, result, "20 and 12", time <= 20 and memory <= 12


def rows(_folder, _events):
    our_cpu_s(16, 2)
    yield beside_simgrid(256, 200, target=10)
    yield beside_simgrid(1024, 50, target=20)
    sizes = (10_000, 10), (100_000, 10), (2000, 10), (2000, 100)
    small, wide, short, long = (in_new_process(cpu_s_and_peak_gb, *size) for size in sizes)
    is_met = wide[0] < 60 and wide[1] < 8
    yield "Simulate 100,000 ranks, 10 iterations", f"{wide[0]:.1f} s", "", f"{wide[1]:.2f} GB", "60 s, 8 GB", is_met
    yield ten_times("Simulate 100,000 ranks", wide, small)
    yield ten_times("Simulate 100 iterations of 2,000 ranks", long, short)
    small, large = (reversed_tags_cpu_s(count) for count in (20_000, 200_000))
    cells = f"{large:.2f} s", f"{small:.2f} s", f"{large / small:.1f} times the time", "20"
    yield "Match 200,000 tags in reverse under SimPy, beside a tenth", *cells, large <= 20 * small


def reversed_tags_cpu_s(count):
    def program(mpi):
        tags = range(count)
        requests = (
            [mpi.irecv(tag=tag) for tag in tags[::-1]] if mpi.rank else [mpi.isend(1, 8, tag=tag) for tag in tags]
        )
        yield from mpi.waitall(requests)

    start = time.process_time()
    run(Setup(program, 2))
    return time.process_time() - start
