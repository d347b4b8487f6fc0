"""The dynamics analyzer beside ruptures' PELT, on the same per-iteration series of the `dynamics` suite.

    python benchmarks/dynamics_ruptures.py [--seeds 20] [--tuning-seeds 8]

PELT is tuned for F1 on seeds from 1 and measured on seeds from 10000, as the analyzer was. Its change points become
a finding thus: a segment that is higher than the lowest one before it is excess, and the ranks with excess in one
region are one finding. It cannot name a kind, so it is given the true one. It runs plain, and also with what keeps
the analyzer quiet: a least rise, and a least cost in wall time. Imbalances are left out for both.
"""

import argparse
import itertools
import time

import numpy as np
import ruptures

from tracetruth.analyzers.analysis import Thresholds, analyze
from tracetruth.analyzers.diagnosis.parts import Part
from tracetruth.analyzers.diagnosis.table import Suspect
from tracetruth.analyzers.signals.noise import spread
from tracetruth.data.finding import Finding
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.scoring import score
from tracetruth.harness.results.statistics import total
from tracetruth.model.pricing import saving_s
from tracetruth.model.run import Run
from tracetruth.scenarios.suite import load_suite

PENALTIES = (2, 4, 8, 16, 32, 64, 128, 256)
"""Times log n, in variances of the series' own noise."""
LEAST_RISES = (0.0, 0.05, 0.1, 0.15, 0.2, 0.3)


def cases(first_seed, seeds):
    for entry, seed in itertools.product(load_suite("dynamics").entries, range(first_seed, first_seed + seeds)):
        if entry.name not in ("any-hot-spot", "any-imbalance-and-degradation"):
            case = simulate(entry.scenario, seed=seed)
            if case.truth.complete:
                yield case


def levels(series, penalty):
    """Each iteration's segment mean."""
    logs = np.log(series)
    noise = max(spread(np.diff(logs)) / np.sqrt(2), 1e-3)
    ends = ruptures.KernelCPD(kernel="linear", min_size=1).fit(logs / noise).predict(pen=penalty * np.log(len(logs)))
    return np.concatenate([np.full(len(part), part.mean()) for part in np.split(series, ends[:-1])])


def suspect(code, region, level_s, least_rise, kind):
    usual_s = np.minimum.accumulate(level_s, axis=1)
    excess_s = np.where(level_s > usual_s * (1 + least_rise), level_s - usual_s, 0)
    totals_s = excess_s.sum(axis=1)
    if not totals_s.any():
        return None
    ranks = np.flatnonzero(totals_s > totals_s.max() / 3)
    raised = np.flatnonzero((excess_s[ranks] > 0).mean(axis=0) >= min(0.5, (excess_s[ranks] > 0).mean(axis=0).max()))
    finding = Finding(kind=kind, region=region, ranks=ranks.tolist(), iterations=(int(raised[0]), int(raised[-1])))
    return Suspect(finding, code, np.arange(len(excess_s)), excess_s)


def pelt_findings(case, settings):
    """The findings under each (penalty, least rise, whether they are weighed)."""
    run, kinds = Run(case.data), {cause.region: cause.kind for cause in case.truth.causes}
    part, cost_ns = Part(run, run.iterations), run.dependences.cost_ns
    table = part.table(cost_ns, Thresholds())
    findings = {setting: [] for setting in settings}
    for (code, region), penalty in itertools.product(enumerate(table.names), {setting[0] for setting in settings}):
        level_s = np.array([levels(row, penalty) if row.all() else row * 0 for row in table.work_s[code]])
        for setting in (setting for setting in settings if setting[0] == penalty):
            found = suspect(code, region, level_s, setting[1], kinds.get(region, "degradation"))
            least_s = Thresholds.least_impact * run.iterations.span_s
            if found and (not setting[2] or saving_s(run, part.change_for(found, table, cost_ns)) >= least_s):
                findings[setting].append(found.finding)
    return findings


def f1(scores):
    return total([each.counts() for each in scores]).f1


def tuned(seeds):
    settings = [*itertools.product(PENALTIES, [0.0], [False]), *itertools.product(PENALTIES, LEAST_RISES, [True])]
    scores = {setting: [] for setting in settings}
    for case in cases(1, seeds):
        for setting, findings in pelt_findings(case, settings).items():
            scores[setting].append(score(findings, case.truth))
    best = [
        max((each for each in settings if each[2] == weighed), key=lambda each: f1(scores[each])) for weighed in (0, 1)
    ]
    return dict(zip(("PELT", "PELT with filters"), best, strict=True))


def main(seeds, tuning_seeds):
    peers = tuned(tuning_seeds)
    scores, seconds = {name: [] for name in ("tracetruth", *peers)}, dict.fromkeys(("tracetruth", *peers), 0.0)
    for case in cases(10_000, seeds):
        for name in scores:
            start = time.process_time()
            findings = pelt_findings(case, [peers[name]])[peers[name]] if name in peers else analyze(case.data)
            seconds[name] += time.process_time() - start
            scores[name].append((score(findings, case.truth), {cause.kind for cause in case.truth.causes}))
    for name, rows in scores.items():
        alarms = [each.false_alarm for each, _ in rows if each.control]
        by_kind = ", ".join(
            f"{kind} {f1([each for each, kinds in rows if kinds == {kind}]):.2f}"
            for kind in ("degradation", "variability", "delay")
        )
        print(
            f"{name:18} F1 {f1([each for each, _ in rows]):.3f} on {len(rows)} cases ({by_kind}); "
            f"alarms on {sum(alarms)} of {len(alarms)} controls; {seconds[name] / len(rows) * 1e3:.0f} ms a case; "
            f"setting {peers.get(name, '-')}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--tuning-seeds", type=int, default=8)
    main(**vars(parser.parse_args()))
