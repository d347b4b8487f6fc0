"""How many broken detectors the gate catches, whether it ever fails an unchanged one, and how long it takes.

python benchmarks/gate.py mutants [SUITE...]
python benchmarks/gate.py steady [RUNS] [CACHE]
python benchmarks/gate.py time [EMPTY_CACHE]

A mutant is one of `gate_detectors.py` with one edit. Every mutant counts, also one that does no worse on any case.
"""

import inspect
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import gate_detectors

import tracetruth
from tracetruth.harness.benchmark import run_record
from tracetruth.harness.cases import make_case, plan
from tracetruth.harness.running.calling import Reply
from tracetruth.harness.running.runner import attempt_of, record_of

SUITE = "ci-steps"
ORDER = 'sorted(found, key=lambda finding: -finding["impact_s"])'
COMMON = {
    "cheapest first": (ORDER, f"{ORDER}[::-1]"),
    "only the first finding": (ORDER, f"{ORDER}[:1]"),
    "only two findings": (ORDER, f"{ORDER}[:2]"),
    "each finding twice": (ORDER, f"{ORDER} * 2"),
    "sorted by name": ('-finding["impact_s"]', 'finding["region"]'),
}
EDITS = {
    "slow_ranks": {
        "threshold tripled": ("excess=0.08", "excess=0.24"),
        "threshold up by half": ("excess=0.08", "excess=0.12"),
        "threshold up by a fifth": ("excess=0.08", "excess=0.096"),
        "threshold halved": ("excess=0.08", "excess=0.04"),
        "threshold in percent": ("excess=0.08", "excess=8"),
        "cost floor doubled": ("least_share=0.005", "least_share=0.01"),
        "cost floor dropped": ("least_share=0.005", "least_share=0"),
        "cost in milliseconds": ('"impact_s": cost_s', '"impact_s": cost_s * 1000'),
        "cost a tenth high": ('"impact_s": cost_s', '"impact_s": cost_s * 1.1'),
        "cost as a share": ('"impact_s": cost_s', '"impact_s": cost_s / runtime_s'),
        "cost from the minimum": ("seconds[active].mean()", "seconds[active].min()"),
        "mean for median": ("np.median(", "np.mean("),
        "runtime summed over ranks": ("sum(axis=0).max()", "sum()"),
        "ranks from 1": ("place.rank for", "place.rank + 1 for"),
        "rank 0 dropped": ("for index in active if", "for index in active[1:] if"),
        "last rank dropped": ("for index in active if", "for index in active[:-1] if"),
        "only one rank named": ('"ranks": ranks', '"ranks": ranks[:1]'),
        "location for rank": ("sorted({place.rank for place in slow})", "list(map(profile.locations.index, slow))"),
        "ranks and threads swapped": ("ranks, threads =", "threads, ranks ="),
        "needs three ranks": ("len(active) < 2", "len(active) <= 2"),
        "MPI not left out": ('profile.region(name).paradigm != "user" or ', ""),
        "break for continue": ("continue", "break"),
        "kind swapped": ('{"kind": "imbalance"', '{"kind": "delay"'),
    },
    "stalls": {
        "threshold tripled": ("least_z=8.0", "least_z=24.0"),
        "threshold up by half": ("least_z=8.0", "least_z=12.0"),
        "threshold halved": ("least_z=8.0", "least_z=4.0"),
        "cost floor up by half": ("least_share=0.006", "least_share=0.009"),
        "cost floor halved": ("least_share=0.006", "least_share=0.003"),
        "MAD not scaled": ("1.4826 * ", ""),
        "standard deviation for MAD": ("1.4826 * np.median(np.abs(excess_s))", "excess_s.std()"),
        "median over ranks": ("np.median(time, axis=1", "np.median(time, axis=0"),
        "mean for median": ("np.median(time, axis=1", "np.mean(time, axis=1"),
        "or for and": (") & (", ") | ("),
        "cost in microseconds": ("[np.unique(steps)].sum()", "[np.unique(steps)].sum() * 1e6"),
        "cost summed over ranks": ("excess_s.max(axis=0)[np.unique(steps)].sum()", "excess_s[rows, steps].sum()"),
        "cost of the worst only": ("[np.unique(steps)].sum()", "[np.unique(steps)].max()"),
        "iterations from 1": ("int(steps.min()), int(steps.max())", "int(steps.min()) + 1, int(steps.max()) + 1"),
        "end is exclusive": ("int(steps.max())", "int(steps.max()) + 1"),
        "last iteration dropped": ('series.values["time"]', 'series.values["time"][:, :, :-1]'),
        "last rank dropped": ('series.values["time"]', 'series.values["time"][:, :-1]'),
        "rank 0 dropped": ("for row in rows}", "for row in rows if row}"),
        "only single stalls": ("<= time.shape[1] // 4", "<= 1"),
        "waiting not left out": ("in series.runtime_regions", "in ()"),
        "confidence inverted": ("float(1 - least_z", "float(least_z"),
        "kind swapped": ('{"kind": "delay"', '{"kind": "variability"'),
    },
    "steps": {
        "threshold tripled": ("least_t=7.0", "least_t=21.0"),
        "threshold up by a fifth": ("least_t=7.0", "least_t=8.4"),
        "threshold halved": ("least_t=7.0", "least_t=3.5"),
        "least rise doubled": ("least_rise=0.1", "least_rise=0.2"),
        "least rise dropped": ("least_rise=0.1", "least_rise=0"),
        "least rise in seconds": ("least_rise * before[:, best]", "least_rise"),
        "margin doubled": ("margin=3", "margin=6"),
        "square root lost": ("np.sqrt(1 / splits", "(1 / splits"),
        "noise not differenced": ("np.diff(time, axis=1)", "time"),
        "mean over ranks": ("t.max(axis=0)", "t.mean(axis=0)"),
        "falls count too": ("rise = (after - before)[:, best]", "t = np.abs(t); best = int(t.max(axis=0).argmax()); rise = np.abs(after - before)[:, best]"),  # noqa: E501
        "sums off by one": ("sums[:, splits - 1] / splits", "sums[:, splits] / splits"),
        "onset one late": ("int(splits[best])", "int(splits[best]) + 1"),
        "index for onset": ("int(splits[best])", "best"),
        "end is exclusive": ("[onset, count - 1]", "[onset, count]"),
        "cost of one iteration": (" * (count - onset)", ""),
        "cost over the whole run": ("(count - onset)", "count"),
        "cost summed over ranks": ("rise[rising].max()", "rise[rising].sum()"),
        "rank 0 dropped": ("if len(rising):", "if rising.any():"),
        "only the worst rank": ("for row in rising}", "for row in [rise.argmax()]}"),
        "first region skipped": ("if region in series.runtime_regions", "if region in (series.regions[0], *series.runtime_regions)"),  # noqa: E501
        "kind swapped": ('{"kind": "degradation"', '{"kind": "imbalance"'),
    },
}  # fmt: skip


