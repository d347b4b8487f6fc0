"""Our diagnosis beside the baselines and peers, on the suites `standard`, `hard` and `real`.

python benchmarks/suites.py OUT [SUITE ...]

An interrupted run resumes. A peer that is not installed is left out, with a note. `scalasca` as a suite means the
recordings in ../shared that have a scout.cubex.
"""

import sys
from pathlib import Path

import tracetruth
from tracetruth.harness.detectors.detector import DETECTORS
from tracetruth.scenarios.suite import Recorded, Suite

FIRST_SEED = 10_000
RECORDED = Path(__file__).resolve().parents[2] / "shared" / "data" / "recorded" / "scorep"
OTHERS = ["silent", "everything", "max-minus-mean", "perfexplorer", "ruptures", "extrap"]


def installed(names):
    for name in names:
        if missing := DETECTORS[name].missing():
            print(f"{name} is left out: {missing}", file=sys.stderr)
        else:
            yield name


def measure(name, out):
    suite, detectors = name, ["tracetruth", *installed(OTHERS)]
    if name == "scalasca":
        reports = sorted(RECORDED.glob("*/scout.cubex"))
        suite = Suite(
            "recordings with a scout.cubex", tuple(Recorded(path.parent.name, path.parent) for path in reports)
        )
        detectors = ["tracetruth", "scalasca", "max-minus-mean"]
    if not (out / "summary.json").exists():
        tracetruth.bench(suite, detectors=detectors, out=out, first_seed=FIRST_SEED)
    print((out / "summary.md").read_text(encoding="utf-8"), flush=True)


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for name in sys.argv[2:] or ["standard", "hard", "real", "scalasca"]:
        measure(name, Path(sys.argv[1], name))
