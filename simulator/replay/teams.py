"""The parallel regions of a real trace as plans, so that their waiting and scheduling are simulated anew."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from tracetruth.data.columns import NONE
from tracetruth.data.definitions import Region, Role
from tracetruth.data.events import Kind
from tracetruth.data.trace import Trace
from tracetruth.model.strands import TaskGraph
from tracetruth.model.threads import Threads, constructs
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.simulation import Simulation
from tracetruth.simulator.engine.work import OUTSIDE_LOOP, Site, Work, WorkChange
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp import plan
from tracetruth.simulator.openmp.parallel import parallel_region
from tracetruth.simulator.openmp.runtime import Runtime
from tracetruth.simulator.replay.team_plans import Rebuilder, line_of
from tracetruth.simulator.replay.team_visits import CannotRebuildError, Stretches, Visit, owners_items


@dataclass(frozen=True)
class RecordedTeam:
    join_event: int
    size: int
    line: plan.Line
    iteration: int
    root: plan.Block


class RecordedTeams:
    """Raises CannotRebuildError for a trace whose threads must keep their recorded order instead."""

    def __init__(self, trace: Trace, stretches: Stretches) -> None:
        if not len(trace.teams):
            raise CannotRebuildError("it has none")
        graph = TaskGraph(Threads(trace))
        _check(graph)
        items, tasks = owners_items(graph, stretches), len(trace.tasks)
        spawns = _spawns(graph)
        rebuilder = Rebuilder(spawns)
        for task, spawn in spawns.items():
            spawn.body = rebuilder.own_steps(items[task])
        teams = trace.teams
        self.by_fork: dict[int, RecordedTeam] = {}
        for rows in np.split(np.arange(len(teams)), np.cumsum(graph.threads.team_size)[:-1]):
            threads = [items[tasks + row] for row in rows.tolist()]
            outermost = next((item.region for item in threads[0] if isinstance(item, Visit)), Region(""))
            steps, line = rebuilder.team_steps(threads), line_of(outermost)
            # The region's last barrier comes with every plan.
            last = next((step for step in reversed(steps) if not isinstance(step, plan.OnThread)), None)
            if isinstance(last, plan.Barrier) and last.implicit:
                steps.remove(last)
                line = line._replace(last=last.line.number)
            fork, join = int(teams.fork_event[rows[0]]), int(teams.join_event[rows[0]])
            iteration = int(stretches.iteration[(fork + join) // 2])
            self.by_fork[fork] = RecordedTeam(join, len(rows), line, iteration, plan.Block(steps))
        self._costs = _costs(graph)
        self._regions = trace.definitions.regions

    def would_move(self, setup: Setup, iterations: int) -> bool:
        """Whether the run changes work that was dealt out dynamically, and does so whichever thread has it."""

        def follows_the_work(change: WorkChange) -> bool:
            places = product(range(setup.ranks), range(OUTSIDE_LOOP, iterations))
            return all(
                len({change.apply(Work(1.0), Site(rank, thread, number, True)) for thread in range(setup.threads)}) == 1
                for rank, number in places
            )

        moving = [change for change in setup.work_changes if change.region in self._dealt_regions]
        return bool(moving) and all(map(follows_the_work, moving))

    @cached_property
    def _dealt_regions(self) -> set[str | None]:
        return {
            plan.region_of(inner)
            for step in plan.walk([team.root for team in self.by_fork.values()])
            if isinstance(step, plan.Spawn) or (isinstance(step, plan.Loop) and step.schedule != "static")
            for inner in plan.walk(step.body, into_tasks=False)
        }

    def play(self, mpi: Rank, fork_event: int) -> Program:
        """Record everything from this FORK to its JOIN, both included."""
        simulation, team = mpi.simulation, self.by_fork[fork_event]
        simulation.part(self._prepare)
        root = plan.copied(team.root)
        if "scheduler" in simulation.setup.runtime:
            for step in plan.walk([root]):
                if isinstance(step, plan.Spawn):
                    step.priority = 0
        mpi.move_to_iteration(team.iteration)
        yield from parallel_region(mpi, root, team.size, team.line)

    def _prepare(self, simulation: Simulation) -> None:
        simulation.part(Runtime).assume(self._costs)
        for region in self._regions:
            simulation.regions.setdefault(region.name, region)


def _check(graph: TaskGraph) -> None:
    trace, threads = graph.threads.trace, graph.threads
    teams = trace.teams
    if trace.is_stream.any():
        raise CannotRebuildError("the trace has GPU streams")
    if np.any(threads.enclosing != NONE):
        raise CannotRebuildError("they are nested")
    if NONE in teams.fork_event or NONE in teams.join_event or NONE in teams.end_event or NONE in graph.creator:
        raise CannotRebuildError("some of their records are missing")
    if np.any(trace.thread_of[trace.events.location[teams.fork_event]]):
        raise CannotRebuildError("a thread other than the master forks them")
    outside = (threads.member == NONE) & (trace.events.kind != Kind.TEAM_END)
    if np.any(trace.thread_of[trace.events.location[outside & (trace.events.kind > Kind.LEAVE)]]):
        raise CannotRebuildError("their threads also work outside them")


def _spawns(graph: TaskGraph) -> dict[int, plan.Spawn]:
    """Each task without its body. Its priority is how early it began, which keeps the recorded order."""
    trace, first = graph.threads.trace, graph.ends[0]
    tasks = np.flatnonzero(first != NONE)
    tasks = tasks[np.argsort(graph.strands.start_ns[first[tasks]], kind="stable")]
    reads: dict[int, list[int]] = {}
    for before, after in ((trace.task_edges.before, trace.task_edges.after), graph.inferred):
        for earlier, later in zip(before.tolist(), after.tolist(), strict=True):
            reads.setdefault(later, []).append(earlier)
    spawns = {}
    for place, task in enumerate(tasks.tolist()):
        region = trace.definitions.regions[trace.visits.region[trace.tasks.visit[task]]]
        untied = region.role == Role.TASK_UNTIED
        spawns[task] = plan.Spawn([], line_of(region), tuple(reads.get(task, ())), (task,), -place, untied)
    return spawns


def _costs(graph: TaskGraph) -> dict[str, float]:
    """The runtime's costs as the trace shows them."""
    threads, trace, strands = graph.threads, graph.threads.trace, graph.strands
    time_ns, teams, visits, locks = trace.events.time_ns, trace.teams, trace.visits, trace.locks
    visit, barrier = threads.barriers
    stops = strands.last_event[np.searchsorted(strands.last_event, visits.leave_event[visit], side="right") - 1]
    opened_ns = np.zeros(barrier.max(initial=NONE) + 1, dtype=np.int64)
    np.maximum.at(opened_ns, barrier, time_ns[stops])
    is_task = strands.owner < len(trace.tasks)
    back_to_back = is_task[1:] & is_task[:-1] & (strands.first_event[1:] > strands.last_event[:-1])
    handed = threads.contended
    measured_ns = {
        "fork_s": (time_ns[teams.begin_event + 1] - time_ns[teams.fork_event])
        + (time_ns[teams.join_event] - time_ns[teams.end_event]),
        "barrier_s": visits.leave_ns[visit] - opened_ns[barrier],
        "create_s": visits.exclusive_ns[constructs(trace, [Role.TASK_CREATE])[visits.region]],
        "switch_s": (strands.start_ns[1:] - strands.end_ns[:-1])[back_to_back],
        "lock_s": locks.acquire_ns[handed] - locks.release_ns[handed - 1],
    }
    # The lower quartile for switches, because the pause between two tasks may also hold a wait.
    return {
        name: max(float(np.quantile(spans, 0.25 if name == "switch_s" else 0.5)), 0.0) / 1e9 if len(spans) else 0.0
        for name, spans in measured_ns.items()
    } | {"chunk_s": 0.0}