def mutated(name, old, new):
    source = inspect.getsource(getattr(gate_detectors, name).function)
    assert old in source, (name, old)
    names = dict(vars(gate_detectors))
    exec(source.replace(old, new, 1), names)
    return names[name]


def answered(detector, planned, case):
    """In this process, since eighty sandboxes would take most of the time. The verdict is the gate's own."""
    record = record_of(planned, case)
    if not detector.coverage.has_input(case.input):
        return record
    try:
        reply = Reply("ok", detector(case.for_detector(detector.coverage, None).data))
    except Exception as error:
        reply = Reply("crash", repr(error))
    return record.model_copy(update={"attempts": {detector.name: attempt_of(reply)}})


def mutants(suite_name):
    suite = tracetruth.load_suite(suite_name)
    planned = plan(suite)
    cases = [make_case(one) for one in planned]

    def results(detector):
        records = (answered(detector, *pair) for pair in zip(planned, cases, strict=True))
        return tracetruth.Results(run_record(suite, planned, [detector]), tuple(records))

    with tempfile.TemporaryDirectory() as folder:
        baseline = Path(folder, "baseline.json")
        for name, edits in EDITS.items():
            tracetruth.write_baseline(results(getattr(gate_detectors, name)), baseline)
            assert tracetruth.check_baseline(results(mutated(name, ORDER, ORDER)), baseline).passed
            worse = {
                what: len(tracetruth.check_baseline(results(mutated(name, *edit)), baseline).regressions)
                for what, edit in (edits | COMMON).items()
            }
            print(f"{suite_name}, {name}: {sum(map(bool, worse.values()))} of {len(worse)} caught", flush=True)
            for count, label in ((0, "passed"), (1, "caught by one case only")):
                print(f"  {label}: {', '.join(what for what in worse if worse[what] == count) or 'none'}", flush=True)


def gate(folder, name, *options):
    detector = f"{gate_detectors.__file__}:{name}"
    words = ["bench", SUITE, "-d", detector, "--out", "out", "--force", "--baseline", f"{name}.json", *options]
    return subprocess.run([sys.executable, "-m", "tracetruth", *words], cwd=folder, stdout=subprocess.DEVNULL)


def steady(runs="20", cache="cases"):
    """On one, two and three workers in turn."""
    with tempfile.TemporaryDirectory() as folder:
        gate(folder, "slow_ranks", "--cache", cache, "--update-baseline").check_returncode()
        codes = []
        for number in range(int(runs)):
            codes.append(gate(folder, "slow_ranks", "--cache", cache, "--workers", str(1 + number % 3)).returncode)
            print(f"Unchanged: {codes.count(0)} of {len(codes)} runs pass.", flush=True)


def timed(cache="cases"):
    with tempfile.TemporaryDirectory() as folder:
        for label, options in (("making the cases", ["--update-baseline"]), ("from the cache", [])):
            started = time.perf_counter()
            gate(folder, "stalls", "--cache", cache, *options).check_returncode()
            print(f"{SUITE}, {label}: {time.perf_counter() - started:.0f} s", flush=True)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    match sys.argv[1:]:
        case ["mutants", *suites]:
            for each in suites or (SUITE, "ci"):
                mutants(each)
        case ["steady", *arguments]:
            steady(*arguments)
        case ["time", *arguments]:
            timed(*arguments)
        case _:
            sys.exit(__doc__)
