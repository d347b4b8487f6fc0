"""Change points on the Turing Change Point Dataset, beside ruptures' PELT and beside reporting nothing.

    python benchmarks/dynamics_change_points.py [FOLDER]

F1 is the data set's own: a margin of 5, precision against the union of the five annotators and recall averaged over
them, with position 0 counted as a change. Each method has one setting for all series.
"""

import json
import sys
from pathlib import Path

import numpy as np
import ruptures

from tracetruth.analyzers.signals.change_points import change_points

MARGIN = 5
FOLDER = Path(__file__).resolve().parents[2] / "shared/data/public/series/tcpd"
PENALTIES = (1, 2, 3, 4, 6, 8, 12)


def hits(true, found):
    """How many true points have a found one of their own within the margin."""
    left, count = set(found), 0
    for point in sorted(true):
        near = [other for other in left if abs(other - point) <= MARGIN]
        if near:
            left.remove(min(near, key=lambda other: (abs(other - point), other)))
            count += 1
    return count


def f1(annotations, found):
    found, marked = {0, *found}, [{0, *points} for points in annotations.values()]
    precision = hits(set().union(*marked), found) / len(found)
    recall = np.mean([hits(points, found) / len(points) for points in marked])
    return 2 * precision * recall / (precision + recall)


def load(path):
    values = np.array(json.loads(path.read_text())["series"][0]["raw"], dtype=float)
    known = np.flatnonzero(np.isfinite(values))
    return np.interp(np.arange(len(values)), known, values[known])


def pelt(values, factor):
    standard = (values - values.mean()) / values.std()
    search = ruptures.KernelCPD(kernel="linear", min_size=2).fit(standard)
    return search.predict(pen=factor * np.log(len(values)))[:-1]


def main(folder):
    annotations = json.loads((folder / "annotations.json").read_text())
    series = {path.stem: load(path) for path in sorted(folder.glob("*/*.json"))}
    methods = {"tracetruth": change_points, "nothing": lambda values: []}
    methods |= {f"PELT, {k} log n": lambda values, k=k: pelt(values, k) for k in PENALTIES}
    scores = {
        method: np.array([f1(annotations[name], find(values)) for name, values in series.items()])
        for method, find in methods.items()
    }
    for method, each in scores.items():
        print(f"{method:16} mean F1 {each.mean():.3f}")
    best = max((method for method in scores if method.startswith("PELT")), key=lambda method: scores[method].mean())
    lead = scores["tracetruth"] - scores[best]
    means = np.random.default_rng(0).choice(lead, (10_000, len(lead))).mean(axis=1)
    low, high = np.quantile(means, [0.025, 0.975])
    print(f"\nAgainst the best, {best}: {lead.mean():+.3f} (95% interval {low:+.3f} to {high:+.3f})")
    print(f"better on {(lead > 0).sum()} series, worse on {(lead < 0).sum()}, of {len(lead)}\n")
    for name, ours, theirs in zip(series, scores["tracetruth"], scores[best], strict=True):
        print(f"{name:20} {ours:.2f} {theirs:.2f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else FOLDER)
