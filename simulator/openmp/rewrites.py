"""The changes to plans that make the thread causes, and their twins."""

from abc import abstractmethod
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass, field
from functools import partial

from tracetruth.simulator.machine.description import Machine
from tracetruth.simulator.openmp import plan
from tracetruth.simulator.openmp.chunks import shared_chunks, static_share
from tracetruth.simulator.openmp.plan import Block, Compute, Loop, Spawn, Step, runs, walk

HIGHEST_PRIORITY = 1 << 31
LOWEST_PRIORITY = -HIGHEST_PRIORITY


@dataclass(frozen=True)
class RegionRewrite:
    """A rewrite of the constructs that run one region, or any region for None, on some ranks and iterations."""

    region: str | None
    ranks: tuple[int, ...] | None = None
    iterations: tuple[int, int] | None = None

    def apply(self, root: Block, rank: int, iteration: int, threads: int) -> None:
        first, last = self.iterations or (iteration, iteration)
        if (self.ranks is None or rank in self.ranks) and first <= iteration <= last:
            self.change(root, threads)

    @abstractmethod
    def change(self, root: Block, threads: int) -> None: ...

    def constructs(self, root: Block, sort: type[plan.AnyBlock]) -> list[plan.AnyBlock]:
        found = (step for step in walk([root]) if isinstance(step, sort))
        return [block for block in found if self.region is None or runs(block, self.region)]


def replace_work(root: Block, region: str | None, replacement: Callable[[Compute], Step]) -> None:
    """Replace each piece of a region's work, or of any for None, that `root` does itself."""
    for block in _own_blocks(root):
        for index, step in enumerate(block.body):
            if isinstance(step, Compute) and region in (None, plan.region_of(step)):
                block.body[index] = replacement(step)


def _own_blocks(root: Block) -> list[Block]:
    """The blocks down to the next tasks, the last of each body first. `Serialize` runs their work in this order."""
    blocks, todo = [], [root]
    while todo:
        blocks.append(todo.pop())
        todo += [step for step in blocks[-1].body if isinstance(step, Block) and not isinstance(step, Spawn)]
    return blocks


@dataclass(frozen=True)
class FragmentTasks(RegionRewrite):
    """The region's work in a task is done by `pieces` child tasks."""

    pieces: int = 2

    def change(self, root: Block, threads: int) -> None:
        tasks = self.constructs(root, Spawn)
        plan.STEPS.check(len(tasks) * self.pieces, f"With each task in {self.pieces:,} pieces, the program")
        for task in tasks:
            replace_work(task, self.region, partial(_in_pieces, task, self.pieces, costs=True))


@dataclass(frozen=True)
class ShareTasks(RegionRewrite):
    """The whole team shares the region's work in a task, before anything else."""

    costs: bool = True

    def change(self, root: Block, threads: int) -> None:
        for task in [task for task in self.constructs(root, Spawn) if task.priority != HIGHEST_PRIORITY]:
            # Untied, or its thread would idle while the others finish their pieces.
            task.untied, task.priority = True, HIGHEST_PRIORITY
            replace_work(task, self.region, partial(_in_pieces, task, threads, costs=self.costs))


def _in_pieces(task: Spawn, pieces: int, work: Compute, *, costs: bool) -> Step:
    part = work.part(1 / pieces).moved()
    children: list[Step] = [Spawn([part], task.line, priority=task.priority, costs=costs) for _ in range(pieces)]
    return plan.TaskGroup(children, task.line)


@dataclass(frozen=True)
class Untie(RegionRewrite):
    def change(self, root: Block, threads: int) -> None:
        for task in self.constructs(root, Spawn):
            task.untied = True


@dataclass(frozen=True)
class FreeTasks(RegionRewrite):
    """The task constructs that run the region cost nothing, as if their tasks were few and large."""

    def change(self, root: Block, threads: int) -> None:
        lines = {task.line for task in self.constructs(root, Spawn)}
        for step in walk([root]):
            if isinstance(step, Spawn) and step.line in lines:
                step.costs = False


