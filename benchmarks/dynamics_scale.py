"""Time and memory of the dynamics analysis on 1,024 ranks by 10 regions, for 100 and for 1,000 iterations.

    python benchmarks/dynamics_scale.py [--ranks 1024]

Each size runs in a process of its own, on a phase profile in memory with correlated, heavy-tailed noise and four
planted causes. Times are CPU seconds of the analysis alone; memory is the peak of the whole process.
"""

import argparse
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.dynamics.hypotheses import describe_dynamics, dynamics_document
from tracetruth.analyzers.dynamics.online import watch_dynamics
from tracetruth.data.definitions import Location
from tracetruth.data.phase_profile import PhaseProfile

REGIONS = 10
WINDOW = 32


def planted(ranks, iterations):
    random = np.random.default_rng(10_000)
    time_s = random.standard_t(5, (REGIONS, ranks, iterations))
    for at in range(1, iterations):
        time_s[:, :, at] = 0.5 * time_s[:, :, at - 1] + 0.87 * time_s[:, :, at]
    time_s = 0.01 * np.exp(0.015 * time_s)
    progress = np.linspace(0, 1, iterations)
    time_s[0] *= 1 + 2 * np.clip(progress - 0.3, 0, None)
    time_s[1, : ranks // 8] *= 1 + 1.5 * (progress >= 0.5)
    burst = time_s[2, -4:, iterations // 5 : 2 * iterations // 5]
    burst *= random.uniform(1, 6, burst.shape)
    time_s[3, ranks // 2, 5::10] += 0.08
    regions = tuple(f"region{number}" for number in range(REGIONS))
    return PhaseProfile(regions, tuple(map(Location, range(ranks))), {"time": time_s}, {"time": "s"})


def online(profile):
    count = len(profile.iterations)
    spans = [range(first, min(first + WINDOW, count)) for first in range(0, count, WINDOW)]
    batches = (replace(profile, values={"time": profile.values["time"][:, :, at]}, numbers=tuple(at)) for at in spans)
    return [report.finding for report in watch_dynamics(batches) if not report.is_update]


def measure(task, ranks, iterations):
    analyze(planted(8, 32))
    profile = planted(ranks, iterations)
    start = time.process_time()
    if task == "dynamics":
        entries = dynamics_document(describe_dynamics(profile))["properties"]
        found = [each["shape"] for entry in entries if entry["metric"] == "time" for each in entry["behaviours"]]
    else:
        found = [finding.evidence.get("shape") for finding in (analyze if task == "analyze" else online)(profile)]
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9, found


def main(ranks):
    for task in ("analyze", "dynamics", "online"):
        seconds = []
        for iterations in (100, 1000):
            with ProcessPoolExecutor(1) as pool:
                taken_s, gigabytes, found = pool.submit(measure, task, ranks, iterations).result()
            seconds.append(taken_s)
            print(f"{task:9}{iterations:6} iterations {taken_s:7.2f} s {gigabytes:5.2f} GB   {', '.join(found)}")
        print(f"{task:9}{seconds[1] / seconds[0]:6.1f} times the time for ten times the iterations", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ranks", type=int, default=1024)
    main(parser.parse_args().ranks)
