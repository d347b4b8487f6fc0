"""Units of time in the names of columns and metrics."""

import re

from tracetruth.formats.tables.columns import name_key

SECONDS_IN = {"s": 1.0, "sec": 1.0, "secs": 1.0, "seconds": 1.0, "ms": 1e-3, "msec": 1e-3, "milliseconds": 1e-3}
SECONDS_IN |= {"us": 1e-6, "μs": 1e-6, "usec": 1e-6, "microseconds": 1e-6, "ns": 1e-9, "nanoseconds": 1e-9, "min": 60.0}

_UNIT_IN_BRACKETS = re.compile(r"(.+?)\s*[(\[]\s*(?:in )?([^()\[\]]+?)\s*[)\]]")
_LAST_WORD = re.compile(r"(.+?)[ _/-]+(?:in[ _])?([^\W_]+)")
# Outside brackets, `min` is more often a minimum.
_BARE_UNITS = SECONDS_IN.keys() - {"min"}


def split_unit(name: str) -> tuple[str, str]:
    """`solve` and `ms` for `solve (ms)` or `solve_ms`. A unit of time alone stands for `time`."""
    if name_key(name) in _BARE_UNITS:
        return "time", name_key(name)
    if match := _UNIT_IN_BRACKETS.fullmatch(name):
        return match[1], name_key(match[2])
    if (last := _LAST_WORD.fullmatch(name)) and name_key(last[2]) in _BARE_UNITS:
        return last[1], name_key(last[2])
    return name, ""