@dataclass(frozen=True)
class HoldBack(RegionRewrite):
    """The region's tasks yield to all others. To start late, they are also created after their unrelated siblings."""

    from_start: bool = True

    def change(self, root: Block, threads: int) -> None:
        held = set(self.constructs(root, Spawn))
        for task in held:
            task.priority = LOWEST_PRIORITY
        if self.from_start:
            for block in [step for step in walk([root]) if isinstance(step, Block)]:
                block.body = _created_last(block.body, held)


def _created_last(steps: Sequence[Step], held: Set[Spawn]) -> list[Step]:
    body: list[Step] = []
    later: list[Spawn] = []
    for step in steps:
        if isinstance(step, Spawn) and step in held:
            later.append(step)
            continue
        if not _may_overtake(step, later):
            body += later
            later = []
        body.append(step)
    return [*body, *later]


def _may_overtake(step: Step, tasks: list[Spawn]) -> bool:
    if not isinstance(step, Spawn):
        return isinstance(step, Compute) or not tasks
    names = {*step.reads, *step.writes}
    return not names or all(names.isdisjoint((*task.reads, *task.writes)) for task in tasks)


@dataclass(frozen=True)
class MakeStatic(RegionRewrite):
    def change(self, root: Block, threads: int) -> None:
        for loop in self.constructs(root, Loop):
            loop.schedule, loop.chunk, loop.recorded = "static", None, None


@dataclass(frozen=True)
class EvenOut(RegionRewrite):
    """Each thread keeps the iterations of a loop that it would get, scaled so that all have the same work."""

    machine: Machine = field(default_factory=Machine)

    def change(self, root: Block, threads: int) -> None:
        for loop in self.constructs(root, Loop):
            loop.recorded, own_s = expected_shares(loop, threads, self.machine)
            loop.schedule = "static"
            for share, share_s in zip(loop.recorded, own_s, strict=True):
                for index in share if share_s else ():
                    iteration = loop.body[index] = Block([loop.body[index]])
                    replace_work(iteration, None, partial(Compute.part, share=sum(own_s) / threads / share_s))


def expected_shares(loop: Loop, threads: int, machine: Machine) -> tuple[list[list[int]], list[float]]:
    """Each thread's iterations and their work, if all threads start together and nothing disturbs them."""

    def work_s(chunk: Sequence[int]) -> float:
        steps = walk([loop.body[index] for index in chunk])
        return sum(machine.seconds_for(step.work) for step in steps if isinstance(step, Compute))

    if loop.schedule == "static":
        shares = [list(static_share(loop, thread, threads)) for thread in range(threads)]
        return shares, [work_s(share) for share in shares]
    shares, own_s = [[] for _ in range(threads)], [0.0] * threads
    for chunk in shared_chunks(len(loop.body), loop.schedule, loop.chunk, threads):
        thread = own_s.index(min(own_s))
        shares[thread] += chunk
        own_s[thread] += work_s(chunk)
    return shares, own_s


@dataclass(frozen=True)
class AddLock(RegionRewrite):
    """The last `share` of each piece of the region's work is done under one lock."""

    share: float = 1.0

    def change(self, root: Block, threads: int) -> None:
        def guarded(work: Compute) -> Step:
            locked = plan.Locked([work.part(self.share)], ("injected", self.region))
            return locked if self.share == 1 else Block([work.part(1 - self.share), locked])

        for block in (root, *self.constructs(root, Spawn)):
            replace_work(block, self.region, guarded)


@dataclass(frozen=True)
class Unshare(RegionRewrite):
    """Each time that a lock is held during the region, it is a lock of its own."""

    def change(self, root: Block, threads: int) -> None:
        for locked in self.constructs(root, plan.Locked):
            locked.lock = None


@dataclass(frozen=True)
class Serialize(RegionRewrite):
    """One thread does `share` of every iteration's work in the region before the team starts on the loop."""

    share: float = 1.0

    def change(self, root: Block, threads: int) -> None:
        loops = self.constructs(root, Loop)
        for block in _own_blocks(root):
            block.body = [
                self._with_prelude(step) if isinstance(step, Loop) and step in loops else step for step in block.body
            ]

    def _with_prelude(self, loop: Loop) -> Step:
        serial: list[Step] = []

        def rest(work: Compute) -> Step:
            serial.append(work.part(self.share).moved())
            return work.part(1 - self.share) if self.share < 1 else Block([])

        replace_work(loop, self.region, rest)
        return Block([plan.Single(serial, loop.line), loop])
