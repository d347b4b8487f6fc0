"""Two versions of a program."""

from dataclasses import dataclass

from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace


@dataclass(frozen=True)
class Pair:
    """The repeated runs of a program before and after a change. A regression detector is given one."""

    before: tuple[Trace | Profile, ...]
    after: tuple[Trace | Profile, ...]
