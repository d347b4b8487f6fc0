"""Time and memory of `tracetruth analyze`, as a whole process, beside the `otf2` package's reader.

    python benchmarks/analysis_speed.py [--events 10e6] [--keep DIR]

Times are CPU seconds, with those of child processes. The traces are simulated halo exchanges with one imbalance.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

RANKS = 256
EVENTS_PER_RANK_AND_ITERATION = 48
SMALL_TRACE = Path(__file__).resolve().parents[1] / "scenarios" / "recordings" / "mpi01"
ITERATE = "import otf2, sys\nwith otf2.reader.open(sys.argv[1]) as trace:\n    print(sum(1 for _ in trace.events))"
LIBRARIES = "import numpy, pandas, numba, scipy.special, pydantic, typer, rich.console, otf2"


def measured(*arguments):
    """The output, CPU seconds and peak gigabytes of a Python process."""
    with subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    return output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


def simulated(folder, ranks, events):
    iterations = round(events / ranks / EVENTS_PER_RANK_AND_ITERATION)
    out = folder / f"halo-{ranks}-{iterations}"
    if not out.exists():
        settings = ["--set", f"program.ranks={ranks}", "--set", f"program.iterations={iterations}"]
        measured("-m", "tracetruth", "simulate", "halo-imbalance", "--out", out, *settings)
    return out / "data" / "traces.otf2"


def analyzed(label, trace):
    output, seconds, gigabytes = measured("-m", "tracetruth", "analyze", trace, "--json")
    found = ", ".join(f"{each['kind']} in {each['region']}" for each in json.loads(output)["findings"])
    print(f"{label:<44}{seconds:7.2f} s {gigabytes:6.2f} GB   {found}", flush=True)
    return seconds, gigabytes


def compare(folder, events):
    measured("-m", "tracetruth", "analyze", SMALL_TRACE)
    small_s = min(analyzed("small trace, compiled already", SMALL_TRACE)[0] for _ in range(3))
    import_s = min(measured("-c", LIBRARIES)[1] for _ in range(3))
    print(f"  {small_s / import_s:.2f} times the {import_s:.2f} s of importing its libraries")

    large = simulated(folder, RANKS, events)
    large_s, large_gb = analyzed(f"{events:.0e} events, {RANKS} ranks", large)
    for label, ranks in (("a tenth of the iterations", RANKS), ("a tenth of the ranks", round(RANKS / 10))):
        seconds, gigabytes = analyzed(label, simulated(folder, ranks, events / 10))
        print(f"  ten times as many: {large_s / seconds:.1f} times the time, {large_gb / gigabytes:.1f} the memory")

    count, peer_s, peer_gb = measured("-c", ITERATE, large)
    print(f"{f'otf2 reader, iterating {int(count):,} events':<44}{peer_s:7.2f} s {peer_gb:6.2f} GB")
    print(f"  analyze takes {large_s / peer_s:.2f} times as long")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=float, default=10e6)
    parser.add_argument("--keep", type=Path, help="keep the simulated traces in this folder, for the next run")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        # An installed package has its bytecode cached, as its libraries do.
        os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
        os.environ["PYTHONPYCACHEPREFIX"] = scratch
        compare(options.keep or Path(scratch), options.events)


if __name__ == "__main__":
    main()
