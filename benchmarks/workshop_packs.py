"""How long a class's packs take to build, and what each way of filling in a sheet earns.

python benchmarks/workshop_packs.py [--students 30] [--solved 6] [--workers 2] [--keep DIR]

`fixed` and `copied` see the whole class's key. The others each see one of the first packs, and are marked by
`grade_workshop`. Where its pack tells a solver nothing, it hands in the fixed sheet.
"""

import argparse
import csv
import html
import os
import re
import tempfile
import warnings
from pathlib import Path
from statistics import mean

import numpy as np

import tracetruth
from tracetruth.data.region_names import known_region, short_name
from tracetruth.model.time_profile import time_profile
from tracetruth.workshop.marking import mean_share, model_answers

SECRET = "for the benchmark alone"
HEDGES = {"ranks": "all", "threads": "all", "iterations": "all"}


def best_fixed(variants):
    """The best answers for all of these variants, found with their key: an upper bound for a guesser without it."""
    keys = [model_answers(each) for each in variants]
    best = max(keys, key=lambda claims: mean_share(claims, variants))
    for _ in range(2):
        for name in variants[0].questions:
            texts = {claim[name] for claims in keys for claim in claims if name in claim} | {HEDGES.get(name, "")}
            changed = ([{**best[0], name: text}, *best[1:]] for text in sorted(texts))
            best = max([best, *changed], key=lambda claims: mean_share(claims, variants))
    return best


def from_table(rows):
    """The cell that exceeds its row's mean most. `rows` has the application's regions, with a time for each rank."""
    region = max(rows, key=lambda name: max(rows[name]) - mean(rows[name]))
    times = rows[region]
    cost = f"{max(times) - mean(times):.3f} ms"
    return {"problem": "imbalance", "region": region, "ranks": str(np.argmax(times)), "iterations": "all", "cost": cost}


def from_handout(folder, section, guess):
    """From the handout's table if it has one, and else the best guess."""
    cells = re.findall(r"<tr><th>([^<]+)</th>((?:<td>[\d.,]+</td>)+)", section)
    rows = {name: [float(n.replace(",", "")) for n in re.findall(r"[\d.,]+", row)] for name, row in cells}
    rows = {name: row for name, row in rows.items() if not name.startswith(("MPI_", "!$omp"))}
    return [from_table(rows)] if rows else guess


def from_largest(folder, section, guess):
    """The largest region, on the rank that spends longest in MPI: what a profiler shows first."""
    data = tracetruth.read(folder / "data")
    if not isinstance(data, tracetruth.Trace) or data.ranks == 1:
        return guess
    profile = time_profile(data)
    times = dict(zip(profile.region_names, profile.by_region("time"), strict=True))
    region = max((name for name in times if not name.startswith("MPI_")), key=lambda name: times[name].sum())
    rank = np.argmax(sum(row for name, row in times.items() if name.startswith("MPI_")))
    return [{**guess[0], "region": short_name(region), "ranks": str(rank)}]


def from_commands(folder, section, guess):
    """What `analyze`, `model` and `causal` print, and no more."""
    data = tracetruth.read(folder / "data")
    if knobs := re.search(r"which nothing causes, are (.*?)\.\s", section):
        edges = tracetruth.causal.discover(data, knobs=knobs[1].split(", "), resamples=1).edges
        return [{"arrows": "; ".join(f"{edge.cause} -> {edge.effect}" for edge in edges)}]
    room = re.search(r"has room for (\d)", section)
    left_aside = "degradation" if "That is the physics" in section else None
    findings = [each for each in tracetruth.analyze(data) if each.kind != left_aside][: int(room[1]) if room else 1]
    return [claim_of(finding, data) for finding in findings] or [{"problem": "nothing"}]


def claim_of(finding, data):
    claim = {
        "problem": f"{finding.resource or ''} {finding.kind}",
        "region": short_name(finding.region or ""),
        "ranks": " and ".join(map(str, finding.ranks or ["all"])),
        "threads": " and ".join(map(str, finding.threads or ["all"])),
        "iterations": " to ".join(map(str, finding.iterations or ["all"])),
        "cost": f"{1e3 * (finding.impact_s or 0):.3f} ms",
        "between": " and ".join(map(str, finding.between or ())),
    }
    if finding.kind == "scalability_bug":
        (series,) = (at for at, each in enumerate(data.series) if each.callpath.endswith(finding.region))
        steps = np.diff(np.nanmean(data.values[series], axis=1))
        claim["growth"] = f"p^{round(2 * np.log2(steps[-1] / steps[-2])) / 2}"
    return claim


