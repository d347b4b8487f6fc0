"""Our wait states beside Scalasca's, on recordings that have its results in a `scalasca.json`.

    python benchmarks/wait_states.py [FOLDER ...]

A total agrees if it is within 2% or 1 ms of Scalasca's.
"""

import argparse
import json
from collections import defaultdict
from pathlib import Path

import tracetruth
from tracetruth.data.wait_states import WaitState
from tracetruth.model.waits import find_waits

APPLICATIONS = Path(__file__).resolve().parents[2] / "shared" / "data" / "applications"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", nargs="*", type=Path, default=sorted(APPLICATIONS.glob("*/")))
    totals = defaultdict(list)
    for folder in (each for each in parser.parse_args().folders if (each / "scalasca.json").is_file()):
        theirs = json.loads((folder / "scalasca.json").read_text()).get("wait_states_s", {})
        if states := [metric for metric in theirs if metric.upper() in WaitState.__members__]:
            waits = find_waits(tracetruth.read(folder))
            for metric in states:
                ours_s = waits.duration_ns[waits.state == WaitState[metric.upper()]].sum() / 1e9
                totals[metric].append((abs(ours_s - theirs[metric]), theirs[metric], folder.name))
    print("| Wait state | Runs that agree | Largest difference |\n|---|---|---|")
    for metric, runs in totals.items():
        agree = sum(apart_s <= max(0.02 * theirs_s, 1e-3) for apart_s, theirs_s, _ in runs)
        apart_s, theirs_s, name = max(runs)
        print(f"| `{metric}` | {agree} of {len(runs)} | {apart_s * 1e3:.2f} of {theirs_s * 1e3:,.0f} ms, in {name} |")


if __name__ == "__main__":
    main()
