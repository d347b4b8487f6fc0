"""Power and energy from hardware counters: each component draws in proportion to its events per cycle."""

from pathlib import Path
from typing import Annotated, Any

import pandas as pd
from pydantic import BeforeValidator, Field, NonNegativeFloat, PositiveFloat

from tracetruth.analyzers.operations.formula import first_metric
from tracetruth.analyzers.profiling import profile as as_profile
from tracetruth.data.profile import Profile
from tracetruth.support.errors import InputError
from tracetruth.support.text import Settings, check_format, plain_keys, read_toml, validate

POWER_FORMAT = 1
PAPER_MODEL = Path(__file__).parent / "itanium2.toml"
WHOLE_PROGRAM = "(whole program)"


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


Counters = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(min_length=1)]
"""Alternatives: the first that the profile has is used."""


class Component(Settings):
    coefficient: NonNegativeFloat
    counter: Counters


class PowerModel(Settings):
    format: int = POWER_FORMAT
    description: str = ""
    peak_w: PositiveFloat
    cycles: Counters = ("PAPI_TOT_CYC",)
    operations: Counters = ("PAPI_FP_OPS",)
    components: dict[str, Component] = Field(min_length=1)

    def missing(self, profile: Profile) -> list[str]:
        """What the model needs and the profile lacks."""
        needs = [("time",), self.cycles, *(component.counter for component in self.components.values())]
        return [choices[0] for choices in needs if first_metric(choices, profile.values) is None]


def load_power_model(path: str | Path | None = None) -> PowerModel:
    path = Path(path or PAPER_MODEL)
    document = plain_keys(read_toml(path))
    check_format(document, POWER_FORMAT, str(path))
    return validate(PowerModel, document, str(path))


def estimate_power(source: object, *, model: str | Path | None = None) -> pd.DataFrame:
    """A row for the whole program, then one for each region, by falling energy.

    The watts are those of one core while it runs the region. `time_s` and `energy_j` are summed over all threads.
    `model` is a TOML file of coefficients; by default, the paper's for the Itanium 2.
    """
    return power_table(as_profile(source), load_power_model(model))


def power_table(profile: Profile, model: PowerModel) -> pd.DataFrame:
    if missing := model.missing(profile):
        raise InputError(f"The power model needs {', '.join(missing)}, which the profile lacks.")
    cycles = _totals(profile, model.cycles)
    watts = {
        f"{name}_w": _totals(profile, part.counter) / cycles.where(cycles > 0) * part.coefficient * model.peak_w
        for name, part in model.components.items()
    }
    table = pd.DataFrame(watts)
    table["power_w"] = table.sum(axis=1, skipna=False)
    table["time_s"] = _totals(profile, ("time",))
    table["energy_j"] = table["power_w"] * table["time_s"]
    table["operations_per_j"] = _totals(profile, model.operations) / table["energy_j"].where(table["energy_j"] > 0)
    return pd.concat([table.iloc[:1], table.iloc[1:].sort_values("energy_j", ascending=False)]).rename_axis("region")


def _totals(profile: Profile, choices: tuple[str, ...]) -> "pd.Series[float]":
    index, metric = [WHOLE_PROGRAM, *profile.region_names], first_metric(choices, profile.values)
    if metric is None:
        return pd.Series(float("nan"), index=index)
    by_region = profile.by_region(metric).sum(axis=1)
    return pd.Series([by_region.sum(), *by_region], index=index, dtype=float)
