"""The diagnosis of real MPI recordings: against measured twins, and with causes injected by replay.

python benchmarks/analysis_real.py [FOLDER_OF_SCOREP_RUNS]
"""

import sys
from collections import defaultdict
from pathlib import Path

import numpy as np

from tracetruth.analyzers.analysis import analyze
from tracetruth.formats.findings import read_truth
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.scoring import Level, score
from tracetruth.scenarios.scenario import Scenario

DEFAULT_RUNS = Path(__file__).resolve().parents[2] / "shared" / "data" / "recorded" / "scorep"
FIRST_SEED = 10_000
IMBALANCE = {
    "kind": "imbalance",
    "region": {"pick": "any"},
    "ranks": {"pick": {"choose": [1, 1, 2, 0.5]}},
    "factor": {"log_between": [1.1, 1.8]},
}
DELAY = {
    "kind": "delay",
    "region": {"pick": "any"},
    "ranks": {"pick": 1},
    "iterations": {"start": {"between": [0.0, 1.0]}, "length": 1},
    "seconds": {"of_runtime": {"log_between": [0.02, 0.1]}},
}


def planted_causes(runs):
    scores, errors = [], defaultdict(list)
    for run in runs:
        truth, findings = read_truth(run), analyze(run)
        scores.append(score(findings, truth))
        for outcome in (outcome for outcome in scores[-1].causes if outcome.cause.impact_s is not None):
            cause, found_s = outcome.cause, 0.0 if outcome.finding is None else findings[outcome.finding].impact_s
            errors[cause.kind].append(abs(found_s / cause.impact_s - 1))
            of_loop = (found_s - cause.impact_s) / truth.model_extra["loop_s"]
            print(f"{run.name} {cause.kind:<12} {found_s:.3f} s, measured {cause.impact_s:.3f} s, {of_loop:+.2%}")
    for kind, each in {**errors, "all": np.concatenate(list(errors.values()))}.items():
        print(f"{kind:12} {len(each):3} causes, impact error: median {np.median(each):.1%}, worst {max(each):.1%}")
    alarms = [each.false_alarm for each in scores if each.control]
    print(f"Every cause located and nothing else claimed: {sum(each.correct for each in scores)} of {len(runs)} runs")
    print(f"Alarms on {sum(alarms)} of {len(alarms)} controls")


def injected_causes(controls):
    """The controls have no causes of their own, so false positives are counted too."""
    plans = [(run, causes) for run in controls for causes in ([IMBALANCE], [DELAY], [IMBALANCE, IMBALANCE, DELAY])]
    required = located = quantified = wrong = 0
    for seed, (run, causes) in enumerate(plans * 2, FIRST_SEED):
        case = simulate(Scenario({"seed": seed, "program": {"trace": str(run)}, "cause": causes}))
        result = score(analyze(case.data), case.truth.model_copy(update={"complete": True}))
        required += len(result.required)
        located += result.counts().found
        quantified += result.counts(Level.QUANTIFIED).found
        wrong += len(result.false_positives)
    print(f"{2 * len(plans)} replays of {len(controls)} controls, with {required} causes that must be found:")
    print(f"  {located} located, {quantified} quantified, {wrong} false positives")


def main():
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else DEFAULT_RUNS
    runs = [run for run in sorted(folder.iterdir()) if not run.name.startswith("omp")]
    planted_causes(runs)
    injected_causes([run for run in runs if run.name.startswith("mpi") and not read_truth(run).causes])


if __name__ == "__main__":
    main()
