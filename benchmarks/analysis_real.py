"""The diagnosis of real MPI recordings: beside Scalasca, against measured twins, and with causes injected by replay.

python benchmarks/analysis_real.py [FOLDER_OF_SCOREP_RUNS]
"""

import json
import sys
from pathlib import Path

from tracetruth.analyzers.diagnosis import analyze
from tracetruth.analyzers.profiling import profile
from tracetruth.formats.findings import read_truth
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.scoring import Level, score
from tracetruth.scenarios.scenario import Scenario

DEFAULT_RUNS = Path(__file__).resolve().parents[2] / "shared" / "data" / "recorded" / "scorep"
FIRST_SEED = 10_000
SCALASCA_NAMES = {
    "late_sender": "mpi_latesender",
    "late_receiver": "mpi_latereceiver",
    "wait_at_barrier": "mpi_barrier_wait",
    "wait_at_nxn": "mpi_wait_nxn",
    "late_broadcast": "mpi_latebroadcast",
}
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


def wait_states(runs):
    differences_s = []
    for run in (run for run in runs if (run / "scalasca.json").exists()):
        ours, theirs = profile(run), json.loads((run / "scalasca.json").read_text())
        totals = ((ours.values[metric].sum(), theirs.get(name, {})) for metric, name in SCALASCA_NAMES.items())
        differences_s.append(max(abs(total - sum(map(sum, table.values()))) for total, table in totals))
    print(f"Largest difference from Scalasca in {len(differences_s)} runs: {max(differences_s) * 1e3:.3f} ms")


def planted_causes(runs):
    correct = 0
    for run in runs:
        truth, findings = read_truth(run), analyze(run)
        result = score(findings, truth)
        correct += result.correct
        for outcome in result.causes:
            cause = outcome.cause
            if cause.impact_s is not None and outcome.finding is not None:
                found_s = findings[outcome.finding].impact_s
                error = (found_s - cause.impact_s) / truth.model_extra["loop_s"]
                print(f"{run.name} {cause.kind:<12} {found_s:.3f} s, measured {cause.impact_s:.3f} s, {error:+.2%}")
    print(f"Every cause located and nothing else claimed: {correct} of {len(runs)} runs")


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
    wait_states(runs)
    planted_causes(runs)
    injected_causes([run for run in runs if run.name.startswith("mpi") and not read_truth(run).causes])


if __name__ == "__main__":
    main()
