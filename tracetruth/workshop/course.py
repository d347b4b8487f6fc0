"""Course files: the exercises, their stories, and the scenarios that their variants are drawn from."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from tracetruth.data.finding import KINDS
from tracetruth.scenarios.scenario import Scenario, load_scenario
from tracetruth.support.errors import InputError, known_name
from tracetruth.support.text import Settings, check_format, plain_keys, read_toml, validate
from tracetruth.workshop.questions import QUESTIONS

COURSE_FORMAT = 1
SHIPPED = Path(__file__).parent

_QuestionName = Annotated[str, AfterValidator(lambda name: known_name("question", name, QUESTIONS))]
_KindName = Annotated[str, AfterValidator(lambda name: known_name("kind", name, KINDS))]


class Exercise(Settings):
    """One `[[exercise]]` table. All of it but the scenario, the variants and the solution is shown to students."""

    title: str
    story: str = ""
    level: Literal["easy", "medium", "hard"] = "medium"
    method: str = ""
    minutes: PositiveInt = 15
    points: PositiveInt = 10
    guided: bool = False
    """Whether the handout shows the pictures and tables that give the answer."""
    hints: tuple[str, ...] = ()
    fixes: tuple[str, ...] = ()
    """Options of `tracetruth replay` that the handout suggests."""
    questions: tuple[_QuestionName, ...] = ()
    problems: int = Field(1, ge=1, le=5)
    """How many problems the sheet has room for. It is the same for every variant, so that it tells nothing."""
    count: PositiveInt = 1
    """So many exercises are made from this table, each from another variant, in a secret order."""
    cost: tuple[float, float] = (0.05, 1.0)
    """The least and the most that each cause may cost, as a share of the runtime."""
    arrows: tuple[int, int] = (1, 1000)
    """The same for the number of arrows in a causal graph."""
    known: tuple[_KindName, ...] = ()
    """Kinds of problem that a real application has by itself, and that the story tells students to leave aside."""
    solution: str = ""
    scenario: str | dict[str, Any]
    variant: tuple[dict[str, Any], ...] = ()

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.variant and self.count > len(self.variant):
            raise ValueError(f"count is {self.count}, and there are only {len(self.variant)} variants")
        if not 0 <= self.cost[0] <= self.cost[1] <= 1:
            raise ValueError("cost needs two shares from 0 to 1, the lower first, such as [0.1, 0.2]")
        if "runtime" in self.questions and "fix" not in self.questions:
            raise ValueError("the question runtime needs the question fix")
        return self


class _CourseFile(Settings):
    format: int = COURSE_FORMAT
    title: str = "Performance analysis workshop"
    introduction: str = ""
    exercise: tuple[Exercise, ...] = ()


@dataclass(frozen=True)
class Course:
    title: str
    introduction: str
    exercises: tuple[Exercise, ...]
    folder: Path
    """Where its paths and modules are looked for."""


@dataclass(frozen=True)
class Variant:
    scenario: Scenario
    solution: str


def course_path(source: str | Path) -> Path:
    """The course file at a path, or the shipped one of that name."""
    path = Path(source)
    if path.is_file():
        return path
    if path.suffix or len(path.parts) > 1:
        raise InputError(f"The course file {path} does not exist.")
    shipped = {each.stem: each for each in SHIPPED.glob("*.toml")}
    return shipped[known_name("course", str(source), shipped)]


def load_course(source: str | Path) -> Course:
    path = course_path(source)
    document = plain_keys(read_toml(path))
    check_format(document, COURSE_FORMAT, str(path))
    file = validate(_CourseFile, document, str(path))
    if not file.exercise:
        raise InputError(f"{path} has no [[exercise]] table. `tracetruth workshop course` prints a file to start from.")
    return Course(file.title, file.introduction, file.exercise, path.parent.resolve())


def variants_of(exercise: Exercise, folder: Path) -> list[Variant]:
    """The scenario with each variant's keys put in; without variants, `count` times the scenario itself."""
    if isinstance(exercise.scenario, str):
        beside = folder / exercise.scenario
        base = load_scenario(beside if beside.is_file() else exercise.scenario)
    else:
        base = Scenario(exercise.scenario, "Its scenario", folder)
    variants = []
    for table in map(plain_keys, exercise.variant or [{}] * exercise.count):
        solution = str(table.pop("solution", exercise.solution))
        variants.append(Variant(base.changed(_dotted(table)), solution))
    return variants


def _dotted(table: Mapping[str, Any]) -> dict[str, Any]:
    """A variant changes single keys of the scenario's tables, and replaces its lists."""
    settings: dict[str, Any] = {}
    for name, value in table.items():
        is_table = isinstance(value, Mapping) and "choose" not in value
        settings |= {f"{name}.{key}": each for key, each in value.items()} if is_table else {name: value}
    return settings
