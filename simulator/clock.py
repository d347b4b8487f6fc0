"""Global time, for the few things that must happen in its order."""

from collections.abc import Callable, Generator
from typing import Any, TypeAlias, TypeVar

import simpy

Result = TypeVar("Result")

Steps: TypeAlias = Generator[simpy.Event, Any, Result]
"""Something that takes simulated time. Run it with `yield from`."""

Program: TypeAlias = Steps[None]


class Clock(simpy.Environment):
    """SimPy's environment, in integer nanoseconds. Every actor's own time is at or ahead of it."""

    def call_at(self, time_ns: int, action: Callable[[], object]) -> None:
        """Run `action` when global time gets there, after whatever was scheduled earlier for that time."""

        def act(_: simpy.Event) -> None:
            action()

        self.timeout(max(0, time_ns - self.now)).callbacks.append(act)


def to_ns(seconds: float) -> int:
    return round(seconds * 1e9)
