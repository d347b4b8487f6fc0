"""Contention for a core, which slows all that runs on it, and for the file system, which slows reads and writes."""

from typing import Literal

from pydantic import Field

from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.finding import Members, Span
from tracetruth.data.truth import TrueCause
from tracetruth.simulator.cause import CAUSES, Cause
from tracetruth.simulator.causes.added_work import ScaledByStep
from tracetruth.simulator.causes.victims import check_place
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey, Tally
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream

FILE_CALLS = {name: Region(name, Paradigm.OTHER, Role.WRAPPER, file="ISOC") for name in ("fread", "fwrite")}
"""As Score-P records the C library's calls. A program reads or writes with `compute("fwrite", seconds)`."""


class _Shared(Cause):
    """A resource that somebody else uses too, on these ranks and in these iterations."""

    resource: str
    ranks: Members | None = None
    iterations: Span | None = None
    factor: float = Field(2.0, gt=1)

    def check(self, survey: Survey) -> None:
        check_place(self.ranks, self.iterations, survey)

    def _steps(self, tally: Tally) -> list[int]:
        if self.ranks is not None and tally.rank not in self.ranks:
            return []
        span = self.iterations
        return [step for step in tally.iterations if span is None or span[0] <= step <= span[1]]


@CAUSES.register("contention/cpu")
class CoreContention(_Shared):
    """Another process shares the cores of these ranks, or they are throttled: all work takes `factor` times as long."""

    resource: Literal["cpu"] = "cpu"
    threads: Members | None = None

    def check(self, survey: Survey) -> None:
        super().check(survey)
        if self.threads is not None and not (self.threads and max(self.threads) < survey.threads):
            raise InputError(f"`threads` must list some of the program's {survey.threads}, counted from 0.")

    def present(self, setup: Setup, survey: Survey) -> Setup:
        for region, tallies in survey.tallies.items():
            slow = [tally for tally in tallies if self.threads is None or tally.thread in self.threads]
            factors = {(tally.rank, tally.thread, step): self.factor for tally in slow for step in self._steps(tally)}
            if factors and region not in FILE_CALLS:
                setup = setup.with_work_change(ScaledByStep(region, factors))
        return setup

    def describe(self, survey: Survey) -> TrueCause:
        return TrueCause(
            kind="contention",
            resource="cpu",
            ranks=tuple(sorted(set(self.ranks or range(survey.ranks)))),
            threads=self.threads,
            iterations=self.iterations or ((0, survey.iterations - 1) if survey.iterations else None),
        )


@CAUSES.register("contention/io")
class FileContention(_Shared):
    """Other jobs load the file system: reads and writes wait at random, and take `factor` times as long on average."""

    resource: Literal["io"] = "io"

    def check(self, survey: Survey) -> None:
        super().check(survey)
        if not self._slowed(survey):
            raise InputError(
                "These ranks neither read nor write in these iterations. It needs a program that does, with "
                'compute("fwrite", seconds) or "fread", such as `implicit-solver`.'
            )

    def present(self, setup: Setup, survey: Survey) -> Setup:
        for call in FILE_CALLS:
            steps = [step for own, step in self._slowed(survey) if own == call]
            waits = Stream(setup.seed, "file system", call).uniforms(len(steps), 0, 2 * (self.factor - 1))
            setup = setup.with_work_change(ScaledByStep(call, dict(zip(steps, (1 + waits).tolist(), strict=True))))
        return setup

    def describe(self, survey: Survey) -> TrueCause:
        """With no region: a finding may as fairly name the call as its caller."""
        ranks, _, steps = zip(*(step for _, step in self._slowed(survey)), strict=True)
        in_loop = [step for step in steps if step >= 0]
        when = {"iterations": (min(in_loop), max(in_loop))} if in_loop else {}
        return TrueCause.model_validate({"kind": "contention", "resource": "io", "ranks": sorted(set(ranks)), **when})

    def _slowed(self, survey: Survey) -> list[tuple[str, tuple[int, int, int]]]:
        return [
            (call, (tally.rank, tally.thread, step))
            for call in FILE_CALLS
            for tally in survey.tallies.get(call, ())
            for step in self._steps(tally)
        ]
