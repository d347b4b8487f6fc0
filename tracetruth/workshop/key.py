"""The teacher's key: all that marking needs, in one file."""

import hmac
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from tracetruth.data.truth import TrueCause
from tracetruth.support.errors import InputError
from tracetruth.support.output import json_text
from tracetruth.support.text import check_format, read_json, validate

KEY_FORMAT = 1
KEY_FILE = "key.json"
TEACHER, STUDENTS = "teacher", "students"


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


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


class Student(_Stored):
    name: str
    folder: str
    solutions: tuple[Solution, ...]


class WorkshopKey(_Stored):
    """What `teacher/key.json` holds: each student, with the solutions to their exercises."""

    format: int = KEY_FORMAT
    version: str
    title: str
    secret: str
    """With the course and a name, it gives that student's seeds."""
    students: tuple[Student, ...]

    @property
    def workshop_id(self) -> str:
        """It is on every sheet, and begins with a letter so that no spreadsheet takes it for a number."""
        return "w" + hmac.digest(self.secret.encode(), b"workshop", "sha256")[:4].hex()


def write_key(key: WorkshopKey, folder: Path) -> None:
    # A cause's field that was never set is not marked, so it must stay unset.
    document = {"format": KEY_FORMAT, **key.model_dump(mode="json", exclude_unset=True)}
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
