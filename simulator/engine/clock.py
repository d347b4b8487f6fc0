"""Global time, for the few things that must happen in its order."""

from collections import deque
from collections.abc import Callable, Generator
from functools import partial
from typing import Any, TypeAlias, TypeVar

import simpy

Result = TypeVar("Result")

Steps: TypeAlias = Generator[simpy.Event, Any, Result]
"""Something that takes simulated time. Run it with `yield from`."""

Program: TypeAlias = Steps[None]


class Bell(simpy.Event):
    """An event that one actor yields again and again, and that wakes it without a trip through SimPy's heap."""

    def __init__(self, clock: "Clock") -> None:
        super().__init__(clock)
        self._ok, self._value = True, None
        # Ahead of all others, since the messages that this actor waits for are still in the processor's cache.
        self.ring = partial(clock.ringing.appendleft, self)


class Clock(simpy.Environment):
    """SimPy's environment, in integer nanoseconds. Every actor's own time is at or ahead of it."""

    def __init__(self) -> None:
        super().__init__()
        self.ringing: deque[Bell] = deque()

    def step(self) -> None:
        """SimPy's next event, and then every actor that can go on at the same global time."""
        super().step()
        ringing = self.ringing
        while ringing:
            bell = ringing.popleft()
            bell.callbacks.pop()(bell)

    def call_at(self, time_ns: int, action: Callable[[], object]) -> None:
        """Run `action` when global time gets there, after whatever was scheduled earlier for that time."""

        def act(_: simpy.Event) -> None:
            action()

        self.timeout(max(0, time_ns - self.now)).callbacks.append(act)


def to_ns(seconds: float) -> int:
    return round(seconds * 1e9)
