"""The teacher's key: all that marking needs, in one file."""

import hmac
import json
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from tracetruth.data.truth import TrueCause
from tracetruth.support.errors import InputError
from tracetruth.support.output import json_text
from tracetruth.support.text import check_format, read_json, validate

KEY_FORMAT = 2
KEY_FILE = "key.json"
TEACHER, STUDENTS = "teacher", "students"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Offer(_Stored):
    """One of the fixes that a student chooses from, and the runtime of their trace when replayed with it."""

    letter: str
    text: str
    runtime_s: float


class Solution(_Stored):
    """The answer to one student's variant of one exercise."""

    number: int
    title: str
    points: int
    questions: tuple[str, ...]
    problems: int = 1
    """How many the sheet has room for."""
    causes: tuple[TrueCause, ...]
    """Empty if nothing is wrong. A causal graph is one entry, with its `arrows`."""
    names: tuple[str, ...] = ()
    """The regions or variables that an answer may name."""
    runtime_s: float | None = None
    ranks: int = 1
    threads: int = 1
    iterations: int = 1
    offers: tuple[Offer, ...] = ()
    place_first: bool = False
    """Whether a cause earns points only as far as its place is right. Keys of format 1 keep their milder rule."""


class Student(_Stored):
    name: str
    folder: str
    solutions: tuple[Solution, ...]
    id: str = ""
    """From the roster, if it has such a column."""
    pack: str = ""
    """The code on this student's sheet. Keys of format 1 have none."""


class Odds(_Stored):
    """The share of an exercise's points that is earned without looking at the data."""

    number: int
    guess: float
    """By the one answer that does best when everybody gives it."""
    copying: float
    """By another student's right answer."""


class WorkshopKey(_Stored):
    """What `teacher/key.json` holds: each student, with the solutions to their exercises."""

    format: int = KEY_FORMAT
    version: str
    title: str
    secret: str
    """With the course and a name, it gives that student's seeds."""
    students: tuple[Student, ...]
    odds: tuple[Odds, ...] = ()
    """For each exercise, what guessing and copying earn."""
    earlier: tuple["WorkshopKey", ...] = ()
    """The keys that this one replaced, newest first, so that sheets which were handed out can still be marked."""

    @property
    def workshop_id(self) -> str:
        """It is on every sheet."""
        return _code("w", self.secret, "workshop")

    @property
    def guess_earns(self) -> float:
        """The share of all points that the best fixed sheet earns."""
        return self._overall([each.guess for each in self.odds])

    @property
    def copy_earns(self) -> float:
        """The share of all points that another student's right answers earn."""
        return self._overall([each.copying for each in self.odds])

    def _overall(self, shares: Sequence[float]) -> float:
        points = [solution.points for solution in self.students[0].solutions]
        return sum(share * each for share, each in zip(shares, points, strict=False)) / sum(points)


def pack_code(secret: str, name: str, solutions: Sequence[Solution]) -> str:
    """It changes with the exercises, so that a sheet is never marked against others than it was made for."""
    return _code("p", secret, json.dumps([name, [each.model_dump(mode="json") for each in solutions]]))


def _code(letter: str, secret: str, message: str) -> str:
    # The letter keeps a spreadsheet from taking it for a number.
    return letter + hmac.digest(secret.encode(), message.encode(), "sha256")[:4].hex()


def superseded(old: WorkshopKey, students: Sequence[Student]) -> tuple[WorkshopKey, ...]:
    """`old` and the keys before it, each cut down to the packs that `students` do not have again."""
    packs = {student.pack for student in students}
    keys = (
        key.model_copy(update={"students": tuple(s for s in key.students if s.pack not in packs), "earlier": ()})
        for key in (old, *old.earlier)
    )
    return tuple(key for key in keys if key.students)


def write_key(key: WorkshopKey, folder: Path) -> None:
    # A cause's field that was never set is not marked, so it must stay unset.
    document = {"format": KEY_FORMAT, **key.model_dump(mode="json", exclude_unset=True)}
    (folder / KEY_FILE).touch(mode=0o600)
    (folder / KEY_FILE).write_text(json_text(document), encoding="utf-8")


def read_key(source: str | Path) -> WorkshopKey:
    """From the file, the teacher's folder, or the folder above that."""
    path = Path(source)
    file = next((each for each in (path, path / KEY_FILE, path / TEACHER / KEY_FILE) if each.is_file()), None)
    document = read_json(file) if file and file.suffix.lower() == ".json" else None
    if not isinstance(document, dict):
        raise InputError(f"{path} holds no {KEY_FILE}. Name the folder that `workshop create` wrote first.")
    check_format(document, KEY_FORMAT, str(file))
    key = validate(WorkshopKey, document, str(file))
    if not key.students:
        raise InputError(f"{file} lists no students.")
    return key
