"""Replays of our Score-P recordings, against the runs that were really made again.

python benchmarks/replay_accuracy.py
"""

import json

import numpy as np

import tracetruth
from tracetruth.scenarios.scenario import shipped_recordings

RECORDINGS = shipped_recordings()
TRUTHS = {name: json.loads((folder / "truth.json").read_text()) for name, folder in RECORDINGS.items()}


def unchanged_error(name, machine=None):
    result = tracetruth.replay(name, machine=machine)
    return result.runtime_s / result.recorded_runtime_s - 1


def injection_error(name):
    """The run's cause, injected into its twin at the strength that the run shows; as a share of the loop."""
    (cause,) = TRUTHS[name]["causes"]
    phases = tracetruth.phase_profile(tracetruth.read(RECORDINGS[name]))
    work_s = phases.values["time"][phases.regions.index(cause["region"])]
    own_s, table = work_s[cause["ranks"]], {key: cause[key] for key in ("kind", "region", "ranks", "iterations")}
    if cause["kind"] == "imbalance":
        table["factor"] = own_s.mean() / np.delete(work_s, cause["ranks"], axis=0).mean()
    else:
        table["seconds"] = own_s[0, cause["iterations"][0]] - np.median(own_s)
    (injected,) = tracetruth.replay(f"{name}-twin", inject=[table]).truth.causes
    return (injected.impact_s - cause["impact_s"]) / TRUTHS[name]["loop_s"]


def removal_error(name):
    result = tracetruth.replay(name, remove=tracetruth.analyze(RECORDINGS[name]))
    return (TRUTHS[name]["loop_s"] - result.saved_s) / TRUTHS[f"{name}-twin"]["loop_s"] - 1


if __name__ == "__main__":
    mpi = [name for name, truth in TRUTHS.items() if "ranks" in truth]
    twinned = [name for name in mpi if f"{name}-twin" in TRUTHS and TRUTHS[name]["work"] == "sleep"]
    checks = {
        "Unchanged, against the recorded runtime": [*map(unchanged_error, mpi)],
        "On the machine fitted from the trace, against the same": [
            unchanged_error(name, tracetruth.fit_machine(RECORDINGS[name])) for name in mpi
        ],
        "A run's cause injected into its twin, against the measured impact, as a share of the loop": [
            *map(injection_error, ("mpi01", "mpi03", "mpi11", "mpi17", "mpi19"))
        ],
        "The diagnosed cause removed, against the twin's loop": [*map(removal_error, twinned)],
    }
    print("| Replay | Runs | Median error | Worst |\n|---|---|---|---|")
    for check, errors in checks.items():
        print(f"| {check} | {len(errors)} | {np.median(np.abs(errors)):.2%} | {np.abs(errors).max():.2%} |")
