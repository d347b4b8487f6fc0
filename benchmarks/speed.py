"""Every speed target, each beside its peer in the same run. It takes about ten minutes; use an idle machine.

    python benchmarks/speed.py [analysis] [simulator] [otf2] [--events 10e6]

Times are CPU seconds, with those of child processes. The simulator's peer is Debian's `libsimgrid-dev`.
"""

import argparse
import tempfile
from pathlib import Path

import speed_analysis
import speed_otf2
import speed_simulator

# Analysis comes first: the peak memory of a child process is never less than this one's when it starts the child.
PARTS = {"analysis": speed_analysis, "simulator": speed_simulator, "otf2": speed_otf2}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; all by default")
    parser.add_argument("--events", type=float, default=10e6, help="of the large trace")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part is named {', '.join(sorted(unknown))}")
    print("| Work | tracetruth | Beside it | Result | Target | Met |\n|---|---|---|---|---|---|")
    for name in (name for name in PARTS if name in (options.parts or PARTS)):
        with tempfile.TemporaryDirectory() as scratch:
            for *cells, is_met in PARTS[name].rows(Path(scratch), options.events):
                print(f"| {' | '.join(cells)} | {'yes' if is_met else '**no**'} |", flush=True)


if __name__ == "__main__":
    main()
