"""How a replay's cost grows with the ranks, and the peak memory at each stage of analyzing a large trace.

    python benchmarks/trace_size.py [--events 1e7] [--tasks 1e6]

Each figure is of a fresh process, with its libraries.
"""

import argparse
import resource
import tempfile
from pathlib import Path

import tasks_speed
from speed_analysis import EVENTS_PER_RANK_AND_ITERATION, RANKS, measured, simulated


def print_peaks(path):
    import tracetruth
    from tracetruth.model.run import Run

    def peak():
        return f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.2f} GB"

    run = Run(tracetruth.read(path))
    after_reading = peak()
    events, with_graph = len(run.dependences.time_ns), peak()
    tracetruth.diagnose(run)
    print(f"{events:,} | {after_reading} | {with_graph} | {peak()}", end="")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--events", type=float, default=1e7)
    parser.add_argument("--tasks", type=float, default=1e6)
    parser.add_argument("--peaks", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.peaks:
        print_peaks(options.peaks)
        return
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        print("| Ranks, of 100 iterations | `replay`, CPU | Peak memory |\n|---|---|---|")
        for ranks in (8, 64, 640):  # The first one compiles.
            trace = simulated(folder, ranks, ranks * 100 * EVENTS_PER_RANK_AND_ITERATION)
            _, seconds, gigabytes = measured("-m", "tracetruth", "replay", trace, "--out", folder / f"replay-{ranks}")
            print(f"| {ranks} | {seconds:.1f} s | {gigabytes:.2f} GB |", flush=True)
        print("\n| Trace | Events | Read | With dependences | Diagnosed |\n|---|---|---|---|---|")
        tasks_speed.in_new_process(tasks_speed.write, int(options.tasks), folder / "tasks")
        for label, path in (("halo", simulated(folder, RANKS, options.events)), ("tasks", folder / "tasks")):
            print(f"| {label} | {measured(__file__, '--peaks', path)[0]} |", flush=True)


if __name__ == "__main__":
    main()
