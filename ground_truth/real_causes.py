"""Cause tables as plans for a real program: one with the cause present, and one for its twin."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.truth import TrueCause
from tracetruth.ground_truth.real_survey import RealProgram
from tracetruth.recorder.plans import ANY_THREAD, MOST_CAUSES, Lane, Means, Plan, Planting
from tracetruth.scenarios.draws import drawn
from tracetruth.scenarios.picks import with_picks
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.cause import InRegion, parse_cause
from tracetruth.simulator.causes.core_and_file_contention import CoreContention
from tracetruth.simulator.causes.memory_contention import MemoryContention
from tracetruth.simulator.causes.victims import check_place
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.engine.work import OUTSIDE_LOOP, Site, Work, WorkChange
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream
from tracetruth.support.text import as_word

KINDS = ("imbalance", "delay", "degradation", "variability", "critical_path_imbalance", "contention")
_MOST_NEIGHBOURS = 64
"""Threads, for each rank."""
_LEAST_SHARE = 0.05
"""Of the run, for a region that is to get an imbalance."""


@dataclass(frozen=True)
class RealCause:
    table: Mapping[str, Any]
    """With all that was drawn and picked."""
    entry: TrueCause
    present: Plan
    fixed: Plan


def check_kinds(scenario: Scenario) -> None:
    """What can be said before the program has run."""
    tables = drawn(scenario).tables
    causes = tables.get("cause")
    if tables.get("effect"):
        raise InputError(f"{scenario.name}: an [[effect]] cannot be planted in a real program, only a [[cause]].")
    if not causes or not isinstance(causes, list) or not all(isinstance(table, Mapping) for table in causes):
        raise InputError(f"{scenario.name} has nothing to inject. It needs at least one [[cause]] table.")
    if len(causes) > MOST_CAUSES:
        raise InputError(f"{scenario.name} has {len(causes)} causes, and a run takes {MOST_CAUSES} at most.")
    for number, table in enumerate(causes, 1):
        if (kind := as_word(str(table.get("kind", "")))) not in KINDS:
            raise InputError(
                f"{scenario.name}, cause {number}: the kind {kind!r} cannot be planted in a real program. "
                f"The choices are: {', '.join(KINDS)}."
            )


def any_cause(survey: Survey) -> Scenario:
    """One cause of any kind that suits the program, for each seed to draw."""
    where = {"region": {"pick": "any"}, "ranks": {"pick": 1}}
    stall = where | {"kind": "delay", "seconds": {"of_runtime": {"between": [0.06, 0.2]}}}
    kinds: list[dict[str, Any]] = [stall]
    if survey.iterations:
        onset = {"start": {"between": [0.2, 0.5]}}
        for_a_while = {"iterations": onset | {"length": 0.3}}
        rise = {"iterations": onset, "shape": {"choose": ["linear", "step"]}, "factor": {"between": [1.6, 3.0]}}
        kinds = [
            stall | {"iterations": {"start": {"between": [0.1, 0.9]}, "length": 1, "of": "region"}},
            where | rise | {"kind": "degradation"},
            where | for_a_while | {"kind": "variability", "factor": {"between": [2.5, 5.0]}},
            for_a_while | {"kind": "contention", "resource": "cpu", "ranks": {"pick": 1}},
        ]
    if shared := [
        region
        for region in sorted(survey.tallies)
        if len(survey.ranks_in(region)) > 1 and survey.share_of_runtime(region) >= _LEAST_SHARE
    ]:
        kinds.append(where | {"kind": "imbalance", "region": {"choose": shared}, "factor": {"between": [1.3, 2.2]}})
    return Scenario({"cause": [{"choose": kinds}]}, "The drawn case")


def real_causes(scenario: Scenario, program: RealProgram) -> list[RealCause]:
    """The scenario's causes, with the values that its seed draws and picks."""
    check_kinds(scenario)
    causes: list[RealCause] = []
    for number, table in enumerate(drawn(scenario).tables["cause"]):
        try:
            if isinstance(table.get("region"), str):
                table = {**table, "region": program.region_meant_by(table["region"])}
            taken = [str(earlier.table.get("region")) for earlier in causes]
            table = with_picks(table, program.survey, Stream(scenario.seed, "cause", number), taken)
            causes.append(_real_cause(table, program, scenario.seed))
        except InputError as error:
            message = str(error).removeprefix("Its table: ")
            raise InputError(f"{scenario.name}, cause {number + 1}: {message}") from error
    return causes


def _real_cause(table: Mapping[str, Any], program: RealProgram, seed: int) -> RealCause:
    cause = parse_cause(table, "Its table")
    if isinstance(cause, CoreContention | MemoryContention):
        return RealCause(table, *_with_neighbour(cause, program))
    if cause.kind == "contention":
        raise InputError("The resource of contention in a real program must be 'cpu' or 'memory'.")
    if not isinstance(cause, InRegion):
        raise InputError(f"This sort of {cause.kind} cannot be planted in a real program.")
    cause.check(program.survey)
    plans = (
        _longer_tasks(cause, program) if cause.kind == "critical_path_imbalance" else _more_work(cause, program, seed)
    )
    return RealCause(table, cause.describe(program.survey), *plans)


