"""`compare` on recordings of real applications: python benchmarks/compare_applications.py FOLDER [PATTERN...]

FOLDER holds runs, each with a `truth.json`, such as those of `record --seeds`. Each run is compared with up to three
other healthy runs of its program. A run whose only cause is a neighbour on its core should blame no code either.
The peer is the detector `largest-rise`. PATTERNs, such as `comd-*`, choose runs by their names.
"""

import json
import sys
import warnings
from collections import Counter, defaultdict
from pathlib import Path

import tracetruth
from tracetruth.data.finding_wording import headline
from tracetruth.harness.detectors.shipped.largest_rise import largest_rise
from tracetruth.model.time_profile import time_profile

GATE = 0.05


def outcomes(findings, truth):
    if not truth["causes"]:
        return {"healthy": True, "healthy blamed": bool(findings)}
    cause = truth["causes"][0]
    if cause.get("region") is None:
        return {"neighbour": True, "neighbour blamed": bool(findings)}
    named = bool(findings) and findings[0].region == cause["region"]
    every_rank = list(range(truth["ranks"]))
    ranks = named and list(findings[0].ranks or every_rank) == (cause["ranks"] or every_rank)
    return {"planted": True, "named": named, "ranks": ranks, "kind": named and findings[0].kind == cause["kind"]}


def describe(run, comparison, truth):
    found = [f"{headline(each)[-60:]} {each.impact_s:.2f} s" for each in comparison.findings]
    planted = [(each["kind"], each["iterations"], round(each["planted_s"], 2)) for each in truth["causes"]]
    print(f"{run.name}: {comparison.slowdown:+.1%} of {comparison.before_s:.2f} s, {found}; planted {planted}")


def main(folder, patterns):
    warnings.simplefilter("ignore")
    programs, counts = defaultdict(dict), defaultdict(Counter)
    for path in sorted(folder.rglob("truth.json")):
        truth = json.loads(path.read_text())
        if "natural" not in truth and (not patterns or any(map(path.parent.match, patterns))):
            programs[truth["healthy_twin"]][path.parent] = truth
    for truths in programs.values():
        traces = {run: tracetruth.read(run) for run in truths}
        profiles = {run: time_profile(trace) for run, trace in traces.items()}
        for run, truth in truths.items():
            healthy = [other for other in truths if other != run and not truths[other]["causes"]][:3]
            if not healthy:
                continue
            pair = tracetruth.Pair(tuple(profiles[other] for other in healthy), (profiles[run],))
            comparisons = {
                "traces": tracetruth.compare([traces[other] for other in healthy], traces[run]),
                "profiles": tracetruth.compare(pair.before, pair.after),
                "one run a side": tracetruth.compare(traces[healthy[0]], traces[run]),
            }
            describe(run, comparisons["traces"], truth)
            counts["peer"].update(outcomes(largest_rise(pair), truth))
            for name, comparison in comparisons.items():
                results = outcomes(comparison.findings, truth)
                counts[name].update(results | {f"{next(iter(results))} failed": comparison.fails(GATE)})
    for name, own in counts.items():
        print(f"{name}: { {key: int(count) for key, count in sorted(own.items())} }")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
