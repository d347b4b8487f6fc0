"""What recording costs: on LAMMPS, and for one MPI call beside EZTrace. Run it on an idle machine.

python benchmarks/record_overhead.py [PAIRS]

Needs what `real_programs.py` needs, and Debian's eztrace. Times are the programs' own, so they leave out the making
of the trace after the run, which is printed apart.
"""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import real_programs
from scipy.stats import bootstrap

from tracetruth.assembly.mpi_calls import mpi_calls
from tracetruth.formats.registry import write
from tracetruth.recorder.launching import prepare
from tracetruth.recorder.raw import read_ranks
from tracetruth.recorder.tracing import traced

CALLS = 200_000
LOOP = """
#include <mpi.h>
#include <stdio.h>
int main(int argc, char **argv) {
    double out = 1, in;
    MPI_Comm world = MPI_COMM_WORLD;
    MPI_Init(&argc, &argv);
    double start = MPI_Wtime();
    for (int i = 0; i < CALLS; i++) CALL;
    printf("Loop time of %f\\n", MPI_Wtime() - start);
    return MPI_Finalize();
}
"""
SAMPLES = {
    "MPI_Allreduce": "MPI_Allreduce(&out, &in, 1, MPI_DOUBLE, MPI_SUM, world)",
    "MPI_Sendrecv": "MPI_Sendrecv(&out, 1, MPI_DOUBLE, 0, 0, &in, 1, MPI_DOUBLE, 0, 0, world, MPI_STATUS_IGNORE)",
}


def plain(command, environment=None):
    return subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout


def recorded(launcher):
    for old in launcher.folder.glob("*.events"):
        old.unlink()
    return plain(launcher.command, launcher.environment)


def loop_s(output):
    return float(re.search(r"Loop time of (\S+)", output)[1])


def computing_s(output):
    """What LAMMPS's slower rank spent on forces and neighbour lists, which call no MPI."""
    return sum(map(float, re.findall(r"(?m)^(?:Pair|Neigh) +\|[^|]+\|[^|]+\|([^|]+)", output)))


def one_call(raw):
    print("| Added to one call | tracetruth | EZTrace |\n|---|---|---|")
    for name, call in SAMPLES.items():
        build = ["mpicc", "-O2", f"-DCALLS={CALLS}", f"-DCALL={call}", "-o", "loop", "-x", "c", "-"]
        subprocess.run(build, input=LOOP, text=True, check=True)
        start = ["mpirun", "-np", "1"]
        launcher = prepare([*start, "./loop"], raw)
        rounds = [
            (
                loop_s(plain([*start, "./loop"])),
                loop_s(recorded(launcher)),
                loop_s(plain([*start, "eztrace", "-t", "openmpi", "-o", f"{name}{n}", "./loop"])),
            )
            for n in range(5)
        ]
        bare, ours, theirs = np.median(rounds, axis=0) / CALLS * 1e9
        print(f"| {name} | {ours - bare:.0f} ns | {theirs - bare:.0f} ns |")
    for attempt in ("compiling", "timed"):
        start_s = time.process_time()
        trace = traced(read_ranks(raw)).trace
        write(trace, attempt)
    took_s = time.process_time() - start_s
    print(f"The trace of {CALLS:,} calls has {len(trace.events):,} events, and took {took_s:.1f} s to make.")


def on_lammps(raw, pairs):
    command = real_programs.melt(steps=100)[:-2]  # with its screen output, which has the loop's time
    launcher = prepare(command, raw)
    turns = {"without": lambda: plain(command), "with": lambda: recorded(launcher)}
    outputs = [{side: turns[side]() for side in sorted(turns, reverse=bool(pair % 2))} for pair in range(pairs)]
    trace = traced(read_ranks(raw)).trace
    rate = len(mpi_calls(trace)) / trace.ranks / loop_s(outputs[-1]["with"])
    print(f"LAMMPS makes {rate:,.0f} MPI calls a second on each rank.")
    # The second is steady where cores change their speed, but is blind to a slowing of the computing itself.
    measures = {"Loop time": loop_s, "Loop time over computing time": lambda text: loop_s(text) / computing_s(text)}
    for name, measure in measures.items():
        ratios = [measure(pair["with"]) / measure(pair["without"]) - 1 for pair in outputs]
        low, high = bootstrap([ratios], np.median, method="percentile").confidence_interval
        print(f"{name}: {np.median(ratios):+.1%} in the median of {pairs} pairs; 95% from {low:+.1%} to {high:+.1%}.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        one_call(Path(scratch))
        if pairs := int(sys.argv[1]) if len(sys.argv) > 1 else 100:
            on_lammps(Path(scratch), pairs)
