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
from tracetruth.scenarios.runs import at_its_ranks, replay_setup_of, trace_at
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
    pattern: str = ""
    """For a replay on more ranks: the pattern of communication that was found and extended, in words."""

    @property
    def saved_s(self) -> float:
        """Negative where the replay is slower than the recording."""
        return self.recorded_runtime_s - self.runtime_s


def replay(
    trace: str | Path | Trace,
    *,
    ranks: int | None = None,
    inject: str | Path | Tables = (),
    machine: str | Path | Mapping[str, Any] | None = None,
    remove: Choice | Iterable[Choice] = (),
    fixes: Tables = (),
    iteration_region: str | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Replay:
    """Run a trace again, with its recorded work and communication and its waiting simulated anew.

    Args:
        trace: A trace, its path, or the name of a recording that ships with the package.
        ranks: Grow the run to this many ranks, each with as much work as a recorded one (weak scaling).
        inject: `[[cause]]` tables, or a file that holds them. Their ranks count in the grown run.
        machine: A preset, a machine file or its table. What it leaves out is fitted from the trace.
        remove: Findings to take out: any detector's, a file of them, numbers from 1 as `analyze` reports them for
            the recording, or `"all"`.
        fixes: `[[effect]]` tables, such as `even_out` and `speed_up`.
        iteration_region: A region that is entered once in each time step, if the loop is not found by itself.
        settings: Changes by dotted key, such as `{"machine.speed": 2}`.

    >>> replay("mpi01", fixes=[{"kind": "even_out", "region": "radiate"}]).saved_s > 0.3
    True
    >>> replay("balanced", ranks=64).data.ranks
    64
    """
    start = _injections(Path(inject)) if isinstance(inject, str | Path) else Scenario({"cause": list(inject)}, "replay")
    changes = {
        "program": {"trace": "(in memory)" if isinstance(trace, Trace) else str(trace)},
        "effect": [*start.tables.get("effect", ()), *fixes],
        **({} if ranks is None else {"program.ranks": ranks}),
        **({} if machine is None else {"machine": machine_table(machine)}),
        **({} if iteration_region is None else {"program.iteration_region": iteration_region}),
    }
    scenario = drawn(start.changed(changes).changed(settings or {}))
    recorded = trace if isinstance(trace, Trace) else trace_at(str(trace), Path())
    scenario, setup, removed = without_findings(scenario, replay_setup_of(scenario, recorded), remove)
    setup = at_its_ranks(scenario, setup)
    case = with_origin(make_run(scenario, setup), scenario)
    times_s = script_of(setup).trace.runtime_s, case.truth.runtime_s or 0.0
    return Replay(case.data, case.truth, *times_s, tuple(removed), setup.grown)


def _injections(path: Path) -> Scenario:
    """A whole scenario will do: its program, machine and noise give way to the trace."""
    tables = Scenario(read_toml(path), str(path)).tables
    if not tables.get("cause") and not tables.get("effect"):
        raise InputError(f"{path} has nothing to inject. It needs at least one [[cause]] table.")
    simulated_only = ("program", "machine", "noise", "output") if "program" in tables else ()
    return Scenario({key: value for key, value in tables.items() if key not in simulated_only}, str(path), path.parent)
