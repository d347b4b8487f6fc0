"""How long a class's packs take to build, how even its variants are, and what copying earns.

python benchmarks/workshop_packs.py [--students 30] [--workers 2] [--keep DIR]
"""

import argparse
import os
import tempfile
import time
from itertools import permutations
from pathlib import Path
from statistics import mean

from tracetruth.ground_truth.scoring.rules import impacts_of
from tracetruth.workshop.grading import grade_workshop
from tracetruth.workshop.marking import mark_exercise, model_answers
from tracetruth.workshop.packs import create_workshop

SECRET = "for the benchmark alone"


def print_exercises(key):
    print("| Exercise | Different answers | Cost of a cause | Marks for copying |\n|---|---|---|---|")
    for solutions in zip(*(student.solutions for student in key.students), strict=True):
        answers = {str([claim | {"cost": ""} for claim in model_answers(each)]) for each in solutions}
        costs = [
            max(impacts_of(cause)) / each.runtime_s for each in solutions if each.runtime_s for cause in each.causes
        ]
        spread = f"{min(costs):.0%} to {max(costs):.0%}" if costs else ""
        copied = [mark_exercise(model_answers(a), b).points / b.points for a, b in permutations(solutions, 2)]
        print(
            f"| {solutions[0].number}. {solutions[0].title} | {len(answers)} | {spread} | {mean(copied or [1]):.0%} |"
        )


def measure(out, students, workers):
    started = time.perf_counter()
    key = create_workshop("half-day", students, out, secret=SECRET, workers=workers)
    wall_s, used = time.perf_counter() - started, os.times()
    own_s, workers_s = used.user + used.system, used.children_user + used.children_system
    print(f"{students} students, {len(key.students[0].solutions)} exercises each, {workers} workers")
    print(f"Wall time {wall_s:.0f} s, at a load of {os.getloadavg()[1]:.1f}")
    print(f"CPU time {own_s:.0f} s in the main process and {workers_s:.0f} s in the workers")
    size = sum(path.stat().st_size for path in (out / "students").rglob("*") if path.is_file())
    print(f"A pack has {size / students / 1e6:.1f} MB")
    for what, sheets in (("Solved", out.glob("teacher/*/answers-*.csv")), ("Blank", [out / "students"])):
        grades = grade_workshop(out, sheets)
        print(f"{what} sheets get {sorted({sheet.points for sheet in grades.sheets})} of {grades.out_of}")
    print_exercises(key)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, default=30)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="write the workshop here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.keep or Path(scratch), options.students, options.workers)
