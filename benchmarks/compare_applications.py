"""`compare` on recordings of real applications: python benchmarks/compare_applications.py FOLDER [APPLICATION...]

Each run with a planted cause is compared with the healthy repetitions, and each healthy run with the other two.
The peer is the largest rise of a region's time on one location, which blames code if it passes 5% of the run.
"""

import json
import sys
import warnings
from collections import Counter
from pathlib import Path

import numpy as np

import tracetruth
from tracetruth.data.finding_wording import headline
from tracetruth.model.time_profile import time_profile

GATE = 0.05


def largest_rise(comparison):
    rises = {each.region: np.median(each.after_s) - np.median(each.before_s) for each in comparison.regions}
    region = max(rises, key=rises.get)
    return region if rises[region] > GATE * comparison.before_s else None


def score(counts, name, comparison, truth):
    first = comparison.findings[0] if comparison.findings else None
    if not truth["causes"]:
        results = {"healthy": True, "blamed": first is not None, "failed": comparison.slowdown > GATE}
        results["peer blamed"] = largest_rise(comparison) is not None
    else:
        cause = truth["causes"][0]
        named = first is not None and first.region == cause["region"]
        results = {"planted": True, "named": named, "peer named": largest_rise(comparison) == cause["region"]}
        results["ranks"] = named and list(first.ranks or range(truth["ranks"])) == cause["ranks"]
        results["kind"] = named and first.kind == cause["kind"]
        results["caught"] = comparison.slowdown > GATE
    counts.update(key for key, holds in results.items() if holds)
    if name:
        found = [f"{headline(each)[:70]} {each.impact_s:.2f} s" for each in comparison.findings]
        planted = [(each["kind"], each["iterations"], each["planted_s"]) for each in truth["causes"]]
        print(f"{name}: {comparison.slowdown:+.1%}, {len(comparison.improvements)} faster, {found}; planted {planted}")


def main(folder, applications):
    warnings.simplefilter("ignore")
    truths = {path.parent: json.loads(path.read_text()) for path in sorted(folder.glob("*/truth.json"))}
    truths = {run: truth for run, truth in truths.items() if "natural" not in truth}
    counts = {"traces": Counter(), "profiles": Counter(), "one run a side": Counter()}
    for twin in dict.fromkeys(truth["healthy_twin"] for truth in truths.values()):
        if applications and twin.rpartition("-")[0] not in applications:
            continue
        traces = {run: tracetruth.read(run) for run, truth in truths.items() if truth["healthy_twin"] == twin}
        profiles = {run: time_profile(trace) for run, trace in traces.items()}
        for run in traces:
            healthy = [other for other in traces if other != run and not truths[other]["causes"]]
            if healthy:
                for sort, runs, used in (
                    ("traces", traces, 3),
                    ("profiles", profiles, 3),
                    ("one run a side", traces, 1),
                ):
                    comparison = tracetruth.compare([runs[other] for other in healthy[:used]], runs[run])
                    score(counts[sort], run.name if sort == "traces" else "", comparison, truths[run])
    for sort, own in counts.items():
        print(f"{sort}: {dict(sorted(own.items()))}")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
