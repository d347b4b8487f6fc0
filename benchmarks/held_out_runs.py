"""Record fresh cases of real programs with `tracetruth record`, and score the diagnosis on them.

python benchmarks/held_out_runs.py named FOLDER [PROGRAM...]    one cause of each kind, to compare the costs
python benchmarks/held_out_runs.py drawn FOLDER [PROGRAM...]    100 cases with drawn causes, a quarter of them controls
python benchmarks/held_out_runs.py score FOLDER                 each case of a folder; `tracetruth bench` takes it too

Record on an idle machine with two cores or more. `real_programs.py` says what must be installed.
"""

import sys
import tempfile
from collections import defaultdict
from contextlib import chdir
from pathlib import Path
from statistics import median

import real_programs

import tracetruth
from tracetruth.formats.findings import read_truth
from tracetruth.ground_truth.recording import record
from tracetruth.ground_truth.scoring.matching import healthy_repetitions
from tracetruth.ground_truth.scoring.outcome import Level

FORCES = {"region": "reverse_comm", "ranks": [1]}
"""LAMMPS computes its forces just before it calls MPI from there."""
KERNEL = {"region": "dispatchNonbondedKernel", "ranks": [0]}
NAMED = {
    "melt": {
        "stall": FORCES | {"kind": "delay", "iterations": [120, 120], "seconds": 0.06},
        "imbalance": FORCES | {"kind": "imbalance", "factor": 1.8},
        "rise": FORCES | {"kind": "degradation", "iterations": [100, 299], "factor": 3.0},
        "burst": FORCES | {"kind": "variability", "iterations": [100, 179], "factor": 4.0},
        "neighbour": {"kind": "contention", "resource": "cpu", "ranks": [1], "iterations": [100, 199]},
    },
    "water": {
        "stall": KERNEL | {"kind": "delay", "iterations": [70, 70], "seconds": 0.06},
        "imbalance": KERNEL | {"kind": "imbalance", "factor": 2.0},
    },
    "chain": {
        "late-task": {"kind": "delay", "region": "main._omp_fn.1 (task)", "iterations": [25, 25], "seconds": 0.05},
        "long-chain": {"kind": "critical_path_imbalance", "region": "main._omp_fn.1 (task)", "factor": 2.0},
    },
}
DRAWN = {"copper": (1000, 36), "silicon": (2000, 36), "water": (3000, 16), "chain": (4000, 12)}
"""Each program's first seed, and its number of cases."""


def record_named(folder, program):
    command = getattr(real_programs, program)()
    for name, cause in NAMED[program].items():
        record(command, folder / f"{program}-{name}", inject=[cause], pairs=5)
    for repetition in (1, 2, 3):
        record(command, folder / f"{program}-healthy-{repetition}")


def record_drawn(folder, program):
    first_seed, cases = DRAWN[program]
    record(getattr(real_programs, program)(), folder / program, seeds=cases, seed=first_seed)


def score(folder):
    """Unlike `bench`, this counts every planted cause, also one whose twins were too noisy to require it."""
    truths = {path.parent: read_truth(path) for path in sorted(folder.rglob("truth.json"))}
    findings = {case: tracetruth.analyze(tracetruth.read(case / "data")) for case in truths}
    healthy = healthy_repetitions(truths)
    by_kind, false_alarms = defaultdict(list), []
    for case, truth in truths.items():
        result = tracetruth.score(findings[case], truth, healthy=[findings[other] for other in healthy[case]])
        if not truth.causes:
            false_alarms.append((bool(findings[case]), result.false_alarm))
            print(f"{case.relative_to(folder)}: control, {len(findings[case])} findings")
        for outcome in result.causes:
            cause, is_located = outcome.cause, outcome.level >= Level.LOCATED
            found_s = result.findings[outcome.finding].impact_s if is_located else None
            error = None if found_s is None or not cause.above_noise else found_s / cause.impact_s - 1
            for row in (cause.kind, "all"):
                by_kind[row].append((is_located, cause.above_noise, error))
            cost = f"{cause.impact_s:.3f} +- {cause.impact_spread_s:.3f} s{'' if cause.above_noise else ' (noise)'}"
            answer = f"{found_s:.3f} s" if found_s is not None else outcome.shortfall
            off = "" if error is None else f" ({error:+.0%})"
            print(f"{case.relative_to(folder)}: {cause.kind}, {cost}; {outcome.level} {answer}{off}")
    print("\n| Kind | Planted | Located | Above noise | Of those, located | Cost within 20% | Median error |")
    print("|---" * 7 + "|")
    for kind in sorted(by_kind, key=lambda name: (name == "all", name)):
        rows = by_kind[kind]
        located, clear, errors = zip(*rows, strict=True)
        errors = [abs(error) for error in errors if error is not None]
        counts = len(rows), sum(located), sum(clear), sum(a and b for a, b, _ in rows), sum(e <= 0.2 for e in errors)
        print("|", kind, "|", " | ".join(map(str, counts)), f"| {median(errors):.0%} |" if errors else "| |")
    if false_alarms:
        any_finding, unshared = map(sum, zip(*false_alarms, strict=True))
        print(f"\nOf {len(false_alarms)} controls, {any_finding} have a finding, and {unshared} a false alarm.")


def main(task, folder, *programs):
    folder = Path(folder).resolve()
    if task == "score":
        return score(folder)
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for program in programs or (NAMED if task == "named" else DRAWN):
            (record_named if task == "named" else record_drawn)(folder, program)
    return None


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("named", "drawn", "score"):
        sys.exit(__doc__)
    main(*sys.argv[1:])
