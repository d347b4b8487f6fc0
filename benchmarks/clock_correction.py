"""How well skewed and drifting clocks are corrected, in simulated runs whose true times are known.

    python benchmarks/clock_correction.py [--seeds 10]

The error is the widest disagreement between the ranks' clocks, at the start or the end of the run.
"""

import argparse
import warnings

import numpy as np

from tracetruth.assembly.clocks import corrected
from tracetruth.simulator.engine.flaws import Flaws
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.machine.noise import Noise
from tracetruth.simulator.programs.halo import halo
from tracetruth.support.errors import TracetruthWarning

RANKS, FIRST_SEED = 16, 10_000
FLAWS = Flaws(clock_skew_s=0.05), Flaws(clock_skew_s=0.05, clock_drift_ppm=1000)


def neighbours_only(mpi):
    for _ in mpi.iterations(50):
        yield from mpi.compute("work", 0.02 if mpi.rank == 1 else 0.01)
        requests = [mpi.irecv(peer) for peer in mpi.neighbours()]
        yield from mpi.waitall(requests + [mpi.isend(peer, 8) for peer in mpi.neighbours()])


def one_way(mpi):
    for _ in mpi.iterations(50):
        if mpi.rank > 0:
            yield from mpi.recv(mpi.rank - 1)
        yield from mpi.compute("work", 0.02 if mpi.rank == 0 else 0.01)
        if mpi.rank < RANKS - 1:
            yield from mpi.send(mpi.rank + 1, 8)


def error_ms(truth, flaws, seed):
    moved_ns = corrected(flaws.apply(truth, seed)).events.time_ns - truth.events.time_ns
    starts = truth.events.starts
    return max(np.ptp(moved_ns[starts[:-1]]), np.ptp(moved_ns[starts[1:] - 1])) / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(FIRST_SEED, FIRST_SEED + parser.parse_args().seeds)
    warnings.simplefilter("ignore", TracetruthWarning)
    print("| Communication | Skew of 50 ms: median, worst | With drift of 1,000 ppm: median, worst |\n|---|---|---|")
    programs = {"halo with allreduce": halo, "neighbours only": neighbours_only, "one-way pipeline": one_way}
    for name, program in programs.items():
        truths = {seed: run(Setup(program, RANKS, noise=Noise(), seed=seed)).trace for seed in seeds}
        errors = [[error_ms(truth, flaws, seed) for seed, truth in truths.items()] for flaws in FLAWS]
        print(f"| {name} | {' | '.join(f'{np.median(each):.3f} ms, {max(each):.3f} ms' for each in errors)} |")


if __name__ == "__main__":
    main()
