"""Numbers and lists as they read in a sentence."""

from collections.abc import Iterable, Sequence
from itertools import groupby


def ranges(numbers: Iterable[int]) -> str:
    """`0-3, 7` for 0, 1, 2, 3 and 7."""
    runs = groupby(enumerate(sorted(set(numbers))), key=lambda pair: pair[1] - pair[0])
    spans = [[number for _, number in run] for _, run in runs]
    return ", ".join(str(span[0]) if len(span) == 1 else f"{span[0]}-{span[-1]}" for span in spans)


def numbered(noun: str, numbers: Iterable[int] | None) -> str:
    """`rank 3`, `ranks 0-3, 7`, or `all ranks` for None."""
    if numbers is None:
        return f"all {noun}s"
    distinct = set(numbers)
    return f"{noun}{'' if len(distinct) == 1 else 's'} {ranges(distinct)}"


def counted(count: int, noun: str) -> str:
    """`1 rank`, or `1,024 ranks`."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], most: int) -> str:
    """`a, b and 3 more` for five items, if at most two are to be shown."""
    more = f" and {len(items) - most} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def duration(seconds: float) -> str:
    """Three digits in a unit that suits them, such as `41.2 ms`."""
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("us", 1e-6)):
        if abs(seconds) >= size:
            scaled = seconds / size
            return f"{scaled:.0f} {unit}" if abs(scaled) >= 100 else f"{scaled:.3g} {unit}"
    return f"{seconds * 1e9:.0f} ns" if seconds else "0 s"
