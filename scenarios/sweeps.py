"""A scenario's `[sweep]` and `[formulas]` tables."""

from math import prod
from typing import Annotated, Literal

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from tracetruth.data.measurements import VALUES, Point
from tracetruth.simulator.sweeps.design import full_design, sparse_design
from tracetruth.simulator.sweeps.formulas import Distribution, SwitchShape
from tracetruth.support.errors import unknown_name
from tracetruth.support.text import Settings, plain_keys

RANKS = "p"
_MOST_PARAMETERS = 4


def parameter_name(name: str) -> str:
    """`ranks`, as `[program]` has it, is `p` in a sweep and in its files."""
    name = name.strip().lower()
    return RANKS if name == "ranks" else name


class SweepTable(Settings):
    """Each further key is a parameter with its list of values."""

    model_config = ConfigDict(extra="allow")

    repetitions: PositiveInt = 5
    design: Literal["full", "sparse"] = "full"
    extra_points: NonNegativeInt = 1
    """How many points a sparse design has besides its one line per parameter."""
    scaling: Literal["weak", "strong"] = "weak"
    noise: Annotated[float, Field(ge=0, le=1)] = 0.02
    """How much a call path's time varies from run to run, relative to that time."""
    distribution: Distribution = "normal"
    target: dict[str, PositiveFloat] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_parameters(self) -> "SweepTable":
        for name, values in (self.model_extra or {}).items():
            if not isinstance(values, list):
                raise ValueError(f"{unknown_name('key', name, type(self).model_fields)} A parameter needs a list")
            is_valid = all(isinstance(value, int | float) and 0 < value < float("inf") for value in values)
            if not is_valid or len(set(values)) < 2:
                raise ValueError(f"{name} needs two or more numbers above 0, not {values!r}")
        if not 1 <= len(self.levels) <= _MOST_PARAMETERS:
            raise ValueError(f"give 1 to {_MOST_PARAMETERS} parameters with their values, as in p = [4, 8, 16, 32, 64]")
        for name in self.stated_target.keys() - self.levels.keys():
            raise unknown_name("swept parameter", name, self.levels)
        return self

    @property
    def levels(self) -> dict[str, list[float]]:
        return {parameter_name(name): sorted(set(values)) for name, values in (self.model_extra or {}).items()}

    @property
    def stated_target(self) -> dict[str, float]:
        return {parameter_name(name): value for name, value in plain_keys(self.target).items()}

    def points(self, series: int = 1) -> list[Point]:
        VALUES.check(series * self.repetitions * prod(map(len, self.levels.values())), "The sweep")
        levels = self.levels.values()
        return full_design(levels) if self.design == "full" else sparse_design(levels, self.extra_points)


class FormulasTable(Settings):
    regions: dict[str, str | float] = Field(default_factory=dict)
    """Each call path's time as a formula of the parameters."""
    random: NonNegativeInt = 0
    """How many further call paths get a formula that is drawn."""
    switches: NonNegativeInt = 0
    """In each of those, along the first parameter."""
    shape: SwitchShape = "jump"


class FormulaTables(Settings):
    format: int = 1
    description: str = ""
    seed: int = 1
    sweep: SweepTable
    formulas: FormulasTable
