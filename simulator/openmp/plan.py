"""A parallel region as a tree of steps. Programs and replay build it, causes rewrite it, and a team runs it."""

from collections.abc import Callable, Generator, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, NamedTuple, TypeVar

from tracetruth.data.definitions import Paradigm, Region
from tracetruth.simulator.engine.work import Work
from tracetruth.support.limits import Limit

Schedule = Literal["static", "dynamic", "guided"]
STEPS = Limit("tasks, iterations and other steps in one parallel region", "TRACETRUTH_MAX_STEPS", 10_000_000)
"""A plan is held whole, so a recursion without a cut-off would otherwise fill the memory."""


class Line(NamedTuple):
    """Where a construct stands in the source."""

    file: str
    number: int
    last: int = 0
    """Where it ends, if that is known."""


@dataclass(eq=False, slots=True)
class Step:
    pass


AnyStep = TypeVar("AnyStep", bound=Step)
AnyBlock = TypeVar("AnyBlock", bound="Block")


@dataclass(eq=False, slots=True)
class Compute(Step):
    region: str | None
    """None for work directly in the construct or region around it."""
    work: Work
    item: int
    """Keys its noise, so that the noise goes with the work to whichever thread does it."""
    iteration: int | None = None
    """In a replay, where the main loop may be inside the parallel region."""
    owner: Region | None = None
    """In a replay, for work without a `region`: the one further out whose work it is."""

    def part(self, share: float) -> "Compute":
        return Compute(self.region, self.work.scaled(share), self.item, self.iteration, self.owner)

    def moved(self) -> "Compute":
        """For work that leaves the user region around it, and must now enter that itself."""
        is_users = self.owner is not None and self.owner.paradigm is Paradigm.USER
        return replace(self, region=region_of(self)) if is_users else self


@dataclass(eq=False, slots=True)
class Parameter(Step):
    name: str
    value: str


@dataclass(eq=False, slots=True)
class Call(Step):
    """Anything that a rank can do, such as an MPI call."""

    function: Callable[[Any], Generator[Any, Any, Any]]


@dataclass(eq=False, slots=True)
class Barrier(Step):
    line: Line
    implicit: bool = False


@dataclass(eq=False, slots=True)
class TaskWait(Step):
    line: Line


@dataclass(eq=False, slots=True)
class Block(Step):
    """Steps inside something."""

    body: list[Step]


@dataclass(eq=False, slots=True)
class Inside(Block):
    region: str


@dataclass(eq=False, slots=True)
class OnThread(Block):
    """Run by one thread of the team. With a line, it is a `master` construct."""

    thread: int
    line: Line | None = None


@dataclass(eq=False, slots=True)
class Single(Block):
    line: Line
    nowait: bool = False


@dataclass(eq=False, slots=True)
class Loop(Block):
    """Each step of its body is one iteration. `sections` are a dynamic loop under another name."""

    line: Line
    schedule: Schedule = "static"
    chunk: int | None = None
    nowait: bool = False
    is_sections: bool = False
    recorded: Sequence[Sequence[int]] | None = None
    """In a replay of a static loop: the iterations that each thread ran."""


@dataclass(eq=False, slots=True)
class Locked(Block):
    """A critical section, or without a line the code between omp_set_lock and omp_unset_lock."""

    lock: Hashable
    """None for one that excludes nobody."""
    line: Line | None = None


@dataclass(eq=False, slots=True)
class TaskGroup(Block):
    line: Line


@dataclass(eq=False, slots=True)
class Spawn(Block):
    line: Line
    reads: tuple[Hashable, ...] = ()
    writes: tuple[Hashable, ...] = ()
    priority: int = 0
    untied: bool = False
    costs: bool = True
    """False in a twin in which this task is free to create and to start."""


def walk(steps: Sequence[Step], *, into_tasks: bool = True) -> Iterator[Step]:
    """Every step, each block before its body. No recursion, since a chain of tasks may be nested very deep."""
    todo = list(reversed(steps))
    while todo:
        step = todo.pop()
        yield step
        if isinstance(step, Block) and (into_tasks or not isinstance(step, Spawn)):
            todo.extend(reversed(step.body))


def copied(block: Block) -> Block:
    """A copy whose blocks can be changed in place."""
    root = replace(block)
    for step in walk([root]):
        if isinstance(step, Block):
            step.body = [replace(inner) if isinstance(inner, Block) else inner for inner in step.body]
    return root


def region_of(step: Step) -> str | None:
    """The name of the region that a step enters, or else whose work it is."""
    if isinstance(step, Compute) and not step.region and step.owner:
        return step.owner.name
    return step.region if isinstance(step, Compute | Inside) else None


def runs(block: Block, region: str) -> bool:
    """Whether a block runs the region itself, rather than through the tasks that it creates."""
    return any(region_of(step) == region for step in walk(block.body, into_tasks=False))
