from tracetruth.data.truth import TrueCause
from tracetruth.workshop.key import Solution, Student, WorkshopKey, write_key

IMBALANCE = TrueCause(kind="imbalance", region="solve", line=21, ranks=(3, 4, 5), iterations=(0, 39), impact_s=0.2)
DELAY = TrueCause(kind="delay", region="update", ranks=(1,), iterations=(7, 7), impact_s=0.1)


def solution(*causes, **changes):
    """Its weights add up to its 10 points: problem 3, region 3, ranks 2, iterations 1 and cost 1."""
    fields = {
        "number": 1,
        "title": "One",
        "points": 10,
        "questions": ("problem", "region", "ranks", "iterations", "cost"),
        "causes": causes,
        "names": ("assemble", "solve", "update", "mark_cells"),
        "runtime_s": 2.0,
        "ranks": 8,
        "iterations": 40,
    }
    return Solution(**fields | changes)


def key_in(folder, students):
    """Each student, given as name and folder, has the imbalance and then a healthy run."""
    solutions = (solution(IMBALANCE), solution(number=2))
    listed = tuple(
        Student(name=name, folder=own, solutions=solutions, pack=f"p{at}")
        for at, (name, own) in enumerate(students.items())
    )
    key = WorkshopKey(version="0", title="A course", secret="not needed here", students=listed)
    write_key(key, folder)
    return key
