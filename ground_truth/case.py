"""A case is data whose answer is known. This module makes one from any sort of scenario, and writes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tracetruth.data.truth import Truth
from tracetruth.formats.findings import truth_document
from tracetruth.formats.registry import FORMATS, default_format, write_into
from tracetruth.scenarios.draws import drawn
from tracetruth.scenarios.scenario import Scenario, load_scenario
from tracetruth.support.errors import InputError
from tracetruth.support.output import json_text, new_folder
from tracetruth.support.registry import Registry


@dataclass(frozen=True)
class Case:
    """What a detector is given, and what it should find."""

    data: Any
    """A trace, a profile, a sweep's measurements or an experiment's table."""
    truth: Truth

    def write(self, folder: str | Path, *, formats: Sequence[str] = (), force: bool = False) -> None:
        """Write `folder/data/`, in each format or else the data's usual one, and `folder/truth.json`."""
        folder = Path(folder)
        if force and not (folder / "truth.json").exists() and any((folder / "data").glob("traces.*")):
            raise InputError(f"{folder / 'data'} holds a trace that tracetruth did not write. Choose another folder.")
        stale = ["data/traces.otf2", *(f"data/{pattern}" for entry in FORMATS.values() for pattern in entry.replaces)]
        with new_folder(folder, force=force, replacing=stale) as draft:
            (draft / "data").mkdir()
            names = [formats] if isinstance(formats, str) else formats
            for name in dict.fromkeys(names or [default_format(self.data)]):
                write_into(self.data, draft / "data", name)
            (draft / "truth.json").write_text(json_text(truth_document(self.truth)), encoding="utf-8")


@dataclass(frozen=True)
class CaseMaker:
    """Makes the cases of those scenarios that have the table under whose name it is registered."""

    make: Callable[[Scenario], Case]
    """Takes a scenario whose values are drawn. If it resolves more of them, it stores `scenario` in the truth."""
    priority: int = 0
    """Where a scenario has several such tables, the highest wins: a `[sweep]` has a `[program]` too."""


CASE_MAKERS: Registry[CaseMaker] = Registry(
    "sort of scenario", "tracetruth.ground_truth.cases", group="tracetruth.cases"
)


def simulate(
    scenario: str | Path | Scenario, *, seed: int | None = None, settings: Mapping[str, Any] | None = None
) -> Case:
    """Run a scenario and its twins, and give the data with its truth.

    Args:
        scenario: A shipped scenario's name, a TOML file or a `Scenario`.
        seed: In place of the scenario's own.
        settings: Values to change, by dotted key.

    >>> case = simulate("halo-healthy", seed=7, settings={"program.ranks": 4})
    >>> case.data.ranks, case.truth.causes
    (4, ())
    """
    changes = {**(settings or {}), **({} if seed is None else {"seed": seed})}
    scenario = drawn(load_scenario(scenario).changed(changes))
    makers = [maker for table, maker in CASE_MAKERS.items() if table in scenario.tables]
    if not makers:
        tables = ", ".join(f"[{table}]" for table in CASE_MAKERS)
        raise InputError(f"{scenario.name} does not say what to simulate. It needs one of the tables {tables}.")
    try:
        return with_origin(max(makers, key=lambda maker: maker.priority).make(scenario), scenario)
    except InputError as error:
        if str(error).startswith(scenario.name):
            raise
        raise InputError(f"{scenario.name}: {error}") from error


def with_origin(case: Case, scenario: Scenario) -> Case:
    """The case with what reproduces it added to its truth."""
    origin = {"scenario": dict(scenario.tables), "seed": scenario.seed, "version": version("tracetruth")}
    missing = {key: value for key, value in origin.items() if key not in (case.truth.model_extra or {})}
    return Case(case.data, case.truth.model_copy(update=missing))
