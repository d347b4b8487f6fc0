"""What a replay needs to know about a trace, worked out once for all its twins."""

from collections import defaultdict
from copy import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tracetruth.assembly.mpi_calls import inside_calls
from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import Region
from tracetruth.data.wait_states import WaitState
from tracetruth.model.edges import Edges
from tracetruth.model.mpi_dependences import certain_by_state
from tracetruth.model.pricing import Change
from tracetruth.model.run import Run
from tracetruth.model.thread_dependences import thread_edges
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.simulation import WholeRunError
from tracetruth.simulator.replay.calls import Call, recorded_calls
from tracetruth.simulator.replay.team_visits import CannotRebuildError, Stretches
from tracetruth.simulator.replay.teams import RecordedTeams


@dataclass(frozen=True)
class Gates:
    """Edges by event. A gate opens when all the events that feed it have happened."""

    feeds: dict[int, list[int]]
    waits_for: dict[int, list[int]]
    sources: list[int]
    """How many events feed each gate."""


class Script:
    """A run, and what each of its stretches costs in this replay."""

    def __init__(self, run: Run) -> None:
        self.run = run
        self.trace = trace = run.trace
        self.dependences, self.iterations, self.work = run.dependences, run.iterations, run.work
        self.cost_ns = self.dependences.cost_ns
        by_name = {region.name: region for region in trace.definitions.regions}
        self.work_regions = [by_name.get(name, Region(name)) for name in self.work.names]
        self.locations_of: dict[int, list[int]] = defaultdict(list)
        for index, location in enumerate(trace.definitions.locations):
            self.locations_of[location.rank].append(index)

    def changed(self, change: Change) -> "Script":
        other = copy(self)
        other.cost_ns = self.cost_ns.copy()
        change.apply(other.cost_ns)
        vars(other).pop("_teams", None)  # Their plans hold the old costs.
        return other

    @cached_property
    def is_inside_call(self) -> Flags:
        return inside_calls(self.trace)

    @cached_property
    def calls(self) -> dict[int, Call]:
        """For a network that is simulated anew: each call that moves data, by its LEAVE event."""
        return recorded_calls(self.trace, self.is_inside_call)

    @cached_property
    def _teams(self) -> RecordedTeams | CannotRebuildError:
        length_ns = self.trace.events.until_next_ns() - (self.dependences.cost_ns - self.cost_ns)
        stretches = Stretches(length_ns, self.iterations.of_event, self.work.of_stretch, self.work_regions)
        try:
            return RecordedTeams(self.trace, stretches)
        except CannotRebuildError as error:
            return error

    def teams_to_rebuild(self, setup: Setup) -> RecordedTeams | None:
        """Threads keep their recorded order, which is exact, unless this run would have scheduled them otherwise."""
        if not setup.runtime and not (setup.work_changes and len(self.trace.teams)):
            return None
        if isinstance(self._teams, RecordedTeams):
            return self._teams if setup.runtime or self._teams.would_move(setup, self.iterations.count) else None
        if setup.runtime:
            raise WholeRunError(f"The trace's parallel regions cannot be scheduled anew, because {self._teams}.")
        return None

    @cached_property
    def recorded_gates(self) -> Gates:
        """With the blocking that the recorded MPI library showed."""
        return self._gates(self.dependences.edges)

    @cached_property
    def remaining_gates(self) -> Gates:
        """Those that `calls` do not stand for."""
        parts = [thread_edges(self.trace)]
        collectives = [event for event, call in self.calls.items() if call.collective]
        for state, edges in certain_by_state(self.trace).items():
            simulated = list(self.calls) if state is WaitState.LATE_SENDER else collectives
            parts.append(edges.with_targets(~np.isin(edges.target_event, simulated)))
        return self._gates(Edges.joined(parts))

    def _gates(self, edges: Edges) -> Gates:
        # An edge that closes a cycle, as bad clocks can make one, would be a deadlock here.
        position = np.empty(len(self.trace.events), np.int64)
        position[self.dependences.order] = np.arange(len(position))
        last = np.full(edges.groups, NONE)
        np.maximum.at(last, edges.source_group, position[edges.source_event])
        usable = (last[edges.target_group] != NONE) & (last[edges.target_group] < position[edges.target_event])
        needed = np.isin(edges.source_group, edges.target_group[usable])
        return Gates(
            _by_event(edges.source_event[needed], edges.source_group[needed]),
            _by_event(edges.target_event[usable], edges.target_group[usable]),
            np.bincount(edges.source_group, minlength=edges.groups).tolist(),
        )


def _by_event(events: Ints, groups: Ints) -> dict[int, list[int]]:
    by_event: dict[int, list[int]] = {}
    for event, group in zip(events.tolist(), groups.tolist(), strict=True):
        by_event.setdefault(event, []).append(group)
    return by_event
