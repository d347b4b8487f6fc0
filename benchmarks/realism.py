"""Does a score on `realistic` predict the score on real applications?

    python benchmarks/realism.py OUT --real FOLDER... [--other NAME=PYTHON] [--again DETECTOR]

Each FOLDER holds real runs, each with a truth.json, and gets its own columns; `recorded_cases.py drawn` records such
a folder. `--other` adds the diagnosis of another install, such as an earlier release. Cases and answers are kept in
OUT, so only what is missing is run; `--again` discards a detector's answers first.
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from scipy.stats import spearmanr

import tracetruth
from tracetruth.formats.findings import truth_document
from tracetruth.ground_truth.cases.recorded import recorded_truth
from tracetruth.ground_truth.scoring import calibration, healthy_repetitions
from tracetruth.ground_truth.scoring.matching import covers
from tracetruth.ground_truth.scoring.outcome import Counts
from tracetruth.harness.cases import make_case, plan
from tracetruth.harness.detectors.specs import load_detector
from tracetruth.scenarios.suite import load_suite

DETECTORS = ("tracetruth", "delay-cost", "critical-path", "isolation-forest", "ruptures", "max-minus-mean")

# Run by each install's own Python, so it uses only what every release has.
ANSWER = """
import json, sys, warnings, tracetruth
from tracetruth.harness.detectors.specs import load_detector
warnings.simplefilter("ignore")
detect = load_detector(sys.argv[1])
for folder in json.load(sys.stdin):
    try:
        found = [one.model_dump(mode="json", exclude={"evidence", "advice"}) for one in detect(tracetruth.read(folder))]
    except Exception as error:
        print(sys.argv[1], folder, repr(error), file=sys.stderr)
        found = None
    print(json.dumps([folder, found]), flush=True)
"""


def simulated_cases(out, seeds, first_seed):
    """Each case's truth, by the folder of its trace. A replay has a folder `uninjected` beside that."""
    truths = {}
    for planned in plan(load_suite("realistic"), seeds, first_seed):
        folder = out / "cases" / planned.id
        if not (folder / "truth.json").exists():
            case = make_case(planned)
            for name, data in (("data", case.data), ("uninjected", case.uninjected)):
                if data is not None:
                    tracetruth.write(data, folder / name, format="otf2", force=True)
            (folder / "truth.json").write_text(json.dumps(truth_document(case.truth)))
        truths[str(folder / "data")] = tracetruth.read_truth(folder)
    return truths


def real_cases(folders):
    runs = sorted(path.parent for folder in folders for path in folder.resolve().rglob("truth.json"))
    return {str(run / "data" if (run / "data").is_dir() else run): recorded_truth(run) for run in runs}


def uninjected(folder):
    return str(Path(folder).with_name("uninjected"))


def answers(file, python, detector, folders):
    def stored():
        return dict(map(json.loads, file.read_text().splitlines())) if file.exists() else {}

    if missing := sorted(set(folders) - stored().keys()):
        with file.open("a") as output:
            command = [python, "-c", ANSWER, detector]
            subprocess.run(command, input=json.dumps(missing), text=True, stdout=output, cwd=file.parent, check=True)
    return stored()


def scores(truths, found, coverage):
    healthy = healthy_repetitions(truths)
    return {
        folder: tracetruth.score(
            found[folder] or [],
            truth,
            coverage=coverage,
            uninjected=found.get(uninjected(folder)) or [],
            healthy=[found[other] or [] for other in healthy[folder]],
            failed=found[folder] is None,
        )
        for folder, truth in truths.items()
        if covers(coverage, "trace", truth)
    }


def total(graded, kind=None):
    return Counts(*map(sum, zip(Counts(), *(score.counts(kind=kind) for score in graded), strict=True)))


def figures(graded):
    counts, ranked = total(graded), [score for score in graded if score.required]
    names_first = sum(score.first_named == 1 for score in ranked) / max(1, len(ranked))
    return {"Recall": counts.recall, "F1": counts.f1, "Names first": names_first}


def row(*cells):
    print("|", " | ".join(f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in cells), "|")


def report(graded, groups):
    """`graded` is by detector and then by group."""
    for name, truths in groups.items():
        print(f"{name}: {len(truths)} cases, {total(graded['tracetruth'][name]).required} causes")
    table = {name: {group: figures(own) for group, own in by_group.items()} for name, by_group in graded.items()}
    columns = [(measure, group) for measure in ("Recall", "F1", "Names first") for group in groups]
    print()
    row("Detector", *(f"{measure}, {group}" for measure, group in columns))
    print("|---" * (1 + len(columns)) + "|")
    for name, own in table.items():
        row(name, *(own[group][measure] for measure, group in columns))
    by_column = {(measure, group): [own[group][measure] for own in table.values()] for measure, group in columns}
    beside = [(by_column[measure, "realistic"], by_column[measure, group]) for measure, group in columns]
    row("Rank correlation", *("" if ours is real else float(spearmanr(ours, real)[0]) for ours, real in beside))
    gaps = [max(abs(a - b) for a, b in zip(*pair, strict=True)) for pair in beside]
    row("Largest difference", *(gap or "" for gap in gaps))
    for group, own in graded["tracetruth"].items():
        kinds = sorted({outcome.cause.kind for score in own for outcome in score.required})
        found = ", ".join(f"{kind} {total(own, kind).found}/{total(own, kind).required}" for kind in kinds)
        controls = [score.false_alarm for score in own if score.control]
        error = (calibration(own) or {}).get("error", float("nan"))
        print(
            f"\ntracetruth on {group}: {found}; {total(own).false_positives} false positives; "
            f"{sum(controls)} false alarms on {len(controls)} controls; calibration error {error:.2f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("out", type=Path)
    parser.add_argument("--real", type=Path, nargs="+", default=[])
    parser.add_argument("--other", action="append", default=[], metavar="NAME=PYTHON")
    parser.add_argument("--again", action="append", default=[], metavar="DETECTOR")
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=20000)
    options = parser.parse_args()
    out = options.out.resolve()
    out.mkdir(parents=True, exist_ok=True)

    simulated = simulated_cases(out, options.seeds, options.first_seed)
    groups = {"realistic": simulated} | {folder.name: real_cases([folder]) for folder in options.real}
    folders = [folder for truths in groups.values() for folder in truths]
    folders += [path for path in map(uninjected, simulated) if Path(path).exists()]

    detectors = {name: (sys.executable, name) for name in DETECTORS}
    detectors |= {name: (python, "tracetruth") for name, python in (one.split("=", 1) for one in options.other)}
    graded = {}
    for name, (python, detector) in detectors.items():
        if name in options.again:
            (out / f"{name}.jsonl").unlink(missing_ok=True)
        found, coverage = answers(out / f"{name}.jsonl", python, detector, folders), load_detector(detector).coverage
        graded[name] = {group: list(scores(truths, found, coverage).values()) for group, truths in groups.items()}
    report(graded, groups)


if __name__ == "__main__":
    main()
