"""The simulator's rows of `speed.py`: a halo exchange with allreduce, with noise on and the trace in memory."""

import re
from pathlib import Path

import simgrid
from speed_otf2 import in_new_process

from tracetruth.simulator.machine.description import load_machine
from tracetruth.simulator.machine.noise import Noise

CALLS_PER_ITERATION = 10
NBYTES = 1024
REPEATS = 5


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
    yield beside_simgrid(256, 200, target=4)
    yield beside_simgrid(1024, 50, target=8)
    sizes = (1638, 10), (16384, 10), (1638, 100)
    small, wide, long = (in_new_process(cpu_s_and_peak_gb, *size) for size in sizes)
    yield "Simulate 16,384 ranks, 10 iterations", f"{wide[0]:.1f} s", "", f"{wide[1]:.2f} GB", "2 GB", wide[1] < 2
    yield ten_times("Simulate 16,384 ranks", wide, small)
    yield ten_times("Simulate 100 iterations of 1,638 ranks", long, small)
