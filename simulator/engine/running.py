"""Running a setup to its end, and saying why if it has none."""

import gc
import inspect
import struct
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

import simpy

from tracetruth.assembly.assemble import assemble
from tracetruth.data.definitions import Paradigm, Region
from tracetruth.data.trace import Trace
from tracetruth.simulator.engine.clock import Program, to_ns
from tracetruth.simulator.engine.counters import cycles_per_s
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.simulation import Simulation, WholeRunError
from tracetruth.simulator.engine.source import failed_line, suspended_line
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.mpi.matching import Request
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.mpi.world import World
from tracetruth.support import limits
from tracetruth.support.errors import InputError
from tracetruth.support.wording import numbered

_MOST_BLOCKED_SHOWN = 12


class Run:
    """A finished simulation. Its trace is put together only when asked for, since a twin needs just the runtime."""

    def __init__(self, simulation: Simulation) -> None:
        setup, recorder = simulation.setup, simulation.recorder
        first_ns, last_ns = recorder.stop()
        self.runtime_s = (last_ns - first_ns) / 1e9
        self.order_matters = simulation.order_matters
        self.worst_noise_stall_s = simulation.worst_noise_stall_ns / 1e9
        self.survey = Survey.of(
            simulation.tallies,
            simulation.regions,
            runtime_s=self.runtime_s,
            ranks=setup.ranks,
            threads=setup.threads,
            iterations=max(simulation.iterations_begun_ns, default=-1) + 1,
            iteration_starts_s=tuple((time_ns - first_ns) / 1e9 for time_ns in _iteration_starts_ns(simulation)),
            placement=simulation.placement,
            trace=cache(lambda: assemble(*recorder.finish(cycles_per_s(setup.machine) if setup.counters else None))),
        )

    @property
    def trace(self) -> Trace:
        return self.survey.trace()


def _iteration_starts_ns(simulation: Simulation) -> list[int]:
    begun_ns = simulation.iterations_begun_ns
    starts_ns = [max(simulation.loop_ended_ns, *begun_ns.values())] if begun_ns else []
    for iteration in range(max(begun_ns, default=-1), -1, -1):
        starts_ns.append(begun_ns.get(iteration, starts_ns[-1]))
    return starts_ns[::-1]


def run(setup: Setup) -> Run:
    limits.RANKS.check(setup.ranks * setup.threads, "The program")
    with _collector_paused():
        return simulated(Simulation(setup))


def simulated(simulation: Simulation) -> Run:
    """A function of its own, so that the actors are garbage by the time the collector first looks at them."""
    setup = simulation.setup
    ranks = [Rank(simulation, rank) for rank in range(setup.ranks)]
    skews_ns = simulation.noise.launch_skews_ns()
    mains = [_main(rank, skew_ns) for rank, skew_ns in zip(ranks, skews_ns, strict=True)]
    processes = [simulation.clock.process(main) for main in mains]
    _run_clock(simulation.clock, dict(zip(processes, mains, strict=True)))
    if any(process.is_alive for process in processes):
        raise InputError(_deadlock_report(simulation, mains))
    simulation.part(World).check_collectives_ended()
    return Run(simulation)


@contextmanager
def _collector_paused() -> Iterator[None]:
    # A run makes millions of small objects and hardly any cycles; looking for cycles would double its time.
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _main(rank: Rank, launch_skew_ns: int) -> Program:
    setup = rank.simulation.setup
    try:
        body = setup.program(rank, **setup.parameters)
        if not hasattr(body, "gi_frame"):
            raise InputError("The program is not a generator. Write `yield from` before each call that takes time.")
        yield from body if setup.recorded else _within_main(rank, body, launch_skew_ns)
        rank.announce("")
    except WholeRunError:
        raise
    except Exception as error:
        file, line = failed_line(error)
        place = f"{file}, line {line}, on rank {rank.rank}" if file else f"On rank {rank.rank}"
        raise InputError(f"{place}: {_cause_of(error)}") from error


def _cause_of(error: Exception) -> str:
    if isinstance(error, struct.error):
        return "A time, size or tag is not a whole number below 2**63."
    if isinstance(error, AttributeError) and isinstance(error.obj, Request) and error.name in ("nbytes", "payload"):
        return f"A receive has no `{error.name}` until it is complete. Wait for it first."
    return str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"


def _within_main(rank: Rank, body: Program, launch_skew_ns: int) -> Program:
    setup = rank.simulation.setup
    # One process with several threads is a pure OpenMP program.
    uses_mpi = setup.ranks > 1 or setup.threads == 1
    with rank.region(_main_region(setup.program)):
        if uses_mpi:
            with rank.region(Region("MPI_Init", Paradigm.MPI, file="MPI")):
                rank.now_ns += to_ns(setup.machine.startup_s) + launch_skew_ns
        yield from body
        if uses_mpi:
            with rank.region(Region("MPI_Finalize", Paradigm.MPI, file="MPI")):
                pass


def _main_region(program: Callable[..., Program]) -> Region:
    code = getattr(inspect.unwrap(program), "__code__", None)
    return Region("main", file=Path(code.co_filename).name, line=code.co_firstlineno) if code else Region("main")


def _run_clock(clock: simpy.Environment, mains: dict[simpy.Process, Program]) -> None:
    try:
        clock.run()
    except RuntimeError as error:
        if clock.active_process not in mains or "Invalid yield value" not in str(error):
            raise
        file, line = suspended_line(mains[clock.active_process])
        raise InputError(f"{file}, line {line}: write `yield from` here, not `yield`.") from error


def _deadlock_report(simulation: Simulation, mains: list[Program]) -> str:
    lines = ["Deadlock: no rank can go on."]
    blocked = sorted((actor.rank, actor.thread, actor.waiting) for actor in simulation.actors if actor.waiting)
    for rank, thread, (describe, *arguments) in blocked[:_MOST_BLOCKED_SHOWN]:
        file, line = suspended_line(mains[rank]) if thread == 0 else ("", 0)
        who = f"rank {rank}" + (f", thread {thread}," if thread else "")
        lines.append(f"  {who} is {describe(*arguments)}" + (f" ({file}, line {line})" if file else ""))
    if len(blocked) > _MOST_BLOCKED_SHOWN:
        lines.append(f"  and {len(blocked) - _MOST_BLOCKED_SHOWN} more are blocked")
    ended = [rank for rank, main in enumerate(mains) if inspect.getgeneratorstate(main) == inspect.GEN_CLOSED]
    if ended:
        lines.append(f"  {numbered('rank', ended)} had already ended")
    return "\n".join(lines)
