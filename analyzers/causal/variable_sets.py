"""Sets of variables as integers, with one bit for each. They are much faster than `set`."""

from collections.abc import Iterable


def members(variables: int) -> list[int]:
    return [position for position in range(variables.bit_length()) if variables >> position & 1]


def set_of(positions: Iterable[int]) -> int:
    return sum(1 << position for position in positions)
