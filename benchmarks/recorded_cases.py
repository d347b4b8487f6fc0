"""Record fresh cases of real programs with `record`, and score the diagnosis on them with `bench`.

python benchmarks/recorded_cases.py named FOLDER [PROGRAM...]   one cause of each kind, to compare the costs
python benchmarks/recorded_cases.py drawn FOLDER [PROGRAM...]   100 cases with drawn causes, a quarter of them controls
python benchmarks/recorded_cases.py score FOLDER...             `bench`, and then the planted causes one by one

Record on an idle machine with two cores or more. `real_programs.py` says what must be installed.
"""

import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import pandas as pd
import real_programs

from tracetruth import load_results, record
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
DRAWN = {"copper": (11000, 36), "silicon": (12000, 36), "water": (13000, 16), "chain": (14000, 12)}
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
    """The last table also counts the causes that `bench` does not require, since their twins were too noisy."""
    with tempfile.TemporaryDirectory() as out:
        subprocess.run([sys.executable, "-m", "tracetruth", "bench", folder, "--out", out], check=True)
        cases = load_results(out).graded("tracetruth")
    table = pd.DataFrame(
        {
            "case": each.case.id,
            "kind": outcome.cause.kind,
            "impact_s": outcome.cause.impact_s,
            "spread_s": outcome.cause.impact_spread_s,
            "above_noise": outcome.cause.above_noise,
            "found_s": each.score.findings[outcome.finding].impact_s if outcome.level >= Level.LOCATED else None,
        }
        for each in cases
        for outcome in each.score.causes
    )
    table["error"] = (table.found_s / table.impact_s - 1).where(table.above_noise)
    print("", table.round(3).to_string(index=False), sep="\n")
    table = table.assign(planted=1, located=table.found_s.notna(), within_20=table.error.abs() <= 0.2)
    table["of_those_located"] = table.located & table.above_noise
    totals = table.groupby("kind")[["planted", "located", "above_noise", "of_those_located", "within_20"]].sum()
    totals.loc["all"] = totals.sum()
    controls = [each for each in cases if not each.case.truth.causes]
    alarmed = sum(bool(each.attempt.findings) for each in controls)
    print("", totals.to_string(), f"{alarmed} of {len(controls)} controls have any finding.\n", sep="\n", flush=True)


def main(task, first, *others):
    if task == "score":
        for folder in (first, *others):
            score(folder)
        return
    folder = Path(first).resolve()
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for program in others or (NAMED if task == "named" else DRAWN):
            (record_named if task == "named" else record_drawn)(folder, program)


if __name__ == "__main__":
    if len(sys.argv) < 3 or sys.argv[1] not in ("named", "drawn", "score"):
        sys.exit(__doc__)
    main(*sys.argv[1:])
