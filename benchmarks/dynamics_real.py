"""The diagnosis of the real `mpiNN` recordings: F1, false alarms, and the error of `impact_s` against the measured one.

python benchmarks/dynamics_real.py
"""

from pathlib import Path

import numpy as np

from tracetruth.analyzers.diagnosis import analyze
from tracetruth.formats.findings import read_truth
from tracetruth.ground_truth.scoring import score

RECORDINGS = Path(__file__).resolve().parents[1] / "scenarios" / "recordings"


def main():
    scores, errors = [], {}
    for folder in sorted(RECORDINGS.glob("mpi[0-9][0-9]*")):
        truth, findings = read_truth(folder), analyze(folder)
        scores.append(score(findings, truth))
        estimates = {(finding.kind, finding.region): finding.impact_s for finding in findings}
        for cause in truth.causes:
            error = abs(estimates.get((cause.kind, cause.region), 0.0) / cause.impact_s - 1)
            errors.setdefault(cause.kind, []).append(error)
    hits = sum(len(each.required) - len(each.misses) for each in scores)
    wrong = sum(len(each.misses) + len(each.false_positives) for each in scores)
    alarms = [each.false_alarm for each in scores if each.control]
    print(
        f"{len(scores)} runs: F1 {2 * hits / (2 * hits + wrong):.2f}, alarms on {sum(alarms)} of {len(alarms)} controls"
    )
    for kind, each in {**errors, "all": np.concatenate(list(errors.values()))}.items():
        print(f"{kind:12} {len(each):3} causes, impact error: median {np.median(each):.1%}, worst {max(each):.1%}")


if __name__ == "__main__":
    main()
