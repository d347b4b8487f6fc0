"""Which points of a parameter space are measured."""

from collections.abc import Iterable
from itertools import product
from math import prod

from tracetruth.data.measurements import Point


def full_design(levels: Iterable[Iterable[float]]) -> list[Point]:
    return list(product(*(sorted(set(values)) for values in levels)))


def sparse_design(levels: Iterable[Iterable[float]], extra: int = 1) -> list[Point]:
    """The cheapest line along each parameter, and the `extra` cheapest other points, to tell sums from products."""
    points = full_design(levels)

    def steps_off(point: Point) -> int:
        return sum(value != least for value, least in zip(point, points[0], strict=True))

    off_the_lines = sorted((point for point in points if steps_off(point) > 1), key=prod)
    return sorted([point for point in points if steps_off(point) <= 1] + off_the_lines[:extra])
