"""Limits far above real use, past which input is refused before memory is allocated."""

import os
from dataclasses import dataclass

from tracetruth.support.errors import InputError


@dataclass(frozen=True)
class Limit:
    what: str
    variable: str
    default: int

    @property
    def value(self) -> int:
        setting = os.environ.get(self.variable)
        try:
            return self.default if setting is None else int(float(setting))
        except (ValueError, OverflowError):
            raise InputError(f"{self.variable} must be a number, not {setting!r}.") from None

    def check(self, amount: int, source: str) -> None:
        if amount > self.value:
            raise InputError(
                f"{source} has {amount:,} {self.what}, and the limit is {self.value:,}. "
                f"Set the environment variable {self.variable} to raise it."
            )


RANKS = Limit("ranks or threads", "TRACETRUTH_MAX_RANKS", 1_048_576)
EVENTS = Limit("events", "TRACETRUTH_MAX_EVENTS", 500_000_000)
NESTING = Limit("nested regions", "TRACETRUTH_MAX_NESTING", 10_000)
UNPACKED_BYTES = Limit("bytes when unpacked", "TRACETRUTH_MAX_UNPACKED_BYTES", 8 << 30)
