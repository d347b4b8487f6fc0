"""From the tables of a scenario with a `[program]` to a setup and its causes."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from pydantic import ConfigDict, Field, PositiveInt

from tracetruth.data.region_names import known_region
from tracetruth.data.trace import Trace
from tracetruth.formats.registry import read
from tracetruth.scenarios.picks import with_picks
from tracetruth.scenarios.scenario import Scenario, path_or_recording
from tracetruth.simulator.cause import Cause, Effect, natural_causes, parse_cause, parse_effect
from tracetruth.simulator.engine.flaws import Flaws
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.growing.program import grown_setup
from tracetruth.simulator.machine.description import load_machine, machine_table
from tracetruth.simulator.machine.noise import Noise
from tracetruth.simulator.natural_contention import natural_contention
from tracetruth.simulator.openmp.policy import policy_of
from tracetruth.simulator.program import checked_parameters, find_program
from tracetruth.simulator.replay.preparation import replay_setup
from tracetruth.simulator.size import check_size
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream
from tracetruth.support.text import Settings, validate

Change = TypeVar("Change", bound=Effect)


class ProgramTable(Settings):
    """Further keys are the program's own parameters."""

    model_config = ConfigDict(extra="allow")

    name: str | None = None
    trace: str | None = None
    """A path, or the name of a recording that ships with the package."""
    iteration_region: str | None = None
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
    machine: dict[str, Any] = Field(default_factory=dict)
    noise: Noise | None = None
    runtime: dict[str, Any] = Field(default_factory=dict)
    cause: list[dict[str, Any]] = Field(default_factory=list)
    effect: list[dict[str, Any]] = Field(default_factory=list)
    flaws: Flaws = Flaws()
    output: OutputTable = OutputTable()


_DEFAULT_MACHINE = "cluster"
_DEFAULT_RANKS = 8


def run_tables(scenario: Scenario) -> RunTables:
    tables = validate(RunTables, scenario.tables, scenario.name)
    policy_of(tables.runtime)  # A program without threads would never look at it.
    return tables


def setup_of(scenario: Scenario) -> Setup:
    """The scenario's program on its machine, before any cause or effect."""
    tables = run_tables(scenario)
    table = tables.program
    if (table.name is None) == (table.trace is None):
        raise InputError(f"{scenario.name}: [program] needs either a name or a trace.")
    if table.trace is not None:
        return at_its_ranks(scenario, replay_setup_of(scenario, trace_at(table.trace, scenario.folder)))
    program = find_program(table.name or "", scenario.folder)
    setup = Setup(
        program,
        ranks=table.ranks or (1 if "threads" in table.model_fields_set else _DEFAULT_RANKS),
        threads=table.threads,
        parameters=checked_parameters(program, table.model_extra or {}),
        machine=load_machine(tables.machine, scenario.folder, default=_DEFAULT_MACHINE),
        noise=tables.noise or Noise(),
        seed=scenario.seed,
        runtime=tables.runtime,
        counters=tables.output.counters,
    )
    check_size(setup)
    return setup


def replay_setup_of(scenario: Scenario, trace: Trace) -> Setup:
    """On the recorded ranks."""
    tables = run_tables(scenario)
    given = sorted(tables.program.model_fields_set - {"trace", "iteration_region", "ranks"})
    for key in given + ["[noise]"] * (tables.noise is not None) + ["counters"] * tables.output.counters:
        raise InputError(f"{scenario.name}: a replay takes {key} from its trace. Leave it out.")
    # The machine of a grown replay need not fit the recorded ranks.
    machine = machine_table(tables.machine, scenario.folder) if tables.program.ranks in (None, trace.ranks) else {}
    setup = replay_setup(trace, machine, tables.program.iteration_region)
    return replace(setup, seed=scenario.seed, runtime=tables.runtime)


def at_its_ranks(scenario: Scenario, replay: Setup) -> Setup:
    """The replay, grown if the scenario asks for more ranks than were recorded."""
    tables = run_tables(scenario)
    if (ranks := tables.program.ranks or replay.ranks) == replay.ranks:
        return replay
    return grown_setup(replay, ranks, machine_table(tables.machine, scenario.folder))


def trace_at(name: str, folder: Path) -> Trace:
    trace = read(path_or_recording(name, folder))
    if not isinstance(trace, Trace):
        raise InputError(f"{name} is not a trace, and only a trace has the events that a replay needs.")
    if not len(trace.visits):
        raise InputError(f"{name} enters no region, so there is nothing to replay.")
    return trace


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

    def parsed(
        key: str, listed: list[dict[str, Any]], parse: Callable[[Mapping[str, Any], str], Change]
    ) -> list[Change]:
        changes: list[Change] = []
        picked: list[dict[str, Any]] = []
        for number, table in enumerate(listed):
            try:
                taken = [str(earlier.get("region")) for earlier in picked]
                picked.append(
                    with_picks(_with_full_name(table, survey), survey, Stream(scenario.seed, key, number), taken)
                )
                changes.append(parse(picked[-1], "Its table"))
                changes[-1].check(survey)
            except InputError as error:
                message = str(error).removeprefix("Its table: ")
                raise InputError(f"{scenario.name}, {key} {number + 1}: {message}") from error
            resolved[key] = picked
        return changes

    effects, causes = parsed("effect", tables.effect, parse_effect), parsed("cause", tables.cause, parse_cause)
    # A listed cause that makes a natural one worse is still one problem.
    listed = {_identity(cause, survey) for cause in causes}
    natural = [cause for cause in natural_causes(setup) if _identity(cause, survey) not in listed]
    natural += natural_contention(setup, survey)
    return Injections(replace(scenario, tables=resolved), tuple(effects), (*causes, *natural))


def _with_full_name(table: dict[str, Any], survey: Survey) -> dict[str, Any]:
    """A region may be given by its short name. One that is unknown is left for the cause's own check."""
    if isinstance(region := table.get("region"), str):
        with suppress(InputError):
            return {**table, "region": known_region(region, survey.regions)}
    return table


def _identity(cause: Cause, survey: Survey) -> tuple[str | None, ...]:
    entry = cause.describe(survey)
    return entry.kind, entry.resource, entry.region
