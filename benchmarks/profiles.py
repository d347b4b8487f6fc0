"""The figures for profiles and rules: the paper's studies, real profiles, and fresh cases beside the paper's rules.

python benchmarks/profiles.py [SEEDS]

SEEDS is the number of cases of each of the suite's ten scenarios, by default 20.
"""

import json
import sys
import tempfile
import warnings
from collections import Counter
from pathlib import Path

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.rules.chaining import apply_rules
from tracetruth.analyzers.rules.power import estimate_power
from tracetruth.formats.profiles.trials import read_trials
from tracetruth.ground_truth.case import simulate
from tracetruth.harness.benchmark import bench
from tracetruth.operations import speedup
from tracetruth.support.errors import TracetruthWarning

FIRST_SEED = 10_000
SHARED = Path(__file__).resolve().parents[2] / "shared" / "data"


def fired(profile):
    return dict(Counter(each.rule for each in apply_rules(profile).conclusions if each.message))


def studies():
    for name in ("alignment-static", "alignment-dynamic"):
        runs = [simulate(name, seed=FIRST_SEED, settings={"program.threads": count}).data for count in (1, 16)]
        print(f"{name}: efficiency {speedup(runs)['efficiency'][16]:.1%} on 16 threads, rules {fired(runs[1])}")
    for name in ("numa-serial-touch", "numa-parallel-touch", "numa-tuned"):
        case = simulate(name, seed=FIRST_SEED)
        found, true = (
            [(each.kind, round(each.impact_s, 4)) for each in causes]
            for causes in (analyze(case.data), case.truth.causes)
        )
        print(f"{name}: rules {fired(case.data)}, findings {found}, truth {true}")
    for name in ("power-o0", "power-o3"):
        print(f"{name}: {estimate_power(simulate(name).data).loc['kernel'].round(3).to_dict()}")


def real_profiles():
    trials = read_trials(SHARED / "public/tau/packed/LoadImbalance")
    print("LoadImbalance, regions by ranks:", {len(t.locations): fired(t).get("load imbalance", 0) for t in trials})
    outcomes = Counter()
    for path in sorted(SHARED.glob("recorded/scorep/*/*.cubex")):
        causes = json.loads(path.with_name("truth.json").read_text())["causes"]
        found = {finding.region: finding.kind for finding in analyze(path)}
        outcomes.update(f"{cause['kind']} found as {found.pop(cause['region'], None)}" for cause in causes)
        outcomes.update({"controls": not causes, "findings in a region without a cause": len(found)})
    print(*(f"{count:3} {outcome}" for outcome, count in sorted(outcomes.items())), sep="\n")


def fresh_cases(seeds):
    with tempfile.TemporaryDirectory() as folder:
        detectors = ["tracetruth", "perfexplorer", "max-minus-mean"]
        bench("profiles", detectors=detectors, out=folder, seeds=seeds, first_seed=FIRST_SEED, workers=1)
        print(Path(folder, "summary.md").read_text(encoding="utf-8"))


if __name__ == "__main__":
    warnings.simplefilter("ignore", TracetruthWarning)
    studies()
    if SHARED.is_dir():
        real_profiles()
    fresh_cases(int(sys.argv[1]) if len(sys.argv) > 1 else 20)
