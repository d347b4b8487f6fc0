"""The problems that an OpenMP program has by nature, for `@by_nature(thread_problems)`.

Its plans show what could be a problem. Short twin runs then show which of those cost any time.
"""

import inspect
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import Cause
from tracetruth.simulator.causes.scaled_work import ScaledWork
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.machine.description import Machine
from tracetruth.simulator.machine.noise import QUIET
from tracetruth.simulator.openmp import plan, rewrites
from tracetruth.simulator.openmp.cause import critical_path_first, sample
from tracetruth.simulator.openmp.levels import chain_lengths
from tracetruth.simulator.openmp.plan import Block, Compute, Spawn, walk
from tracetruth.simulator.openmp.policy import policy_of, with_rewrite

NEGLIGIBLE = 0.003
"""Of the runtime: safely under the 0.5% below which a cause counts as a decoy."""
ON_THE_CHAIN = 0.1
"""A region is on the longest chain if the chain is this much shorter without it."""


@dataclass(frozen=True)
class Problem:
    kind: str
    region: str | None
    """None where several regions make it together, so that the truth cannot name one."""
    fix: Callable[[Setup], Setup] = field(compare=False)
    details: dict[str, Any] = field(default_factory=dict, compare=False)


class Natural(Cause):
    """It is there without any injection."""

    problem: Any
    ranks: tuple[int, ...]

    def present(self, setup: Setup, survey: Survey) -> Setup:
        return setup

    def fixed(self, setup: Setup, survey: Survey) -> Setup:
        fixed: Setup = self.problem.fix(setup)
        return fixed

    def describe(self, survey: Survey) -> TrueCause:
        fields = {"kind": self.kind, "ranks": self.ranks, **self.problem.details}
        if survey.iterations:
            fields["iterations"] = 0, survey.iterations - 1
        if region := survey.regions.get(self.problem.region):
            fields |= {"region": region.name, "file": region.file or None, "line": region.line or None}
        return TrueCause.model_validate(fields)


def thread_problems(setup: Setup) -> list[Cause]:
    """Long or suspended task chains, small tasks, uneven loops, contended locks and serial code."""
    if setup.threads == 1:
        return []
    short = replace(setup, noise=QUIET)
    if "iterations" in inspect.signature(setup.program).parameters:
        short = short.with_parameters(iterations=1)
    found, outside = sample(short)
    ranks: dict[Problem, set[int]] = {}
    for rank, threads, root in found.plans:
        for problem in _problems_in(root, threads, setup):
            ranks.setdefault(problem, set()).add(rank)
    in_teams = {plan.region_of(step) for step in walk([root for _, _, root in found.plans])}
    for region in outside.tallies:
        if region not in in_teams and outside.iterations_in(region):
            ranks[_serial(region, setup.threads)] = set(outside.ranks_in(region))
    return [Natural(kind=each.kind, problem=each, ranks=tuple(sorted(ranks[each]))) for each in _costly(short, ranks)]


def _costly(setup: Setup, problems: Collection[Problem]) -> list[Problem]:
    """Those that cost time, either as things are or once the others are fixed."""
    known: dict[frozenset[Problem], float] = {}

    def runtime_s(fixed: frozenset[Problem]) -> float:
        if fixed not in known:
            twin = setup
            for problem in (problem for problem in problems if problem in fixed):
                twin = problem.fix(twin)
            known[fixed] = run(twin).runtime_s
        return known[fixed]

    def costs(problem: Problem, others: frozenset[Problem]) -> bool:
        startup_s = setup.machine.startup_s if setup.ranks > 1 else 0.0
        return runtime_s(others) - runtime_s(others | {problem}) >= NEGLIGIBLE * (runtime_s(frozenset()) - startup_s)

    now = frozenset(problem for problem in problems if costs(problem, frozenset()))
    return [problem for problem in problems if problem in now or costs(problem, now)]


def _rewriting(rewrite: rewrites.RegionRewrite) -> Callable[[Setup], Setup]:
    return partial(with_rewrite, rewrite=rewrite)


def _serial(region: str, threads: int) -> Problem:
    return Problem("serialization", region, partial(Setup.with_work_change, change=ScaledWork(region, 1 / threads)))


def _work_by_region(block: Block, machine: Machine, *, into_tasks: bool = False) -> Counter[str]:
    work_s: Any = Counter()
    for step in walk(block.body, into_tasks=into_tasks):
        if isinstance(step, Compute) and step.region:
            work_s[step.region] += machine.seconds_for(step.work)
    return Counter(work_s)


def _problems_in(root: Block, threads: int, setup: Setup) -> Iterator[Problem]:
    machine, policy = setup.machine, policy_of(setup.runtime)
    # Without its costs any task graph is scheduled a little differently, which must not pass for their impact.
    task_s = (policy.create_s + policy.switch_s) * policy.overhead
    least_s = NEGLIGIBLE * _work_by_region(root, machine, into_tasks=True).total()
    tasks = Counter(step.line for step in walk([root]) if isinstance(step, Spawn))
    small = {line for line, count in tasks.items() if count * task_s >= least_s}
    for step in walk([root]):
        if not isinstance(step, Block) or type(step) is Block:
            continue
        own = _work_by_region(step, machine)
        chief = max(own, key=own.__getitem__, default=None)
        if isinstance(step, plan.Single) or (isinstance(step, plan.OnThread) and step.line):
            yield from (_serial(region, threads) for region in own)
            yield from _chain_problems(step, threads, machine)
        elif chief and isinstance(step, Spawn) and step.line in small:
            yield Problem("task_overhead", chief, _rewriting(rewrites.FreeTasks(chief)))
        elif chief and isinstance(step, plan.Locked):
            yield Problem("contention", chief, _rewriting(rewrites.Unshare(chief)), {"resource": "lock"})
        elif chief and isinstance(step, plan.Loop):
            own_s = rewrites.expected_shares(step, threads, machine)[1]
            if slow := [thread for thread, each in enumerate(own_s) if each > (1 + NEGLIGIBLE) * sum(own_s) / threads]:
                known = {"threads": slow} if step.schedule == "static" else {}
                yield Problem("imbalance", chief, _rewriting(rewrites.EvenOut(chief, machine=machine)), known)


def _chain_problems(producer: Block, threads: int, machine: Machine) -> Iterator[Problem]:
    total_s = _work_by_region(producer, machine, into_tasks=True) - _work_by_region(producer, machine)
    if not total_s:
        return

    def chain_s(without: str | None) -> float:
        def price(step: Compute) -> float:
            return machine.seconds_for(step.work) if step.region in total_s and step.region != without else 0.0

        return chain_lengths(Block([producer]), price)[producer]

    longest_s = chain_s(None)
    on_chain = [region for region in total_s if chain_s(region) <= (1 - ON_THE_CHAIN) * longest_s]
    region = on_chain[0] if len(on_chain) == 1 else None
    if longest_s > (1 + NEGLIGIBLE) * total_s.total() / threads:
        yield Problem("critical_path_imbalance", region, _rewriting(rewrites.ShareTasks(region, costs=False)))
    others = total_s.keys() - on_chain
    blames = {"blames": others.pop()} if len(others) == 1 else {}
    yield Problem("critical_path_suspension", region, critical_path_first, blames)
