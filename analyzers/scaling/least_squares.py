"""Many small least-squares problems at once, by modified Gram-Schmidt on whole arrays.

Arrays run by point, series and hypothesis; an axis of length 1 is shared.
"""

from typing import NamedTuple

import numpy as np

from tracetruth.data.columns import Floats

# A column of which less than this is left after removing the earlier ones adds nothing to them.
_DEPENDENT = 1e-7


class Solution(NamedTuple):
    coefficients: Floats
    """By column, series and hypothesis."""
    root: Floats
    """By column, column, series and hypothesis. Times its transpose, it is the coefficients' covariance."""
    lengths: Floats
    """Of the columns; 0 for an unused one."""
    log_volume: Floats
    """Spanned by the used columns, each scaled to length 1. NaN where they depend on each other."""


def _dot(left: Floats, right: Floats) -> Floats:
    product: Floats = np.einsum("p...,p...->...", left, right)
    return product


def solve(columns: list[Floats], target: Floats) -> Solution:
    """A column of zeros is unused, and gets the coefficient 0."""
    count = len(columns)
    shape = np.broadcast_shapes(target.shape, *(column.shape for column in columns))[1:]
    root, lengths, coefficients = np.zeros((count, count, *shape)), np.zeros((count, *shape)), np.zeros((count, *shape))
    log_volume = np.zeros(shape)
    directions: list[Floats] = []
    for index, column in enumerate(columns):
        lengths[index] = length = np.sqrt(_dot(column, column))
        root[index, index] = 1
        for earlier, direction in enumerate(directions):
            overlap = _dot(direction, column)
            column = column - overlap * direction
            root[: earlier + 1, index] -= overlap * root[: earlier + 1, earlier]
        left = np.sqrt(_dot(column, column))
        is_new = left > _DEPENDENT * length
        log_volume += np.where(length == 0, 0, np.log(np.where(is_new, left / length, np.nan)))
        inverse = np.where(is_new, 1 / left, 0)
        root[: index + 1, index] *= inverse
        directions.append(column * inverse)
        share = _dot(directions[-1], target)
        coefficients[: index + 1] += share * root[: index + 1, index]
        if index + 1 < count:
            target = target - share * directions[-1]
    return Solution(coefficients, root, lengths, log_volume)
