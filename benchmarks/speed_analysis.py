"""The rows of `speed.py` on `tracetruth analyze` as a whole process, on halo exchanges with one imbalance."""

import json
import os
import subprocess
import sys
from pathlib import Path

from speed_simulator import ten_times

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
    settings = ["--set", f"program.ranks={ranks}", "--set", f"program.iterations={iterations}"]
    measured("-m", "tracetruth", "simulate", "halo-imbalance", "--out", out, *settings)
    return out / "data" / "traces.otf2"


def analyzed(trace):
    output, seconds, gigabytes = measured("-m", "tracetruth", "analyze", trace, "--json")
    if [each["kind"] for each in json.loads(output)["findings"]] != ["imbalance"]:
        sys.exit(f"The one imbalance in {trace} was not what was found, so the time says nothing.")
    return seconds, gigabytes


def rows(folder, events):
    # An installed package has its bytecode cached, as its libraries do.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = str(folder)
    analyzed(SMALL_TRACE)
    pairs = [(analyzed(SMALL_TRACE)[0], measured("-c", LIBRARIES)[1]) for _ in range(5)]
    small_s, import_s = map(min, zip(*pairs, strict=True))
    cells = "`analyze` a small trace, second run", f"{small_s:.2f} s", f"importing its libraries: {import_s:.2f} s"
    yield *cells, f"{small_s / import_s:.2f} times as long", "2", small_s <= 2 * import_s

    trace = simulated(folder, RANKS, events)
    large = seconds, gigabytes = analyzed(trace)
    count, peer_s, _ = measured("-c", ITERATE, trace)
    cells = f"`analyze` {int(count):,} events", f"{seconds:.1f} s", f"`otf2` just iterating: {peer_s:.1f} s"
    result = f"{seconds / peer_s:.2f} times as long, {gigabytes:.2f} GB"
    yield *cells, result, "0.5 and 3 GB", seconds <= peer_s / 2 and gigabytes < 3
    for fewer, ranks in (("iterations", RANKS), ("ranks", round(RANKS / 10))):
        yield ten_times(f"The same, by {fewer}", large, analyzed(simulated(folder, ranks, events / 10)))
