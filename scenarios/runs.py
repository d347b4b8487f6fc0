"""From the tables of a scenario with a `[program]` to a setup and its causes."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from pydantic import ConfigDict, Field, PositiveInt

from tracetruth.scenarios.picks import with_picks
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.cause import Cause, Effect, natural_causes, parse_cause, parse_effect
from tracetruth.simulator.machine import load_machine
from tracetruth.simulator.noise import Noise
from tracetruth.simulator.program import checked_parameters, find_program
from tracetruth.simulator.setup import Setup
from tracetruth.simulator.survey import Survey
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream
from tracetruth.support.text import Settings, validate

Change = TypeVar("Change", bound=Effect)


class ProgramTable(Settings):
    """Further keys are the program's own parameters."""

    model_config = ConfigDict(extra="allow")

    name: str | None = None
    trace: str | None = None
    ranks: PositiveInt | None = None
    threads: PositiveInt = 1
    complete: bool = True
    """False for a program that may have problems of its own, which the truth then cannot list."""


class OutputTable(Settings):
    data: Literal["trace", "profile"] = "trace"
    counters: bool = False


class RunTables(Settings):
    format: int = 1
    description: str = ""
    seed: int = 1
    program: ProgramTable
    machine: dict[str, Any] | str | None = None
    noise: Noise | None = None
    runtime: dict[str, Any] = Field(default_factory=dict)
    cause: list[dict[str, Any]] = Field(default_factory=list)
    effect: list[dict[str, Any]] = Field(default_factory=list)
    flaws: dict[str, Any] | None = None
    output: OutputTable = OutputTable()


_DEFAULT_MACHINE = "cluster"
_DEFAULT_RANKS = 8


def run_tables(scenario: Scenario) -> RunTables:
    return validate(RunTables, scenario.tables, scenario.name)


def setup_of(scenario: Scenario) -> Setup:
    """The scenario's program on its machine, before any cause or effect."""
    tables = run_tables(scenario)
    table = tables.program
    if (table.name is None) == (table.trace is None):
        raise InputError(f"{scenario.name}: [program] needs either a name or a trace.")
    program = find_program(table.name or "", scenario.folder)
    machine = tables.machine or {}
    if isinstance(machine, Mapping) and "file" not in machine:
        machine = {"preset": _DEFAULT_MACHINE, **machine}
    return Setup(
        program,
        ranks=table.ranks or (_DEFAULT_RANKS if table.threads == 1 else 1),
        threads=table.threads,
        parameters=checked_parameters(program, table.model_extra or {}),
        machine=load_machine(machine, scenario.folder),
        noise=tables.noise or Noise(),
        seed=scenario.seed,
        runtime=tables.runtime,
        counters=tables.output.counters,
    )


@dataclass(frozen=True)
class Injections:
    scenario: Scenario
    """With every pick made."""
    effects: tuple[Effect, ...]
    causes: tuple[Cause, ...]
    """Those that the scenario lists, then those that the program has by nature."""


def injections_of(scenario: Scenario, setup: Setup, survey: Survey) -> Injections:
    tables = run_tables(scenario)
    resolved = dict(scenario.tables)

    def read(key: str, listed: list[dict[str, Any]], parse: Callable[[Mapping[str, Any], str], Change]) -> list[Change]:
        changes: list[Change] = []
        picked: list[dict[str, Any]] = []
        for number, table in enumerate(listed):
            try:
                taken = [str(earlier.get("region")) for earlier in picked]
                picked.append(with_picks(table, survey, Stream(scenario.seed, key, number), taken))
                changes.append(parse(picked[-1], "Its table"))
                changes[-1].check(survey)
            except InputError as error:
                message = str(error).removeprefix("Its table: ")
                raise InputError(f"{scenario.name}, {key} {number + 1}: {message}") from error
            resolved[key] = picked
        return changes

    effects, causes = read("effect", tables.effect, parse_effect), read("cause", tables.cause, parse_cause)
    return Injections(replace(scenario, tables=resolved), tuple(effects), (*causes, *natural_causes(setup)))