def from_data(folder, section, guess):
    """The same, with the evidence looked up in the trace's visits, and each fix on offer replayed."""
    claims, data = from_commands(folder, section, guess), tracetruth.read(folder / "data")
    if "<b>evidence:" in section and claims[0].get("region"):
        visits = data.frame("visits")
        own = visits[visits["region"].map(short_name) == claims[0]["region"]]
        ranks = [int(rank) for rank in re.findall(r"\d+", claims[0]["ranks"])]
        own = own[own["rank"].isin(ranks)] if ranks else own
        start_ns = own["enter_ns"][(own["leave_ns"] - own["enter_ns"]).idxmax()] - data.events.time_ns.min()
        claims[0]["evidence"] = f"{start_ns / 1e6:.2f} ms"
    offers = re.findall(r"Make <code>(.*?)</code> ([\d.]+) times as fast on ([^<]*)", section)
    if runtimes_s := [tracetruth.replay(data, fixes=[fix_of(data, *offer)]).runtime_s for offer in offers]:
        claims[0] |= {"fix": "ABCDEF"[np.argmin(runtimes_s)], "runtime": f"{1e3 * min(runtimes_s):.2f} ms"}
    return claims


def fix_of(trace, region, factor, ranks):
    region = known_region(html.unescape(region), (each.name for each in trace.definitions.regions))
    ends = [int(number) for number in re.findall(r"\d+", ranks)]
    where = {"ranks": list(range(ends[0], ends[-1] + 1))} if ends else {}
    return {"kind": "speed_up", "region": region, "factor": float(factor), **where}


def marks_of(solver, out, students, guesses):
    """For each exercise, the mean share of its points over these students."""
    folder = out / "sheets" / solver.__name__
    folder.mkdir(parents=True, exist_ok=True)
    for student in students:
        pack = out / "students" / student.folder
        rows = [("exercise", "question", "answer"), ("", "student", student.name), ("", "pack", student.pack)]
        for number, section in enumerate((pack / "handout.html").read_text().split("<section")[1:], 1):
            claims = solver(pack / f"exercise-{number:02d}", section, guesses[number - 1])
            rows += [(number, f"{q} {slot}", text) for slot, claim in enumerate(claims, 1) for q, text in claim.items()]
        with (folder / f"{student.folder}.csv").open("w", newline="") as file:
            csv.writer(file).writerows(rows)
    sheets = [sheet for sheet in tracetruth.grade_workshop(out, folder).sheets if sheet.marks]
    return np.mean([[mark.points / mark.out_of for mark in sheet.marks] for sheet in sheets], axis=0)


def print_marks(out, key, solved):
    exercises = list(zip(*(student.solutions for student in key.students), strict=True))
    guesses = [best_fixed(variants) for variants in exercises]
    columns = {
        "fixed": [mean_share(guess, variants) for guess, variants in zip(guesses, exercises, strict=True)],
        "copied": [odds.copying for odds in key.odds],
    }
    for solver in (from_handout, from_largest, from_commands, from_data):
        columns[solver.__name__.removeprefix("from_")] = marks_of(solver, out, key.students[:solved], guesses)
    print(f"| Exercise | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for (first, *_), *shares in zip(exercises, *columns.values(), strict=True):
        print(f"| {first.number}. {first.title} | {' | '.join(f'{share:.0%}' for share in shares)} |")
    points = [variants[0].points for variants in exercises]
    print(f"| All | {' | '.join(f'{np.average(shares, weights=points):.1%}' for shares in columns.values())} |")
    print(f"`workshop create` said {key.guess_earns:.1%} for guessing and {key.copy_earns:.1%} for copying")


def print_healthy_runs(key):
    """Whether the shorter of a student's last two runs is the healthy one."""
    pairs = [sorted(student.solutions[-2:], key=lambda each: each.runtime_s) for student in key.students]
    print(f"The shorter run is the healthy one for {sum(not pair[0].causes for pair in pairs)} of {len(pairs)}")


def build(out, students, workers):
    key = tracetruth.create_workshop("half-day", students, out, secret=SECRET, workers=workers)
    print(f"{students} students, {len(key.students[0].solutions)} exercises each: {sum(os.times()[:4]):.0f} s of CPU")
    size = sum(path.stat().st_size for path in (out / "students").rglob("*") if path.is_file())
    print(f"A pack has {size / students / 1e6:.1f} MB")
    return key


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=30)
    parser.add_argument("--solved", type=int, default=6, help="how many packs the solvers fill in")
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="write the workshop here, or mark the one that is here")
    options = parser.parse_args()
    warnings.simplefilter("ignore", tracetruth.TracetruthWarning)
    with tempfile.TemporaryDirectory() as scratch:
        out = options.keep or Path(scratch)
        is_built = (out / "teacher").exists()
        key = tracetruth.grade_workshop(out, out).key if is_built else build(out, options.students, options.workers)
        print_marks(out, key, options.solved)
        print_healthy_runs(key)
