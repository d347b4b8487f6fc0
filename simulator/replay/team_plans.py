"""From what each thread did to the plan that the program must have had."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import accumulate, pairwise

from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.model.threads import BARRIERS
from tracetruth.simulator.openmp import plan
from tracetruth.simulator.openmp.chunks import static_share
from tracetruth.simulator.replay.team_visits import CannotRebuildError, Creation, Item, LockRecord, Visit

UNEVEN = 1.5
"""Iterations that differ by this factor hardly leave the threads level, unless a dynamic schedule dealt them."""
_FOR_ALL = (*BARRIERS, Role.LOOP, Role.SECTIONS, Role.SINGLE)


def line_of(region: Region) -> plan.Line:
    return plan.Line(region.file, region.line)


class Rebuilder:
    def __init__(self, spawns: Mapping[int, plan.Spawn]) -> None:
        self._spawns = spawns

    def team_steps(self, threads: Sequence[Sequence[Item]]) -> list[plan.Step]:
        """The constructs that all threads meet, with what each does on its own in between."""
        meetings = [[index for index, item in enumerate(items) if _is_for_all(item)] for items in threads]
        if len({len(own) for own in meetings}) > 1:
            raise CannotRebuildError("their threads do not all meet the same constructs")
        steps: list[plan.Step] = []
        for number in range(len(meetings[0]) + 1):
            met: list[Visit] = []
            for thread, (items, own) in enumerate(zip(threads, meetings, strict=True)):
                end = own[number] if number < len(own) else len(items)
                if alone := self.own_steps(items[own[number - 1] + 1 if number else 0 : end]):
                    steps.append(plan.OnThread(alone, thread))
                met += [item for item in items[end : end + 1] if isinstance(item, Visit)]
            if met:
                steps += self._construct(met)
        return steps

    def own_steps(self, items: Sequence[Item]) -> list[plan.Step]:
        """What one thread or task does by itself."""
        held = [plan.Locked([], None)]
        for item in _without_wrappers(items):
            if isinstance(item, LockRecord) and item.acquires:
                held.append(plan.Locked([], ("recorded", item.lock)))
                held[-2].body.append(held[-1])
            elif isinstance(item, LockRecord):
                if held.pop().lock != ("recorded", item.lock):
                    raise CannotRebuildError("their locks are not released in the reverse order, or by the same code")
            elif isinstance(item, Visit):
                held[-1].body += self._visit(item)
            elif isinstance(item, Creation):
                held[-1].body += [self._spawns[item.task]] if item.task in self._spawns else []
            else:
                held[-1].body.append(item)
        if len(held) > 1:
            raise CannotRebuildError("a lock is still held where its region ends")
        return held[0].body

    def _visit(self, visit: Visit) -> list[plan.Step]:
        region, line = visit.region, line_of(visit.region)
        if visit.has_role(Role.TASK_WAIT):
            if "taskgroup" not in region.name:
                return [plan.TaskWait(line)]
            # Score-P's region spans the construct, and ours only the wait at its end.
            inside = [item for item in visit.inside if isinstance(item, Visit | Creation)]
            return [plan.TaskGroup(self.own_steps(inside), line)] if inside else []
        body = self.own_steps(visit.inside)
        if visit.has_role(Role.CRITICAL):
            for step in body:
                if isinstance(step, plan.Locked):
                    step.line = line
            return body
        if visit.has_role(Role.MASTER):
            return [plan.OnThread(body, 0, line)]
        if region.paradigm == Paradigm.OPENMP:
            return [plan.TaskGroup(body, line)] if "taskgroup" in region.name else body
        if len(body) == 1 and isinstance(body[0], plan.Compute) and body[0].region is None:
            body[0].region = region.name
            return body
        return [plan.Inside(body, region.name)]

    def _construct(self, met: Sequence[Visit]) -> list[plan.Step]:
        first, line = met[0], line_of(met[0].region)
        if any(visit.region != first.region for visit in met):
            raise CannotRebuildError("their threads do not all meet the same constructs")
        if first.has_role(*BARRIERS):
            return [plan.Barrier(line, implicit=first.has_role(Role.IMPLICIT_BARRIER))]
        if not first.has_role(*_FOR_ALL):
            body = self.team_steps([visit.inside for visit in met])
            return body if first.region.paradigm == Paradigm.OPENMP else [plan.Inside(body, first.region.name)]
        barriers = [item for item in first.inside if isinstance(item, Visit) and item.has_role(*BARRIERS)]
        line = line._replace(last=barriers[-1].region.line) if barriers else line
        shares = [[item for item in visit.inside if not _is_for_all(item)] for visit in met]
        if first.has_role(Role.SINGLE):
            return [plan.Single([step for share in shares for step in self.own_steps(share)], line, not barriers)]
        return [self._loop(shares, plan.Loop([], line, nowait=not barriers, is_sections=first.has_role(Role.SECTIONS)))]

    def _loop(self, shares: Sequence[Sequence[Item]], loop: plan.Loop) -> plan.Loop:
        """A trace names neither the schedule nor the iterations, so both are read from the pattern of the visits."""
        threads = [_iterations(share, each_visit=loop.is_sections) for share in shares]
        iterations = [iteration for own in threads for iteration in own]
        loop.body = [plan.Block(self.own_steps(items)) for items in iterations]
        ends = [0, *accumulate(map(len, threads))]
        loop.recorded = [range(first, end) for first, end in pairwise(ends)]
        are_blocks = all(
            len(own) == len(static_share(plan.Loop(loop.body, loop.line), thread, len(threads)))
            for thread, own in enumerate(threads)
        )
        if loop.is_sections or _looks_dynamic([list(map(_span_ns, own)) for own in threads], are_blocks):
            order = sorted(range(len(iterations)), key=lambda index: _span_ns(iterations[index]))
            loop.body, loop.schedule, loop.recorded = [loop.body[index] for index in order], "dynamic", None
        return loop


def _is_for_all(item: Item) -> bool:
    return isinstance(item, Visit) and (item.has_role(*_FOR_ALL) or any(map(_is_for_all, item.inside)))


def _without_wrappers(items: Sequence[Item]) -> Iterator[Item]:
    """The lock records in calls such as omp_set_lock stand in the place of those calls."""
    for item in items:
        yield from item.inside if isinstance(item, Visit) and item.has_role(Role.WRAPPER) else (item,)


def _iterations(items: Sequence[Item], *, each_visit: bool) -> list[list[Item]]:
    """A new iteration begins wherever the thread's first region comes again, outside any lock."""
    iterations: list[list[Item]] = [[]] if items else []
    opening, held = None, 0
    for item in items:
        if isinstance(item, Visit):
            if opening and not held and (each_visit or item.region == opening):
                iterations.append([])
            opening = opening or item.region
            held += sum(1 if each.acquires else -1 for each in item.inside if isinstance(each, LockRecord))
        iterations[-1].append(item)
    return iterations


def _span_ns(items: Sequence[Item]) -> tuple[int, int]:
    visits = [item for item in items if isinstance(item, Visit)]
    return (visits[0].start_ns, visits[-1].end_ns) if visits else (0, 0)


def _looks_dynamic(spans_ns: Sequence[Sequence[tuple[int, int]]], are_blocks: bool) -> bool:
    """Under a dynamic schedule no thread runs out of work while an iteration has yet to start."""
    if not all(spans_ns) or min(own[-1][1] for own in spans_ns) < max(own[-1][0] for own in spans_ns):
        return False
    lengths_ns = [end_ns - start_ns for own in spans_ns for start_ns, end_ns in own]
    several = len(lengths_ns) > len(spans_ns)
    return not are_blocks or (several and max(lengths_ns) > UNEVEN * min(lengths_ns) > 0)