def _more_work(cause: Any, program: RealProgram, seed: int) -> tuple[Plan, Plan]:
    """The amounts are those of the simulator's own cause.

    Real work cannot be taken away. Where the simulator shifts work between ranks, all get so much more that none has
    less than its own, and so do all in the twin.
    """
    survey = program.survey
    plain = Setup(lambda _: iter(()), survey.ranks, survey.threads, seed=seed)  # type: ignore[arg-type, return-value]
    changed = cause.present(plain, survey)
    if replace(changed, work_changes=()) != plain or {change.region for change in changed.work_changes} != {
        cause.region
    }:
        raise InputError(f"This sort of {cause.kind} cannot be planted in a real program.")
    # Any thread may run a task, and a stall is to hit one of them.
    threads = [ANY_THREAD] if program.is_task(cause.region) and cause.threads is None else range(survey.threads)
    places = list(product(survey.ranks_in(cause.region), threads))
    factor, stall_s = np.stack([_amounts(changed.work_changes, *place, survey) for place in places], axis=1)
    clocks = [program.clock(rank, cause.region) for rank in range(survey.ranks)]
    # Outside the loop there is one stall: in start-up if the region runs then, and otherwise in shutdown.
    stall_s[:, -1] *= [clocks[rank].first_visit[1] == 0 for rank, _ in places]
    least = np.minimum(factor.min(axis=0), 1.0)
    if least.min() < 1 and cause.kind != "imbalance":
        raise InputError("Work can be added to a real program, but not taken away. No factor may be below 1.")

    def plan(factors: Floats, stalls_s: Floats) -> Plan:
        lanes: list[dict[int, Lane]] = [{} for _ in range(survey.ranks)]
        for (rank, thread), own, own_stall_s in zip(places, factors / least, stalls_s, strict=True):
            lanes[rank][thread] = Lane(own - 1, own_stall_s)
        return [Planting(clock, program.sites[cause.region], own) for clock, own in zip(clocks, lanes, strict=True)]

    return plan(factor, stall_s), plan(np.ones_like(factor), np.zeros_like(stall_s))


def _amounts(changes: Iterable[WorkChange], rank: int, thread: int, survey: Survey) -> Floats:
    """One thread's factor and stall, by row."""
    amounts = []
    for iteration in (OUTSIDE_LOOP, *range(survey.iterations), OUTSIDE_LOOP):
        work = Work(seconds=1.0)
        for change in changes:
            work = change.apply(work, Site(rank, max(thread, 0), iteration, first=True))
        amounts.append((work.seconds, work.stall_s))
    return np.array(amounts).T


def _during(span: tuple[int, int] | None, program: RealProgram, amount: float) -> dict[int, Lane]:
    extra = np.zeros(program.rows)
    extra[slice(span[0] + 1, span[1] + 2) if span else slice(None)] = amount
    return {ANY_THREAD: Lane(extra, np.zeros(program.rows))}


def _longer_tasks(cause: Any, program: RealProgram) -> tuple[Plan, Plan]:
    """In the twin the team shares the extra work: all tasks grow a little, and the run by 1/threads of it."""
    survey, tasks = program.survey, [region for region in program.survey.tallies if program.is_task(region)]
    if cause.region not in tasks:
        raise InputError(f"{cause.kind} needs a task's region. The program has: {', '.join(tasks) or 'none'}.")
    if cause.factor <= 1:
        raise InputError("It needs a factor above 1, by which the chain's tasks grow.")
    trace, present, fixed = program.run.trace, [], []
    for rank in range(survey.ranks):
        clock = program.clock(rank, cause.region)
        chain_ns = sum(tally.work_ns for tally in survey.tallies[cause.region] if tally.rank == rank)
        if not chain_ns or (cause.ranks and rank not in cause.ranks):
            present.append(Planting(clock, (), {}))
            fixed.append(present[-1])
            continue
        own = (trace.visits.task >= 0) & (trace.rank_of[trace.visits.location] == rank)
        team_ns = survey.threads * (trace.visits.leave_ns[own].max() - trace.visits.enter_ns[own].min())
        everywhere = [site for region in tasks for site in program.sites[region]]
        extra = cause.factor - 1
        present.append(Planting(clock, program.sites[cause.region], _during(cause.iterations, program, extra)))
        fixed.append(Planting(clock, everywhere, _during(cause.iterations, program, extra * chain_ns / team_ns)))
    return present, fixed


def _with_neighbour(cause: CoreContention | MemoryContention, program: RealProgram) -> tuple[TrueCause, Plan, Plan]:
    """Threads that compute on the core of each of the ranks, or that stream memory on the idle cores of its node."""
    survey = program.survey
    check_place(cause.ranks, cause.iterations, survey)
    if isinstance(cause, MemoryContention):
        means, flows = Means.MEMORY_NEIGHBOUR, cause.flows
        if cause.pattern != "neighbour" and "pattern" in cause.model_fields_set:
            raise InputError("A real program's own streams cannot be changed. Use pattern = 'neighbour'.")
    else:
        means, flows = Means.CPU_NEIGHBOUR, max(1, round(cause.factor - 1))  # a core is shared evenly
        if cause.threads is not None:
            raise InputError("In a real program, a neighbour shares one core of a rank. Leave `threads` out.")
    if flows > _MOST_NEIGHBOURS:
        raise InputError(f"It would take {flows:,} threads beside each rank, and the limit is {_MOST_NEIGHBOURS}.")
    ranks = sorted(set(cause.ranks or range(survey.ranks)))
    span = cause.iterations or ((0, survey.iterations - 1) if survey.iterations else None)
    fixed = [Planting(program.clock(rank, None), (), {}, means, flows) for rank in range(survey.ranks)]
    present = [
        replace(own, lanes=_during(span, program, 1)) if rank in ranks else own for rank, own in enumerate(fixed)
    ]
    if cause.resource == "memory":  # it slows the whole node
        node = [each.place for each in program.run.trace.definitions.locations if each.thread == 0]
        ranks = [rank for rank in range(survey.ranks) if node[rank] in {node[each] for each in ranks}]
    return TrueCause(kind="contention", resource=cause.resource, ranks=tuple(ranks), iterations=span), present, fixed
