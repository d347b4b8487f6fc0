"""How much work must still follow each task, which is what a critical-path-first scheduler knows."""

from collections.abc import Callable, Generator, Hashable
from dataclasses import dataclass, field
from typing import Any

from tracetruth.simulator.openmp.plan import (
    Barrier,
    Block,
    Compute,
    Loop,
    Single,
    Spawn,
    Step,
    TaskGroup,
    TaskWait,
    walk,
)

Pass = Generator[Any, float, float]


@dataclass
class _Siblings:
    """What follows the tasks of one parent, as known while going backwards through its steps."""

    joined_s: float
    """The chain after the wait that the next child would be joined by."""
    group_s: float
    """The chain after the innermost taskgroup, which joins all descendants."""
    writer_s: dict[Hashable, float] = field(default_factory=dict)
    readers_s: dict[Hashable, float] = field(default_factory=dict)


def chain_lengths(plan: Block, price: Callable[[Compute], float]) -> dict[Step, float]:
    """For each task, wait and block, the seconds of the longest chain from there to the next barrier."""
    lengths: dict[Step, float] = {step: price(step) for step in walk([plan]) if isinstance(step, Compute)}
    # Generators on a stack of our own, since a chain of tasks may be nested deeper than Python recurses.
    passes = [_backwards(plan, 0.0, _Siblings(0.0, 0.0), lengths)]
    result: Any = None
    while passes:
        try:
            passes.append(passes[-1].send(result))
            result = None
        except StopIteration as stop:
            passes.pop()
            result = stop.value
    return lengths


def _backwards(block: Block, after_s: float, siblings: _Siblings, lengths: dict[Step, float]) -> Pass:
    """The chain from the start of `block`, given the chain after it."""
    for step in reversed(block.body):
        if isinstance(step, Barrier) or (isinstance(step, Single | Loop) and not step.nowait):
            after_s = siblings.joined_s = 0.0
        if isinstance(step, Compute):
            after_s += lengths[step]
        elif isinstance(step, TaskWait):
            lengths[step] = siblings.joined_s = after_s
        elif isinstance(step, Spawn):
            after_s = max(after_s, (yield from _task(step, siblings, lengths)))
        elif isinstance(step, TaskGroup):
            outer = siblings.joined_s, siblings.group_s
            lengths[step] = siblings.joined_s = siblings.group_s = after_s
            after_s = yield _backwards(step, after_s, siblings, lengths)
            siblings.joined_s, siblings.group_s = outer
        elif isinstance(step, Block):
            lengths[step] = after_s = yield _backwards(step, after_s, siblings, lengths)
    return after_s


def _task(task: Spawn, siblings: _Siblings, lengths: dict[Step, float]) -> Pass:
    followers = [siblings.writer_s.get(address, 0.0) for address in (*task.reads, *task.writes)]
    followers += [siblings.readers_s.pop(address, 0.0) for address in task.writes]
    children = _Siblings(siblings.group_s, siblings.group_s)
    lengths[task] = length_s = yield _backwards(task, max([siblings.joined_s, *followers]), children, lengths)
    for address in task.reads:
        siblings.readers_s[address] = max(siblings.readers_s.get(address, 0.0), length_s)
    for address in task.writes:
        siblings.writer_s[address] = length_s
    return length_s
