"""Running a setup to its end, and saying why if it has none."""

import gc
import inspect
import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache

import numpy as np
import simpy

from tracetruth.assembly.assemble import assemble
from tracetruth.data.definitions import Region
from tracetruth.simulator.engine.clock import Program, to_ns
from tracetruth.simulator.engine.counters import cycles_per_s
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.simulation import Simulation, WholeRunError
from tracetruth.simulator.engine.source import failed_line, main_region, suspended_line
from tracetruth.simulator.engine.survey import Run, Survey
from tracetruth.simulator.mpi.matching import Request
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.mpi.records import FINALIZE, INIT
from tracetruth.simulator.mpi.world import World
from tracetruth.simulator.noted.noting import NeedsSimPyError
from tracetruth.simulator.noted.timing import compiled_run
from tracetruth.simulator.replay.player import replayed
from tracetruth.simulator.replay.retiming import retimed_run
from tracetruth.support import limits
from tracetruth.support.errors import InputError
from tracetruth.support.wording import numbered

__all__ = ["Run", "run", "simulated"]

_MOST_BLOCKED_SHOWN = 12


def run(setup: Setup) -> Run:
    """In compiled code if no order depends on time, and else under SimPy. Both give the same run."""
    limits.RANKS.check(setup.ranks * setup.threads, "The program")
    with _collector_paused():
        with suppress(NeedsSimPyError):
            return retimed_run(setup) if setup.program is replayed else compiled_run(setup)
        return simulated(Simulation(setup))


def simulated(simulation: Simulation) -> Run:
    """Under SimPy."""
    setup, main = simulation.setup, main_region(simulation.setup.program)
    ranks = [Rank(simulation, rank) for rank in range(setup.ranks)]
    skews_ns = simulation.noise.launch_skews_ns()
    mains = [_main(rank, main, skew_ns) for rank, skew_ns in zip(ranks, skews_ns, strict=True)]
    processes = [simulation.clock.process(main) for main in mains]
    _run_clock(simulation.clock, dict(zip(processes, mains, strict=True)))
    if any(process.is_alive for process in processes):
        raise InputError(_deadlock_report(simulation, mains))
    simulation.part(World).check_collectives_ended()
    return _finished(simulation)


def _finished(simulation: Simulation) -> Run:
    setup, recorder = simulation.setup, simulation.recorder
    first_ns, last_ns = recorder.stop()
    survey = Survey.of(
        simulation.tallies,
        simulation.regions,
        np.array(simulation.moves, np.int64).reshape(-1, 3) - (0, 0, first_ns),
        runtime_s=(last_ns - first_ns) / 1e9,
        ranks=setup.ranks,
        threads=setup.threads,
        placement=simulation.placement,
        trace=cache(lambda: assemble(*recorder.finish(cycles_per_s(setup.machine) if setup.counters else None))),
    )
    stall_s = simulation.worst_noise_stall_ns / 1e9
    return Run(survey.runtime_s, simulation.order_matters, stall_s, survey.trace, lambda: survey)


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


def _main(rank: Rank, main: Region, launch_skew_ns: int) -> Program:
    setup = rank.simulation.setup
    try:
        body = setup.program(rank, **setup.parameters)
        if not hasattr(body, "gi_frame"):
            raise InputError("The program is not a generator. Write `yield from` before each call that takes time.")
        yield from body if setup.copied else _within_main(rank, main, body, launch_skew_ns)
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


def _within_main(rank: Rank, main: Region, body: Program, launch_skew_ns: int) -> Program:
    setup = rank.simulation.setup
    # One process with several threads is a pure OpenMP program.
    uses_mpi = setup.ranks > 1 or setup.threads == 1
    with rank.region(main):
        if uses_mpi:
            with rank.region(INIT):
                rank.now_ns += to_ns(setup.machine.startup_s) + launch_skew_ns
        yield from body
        if uses_mpi:
            with rank.region(FINALIZE):
                pass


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
