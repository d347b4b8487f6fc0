"""What the body of a parallel region is given: OpenMP's directives as methods."""

import math
import os
import sys
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, get_args

from tracetruth.simulator.engine.clock import Steps
from tracetruth.simulator.engine.work import Work
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.openmp import plan
from tracetruth.support.errors import InputError, unknown_name

Construct = AbstractContextManager[None]


def _calling_line() -> plan.Line:
    """The line that called the caller."""
    frame = sys._getframe(2)
    return plan.Line(os.path.basename(frame.f_code.co_filename), frame.f_lineno)  # noqa: PTH119 (once per task)


class Team:
    """The `size` threads of a parallel region.

    The body runs once, to say what the team will do, so nothing in it needs `yield from`. As in OpenMP, each thread
    does whatever is not inside a loop, section, `single` or `master`.
    """

    def __init__(self, mpi: Rank, size: int, items: Iterator[int]) -> None:
        self.size = size
        self.plan = plan.Block([])
        self._mpi = mpi
        self._items = items
        self._open = [self.plan]
        self.steps = 0
        self._most_steps = plan.STEPS.value

    def compute(self, region: str, seconds: float = 0.0, **amounts: float) -> None:
        """Work in a region, as for a rank: in seconds, or as `instructions`, `nbytes` and so on."""
        self._mpi.region(region)
        work = Work(seconds, **amounts)
        if not all(0 <= amount < math.inf for amount in work):
            raise InputError(f"The work in {region!r} must be finite and not negative, but is {work}.")
        self._add(plan.Compute(region, work, next(self._items)))

    def region(self, name: str) -> Construct:
        self._mpi.region(name)
        return self._inside(plan.Inside([], name))

    def parameter(self, name: str, value: object) -> None:
        """Record a parameter of the task or region that is open, which tells its instances apart."""
        self._add(plan.Parameter(name, str(value)))

    def call(self, function: Callable[[Rank], Steps[Any]]) -> None:
        """Let the thread call MPI, as in `omp.call(lambda mpi: mpi.allreduce())`."""
        self._add(plan.Call(function))

    def loop(
        self, iterations: int, *, schedule: plan.Schedule = "static", chunk: int | None = None, nowait: bool = False
    ) -> Iterator[int]:
        """`omp for`, as in `for i in omp.loop(100, schedule="dynamic")`."""
        if schedule not in get_args(plan.Schedule):
            raise unknown_name("schedule", str(schedule), get_args(plan.Schedule))
        if iterations < 0 or (chunk is not None and chunk < 1):
            raise InputError(
                f"A loop needs 0 or more iterations and chunks of 1 or more, not {iterations} and {chunk}."
            )
        plan.STEPS.check(iterations, "The program")
        return self._iterate(self._for_all(plan.Loop([], _calling_line(), schedule, chunk, nowait), "loop"), iterations)

    def sections(self, count: int, *, nowait: bool = False) -> Iterator[int]:
        """`omp sections`: each pass of `for section in omp.sections(3)` is one section."""
        sections = plan.Loop([], _calling_line(), "dynamic", 1, nowait, is_sections=True)
        return self._iterate(self._for_all(sections, "sections"), count)

    def threads(self) -> Iterator[int]:
        """Each pass of `for thread in omp.threads()` is done by that thread alone."""
        for thread in range(self.size):
            with self._inside(plan.OnThread([], thread)):
                yield thread

    def single(self, *, nowait: bool = False) -> Construct:
        return self._inside(self._for_all(plan.Single([], _calling_line(), nowait), "single"))

    def master(self) -> Construct:
        return self._inside(plan.OnThread([], 0, _calling_line()))

    def barrier(self) -> None:
        self._add(self._for_all(plan.Barrier(_calling_line()), "barrier"))

    def critical(self, name: str = "") -> Construct:
        return self._inside(plan.Locked([], ("critical", name), _calling_line()))

    def lock(self, name: Hashable) -> Construct:
        """From omp_set_lock to omp_unset_lock."""
        return self._inside(plan.Locked([], ("lock", name)))

    def task(
        self,
        *,
        reads: Iterable[Hashable] = (),
        writes: Iterable[Hashable] = (),
        priority: int = 0,
        untied: bool = False,
    ) -> Construct:
        """`omp task`. `reads` lists what is `depend(in: ...)` and `writes` what is `out` or `inout`, by any names."""
        return self._inside(plan.Spawn([], _calling_line(), _names(reads), _names(writes), priority, untied))

    def taskwait(self) -> None:
        self._add(plan.TaskWait(_calling_line()))

    def taskgroup(self) -> Construct:
        return self._inside(plan.TaskGroup([], _calling_line()))

    def _add(self, step: plan.Step) -> None:
        self.steps += 1
        if self.steps > self._most_steps:
            plan.STEPS.check(self.steps, "The program")
        self._open[-1].body.append(step)

    @contextmanager
    def _inside(self, block: plan.Block) -> Iterator[None]:
        self._add(block)
        self._open.append(block)
        try:
            yield
        finally:
            self._open.pop()

    def _iterate(self, loop: plan.Loop, count: int) -> Iterator[int]:
        with self._inside(loop):
            for index in range(count):
                with self._inside(plan.Block([])):
                    yield index

    def _for_all(self, step: plan.AnyStep, name: str) -> plan.AnyStep:
        if not all(isinstance(block, plan.Inside | plan.TaskGroup) for block in self._open[1:]):
            raise InputError(
                f"Every thread of the team must reach a {name}, so it cannot stand inside a task, loop, section, "
                "single, master or lock."
            )
        return step


def _names(names: Iterable[Hashable]) -> tuple[Hashable, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
