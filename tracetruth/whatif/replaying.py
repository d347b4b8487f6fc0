"""Replaying a trace: as it was, with causes injected, with findings removed, or on another machine."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tracetruth.data.finding import Finding
from tracetruth.data.trace import Trace
from tracetruth.ground_truth.case import Case, with_origin
from tracetruth.ground_truth.cases.run import make_run
from tracetruth.scenarios.draws import drawn
from tracetruth.scenarios.runs import replay_setup_of, trace_at
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.machine.description import machine_table
from tracetruth.simulator.replay.preparation import script_of
from tracetruth.support.errors import InputError
from tracetruth.support.text import read_toml
from tracetruth.whatif.removal import Choice, without_findings

Tables = Iterable[Mapping[str, Any]]


@dataclass(frozen=True)
class Replay(Case):
    """A case whose data is the replayed trace."""

    recorded_runtime_s: float
    runtime_s: float
    removed: tuple[Finding, ...] = ()

    @property
    def saved_s(self) -> float:
        """Negative where the replay is slower than the recording."""
        return self.recorded_runtime_s - self.runtime_s


def replay(
    trace: str | Path | Trace,
    *,
    inject: str | Path | Tables = (),
    machine: str | Path | Mapping[str, Any] | None = None,
    remove: Choice | Iterable[Choice] = (),
    fixes: Tables = (),
    iteration_region: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Replay:
    """Run a trace again, with its recorded work and communication and its waiting simulated anew.

    `inject` is `[[cause]]` tables, or a file that holds them. `machine` is a preset, a file or a table. `remove` says
    which findings to take out: any detector's, a file of them, numbers from 1 as `analyze` reports them, or `"all"`.
    `fixes` are `[[effect]]` tables such as `even_out` and `speed_up`. `settings` changes values by dotted key, such as
    `{"machine.speed": 2}`.
    """
    start = _injections(Path(inject)) if isinstance(inject, str | Path) else Scenario({"cause": list(inject)}, "replay")
    changes = {
        "program": {"trace": "(in memory)" if isinstance(trace, Trace) else str(trace)},
        "effect": [*start.tables.get("effect", ()), *fixes],
        **({} if machine is None else {"machine": machine_table(machine)}),
        **({} if iteration_region is None else {"program.iteration_region": iteration_region}),
    }
    scenario = drawn(start.changed(changes).changed(settings or {}))
    recorded = trace if isinstance(trace, Trace) else trace_at(str(trace), Path())
    scenario, setup, removed = without_findings(scenario, replay_setup_of(scenario, recorded), remove)
    case = with_origin(make_run(scenario, setup), scenario)
    return Replay(case.data, case.truth, script_of(setup).trace.runtime_s, case.truth.runtime_s or 0.0, tuple(removed))


def _injections(path: Path) -> Scenario:
    """A whole scenario will do: its program, machine and noise give way to the trace."""
    tables = Scenario(read_toml(path), str(path)).tables
    if not tables.get("cause") and not tables.get("effect"):
        raise InputError(f"{path} has nothing to inject. It needs at least one [[cause]] table.")
    simulated_only = ("program", "machine", "noise", "output") if "program" in tables else ()
    return Scenario({key: value for key, value in tables.items() if key not in simulated_only}, str(path), path.parent)
