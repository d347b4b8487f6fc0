"""The OpenMP runtime's choices and costs, and the changes that causes make to its plans."""

from collections.abc import Mapping
from typing import Any, Literal, Protocol

from pydantic import NonNegativeFloat, PositiveInt

from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.openmp.plan import Block, Schedule
from tracetruth.support.text import Settings, validate

_REWRITES = "(rewrites)"

Scheduler = Literal["fifo", "lifo", "work-stealing", "critical-path-first"]


class Policy(Settings):
    """A scenario's `[runtime]` table. The costs are about those of libgomp under Score-P."""

    scheduler: Scheduler = "fifo"
    schedule: Schedule | None = None
    """Replaces the schedule of every loop."""
    chunk: PositiveInt | None = None
    """Replaces the chunk size of every loop."""
    record_depends: bool = True
    """False for a trace like Score-P's, without `depend` edges."""
    overhead: NonNegativeFloat = 1.0
    """Multiplies all the costs below."""
    fork_s: NonNegativeFloat = 5e-6
    barrier_s: NonNegativeFloat = 2e-6
    create_s: NonNegativeFloat = 1.5e-6
    switch_s: NonNegativeFloat = 2e-6
    chunk_s: NonNegativeFloat = 0.2e-6
    lock_s: NonNegativeFloat = 0.5e-6


class Rewrite(Protocol):
    """A change to parallel regions. Make it a frozen dataclass, so that equal twins are run once."""

    def apply(self, plan: Block, rank: int, iteration: int, threads: int) -> None:
        """Change `plan` in place."""


def with_rewrite(setup: Setup, rewrite: Rewrite | None) -> Setup:
    """Even None makes a replay schedule its threads anew."""
    added = (rewrite,) if rewrite else ()
    return setup.with_runtime(**{_REWRITES: rewrites_of(setup.runtime) + added})


def rewrites_of(runtime: Mapping[str, Any]) -> tuple[Rewrite, ...]:
    return tuple(runtime.get(_REWRITES, ()))


def policy_of(runtime: Mapping[str, Any]) -> Policy:
    return validate(Policy, {key: value for key, value in runtime.items() if key != _REWRITES}, "[runtime]")
