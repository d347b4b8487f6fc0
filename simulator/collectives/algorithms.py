"""Collective algorithms as rounds of transfers, and the choice between them."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.support.errors import unknown_name


class Round(NamedTuple):
    """Transfers that start together. A rank sends at most one and receives at most one, and goes on when both end.

    Ranks count from the root, if there is one.
    """

    senders: Ints
    receivers: Ints
    nbytes: int | Ints


Algorithm = Callable[[int, int], Iterator[Round]]
"""Takes the number of ranks and the bytes that each contributes or gets."""


def _distances(ranks: int) -> list[int]:
    return [1 << step for step in range((ranks - 1).bit_length())]


def dissemination(ranks: int, nbytes: int) -> Iterator[Round]:
    everyone = np.arange(ranks)
    for distance in _distances(ranks):
        yield Round(everyone, (everyone + distance) % ranks, nbytes)


def binomial_bcast(ranks: int, nbytes: int) -> Iterator[Round]:
    for distance in reversed(_distances(ranks)):
        children = np.arange(distance, ranks, 2 * distance)
        yield Round(children - distance, children, nbytes)


def binomial_scatter(ranks: int, nbytes: int) -> Iterator[Round]:
    for parents, children, _ in binomial_bcast(ranks, nbytes):
        yield Round(parents, children, nbytes * np.minimum(children - parents, ranks - children))


def _backwards(algorithm: Algorithm) -> Algorithm:
    return lambda ranks, nbytes: (Round(to, of, size) for of, to, size in reversed(list(algorithm(ranks, nbytes))))


def recursive_doubling(ranks: int, nbytes: int) -> Iterator[Round]:
    """Ranks beyond the largest power of two hand their data to a partner first, and get the result back last."""
    core = np.arange(1 << ranks.bit_length() - 1)
    extra = np.arange(len(core), ranks)
    yield Round(extra, extra - len(core), nbytes)
    for distance in _distances(len(core)):
        yield Round(core, core ^ distance, nbytes)
    yield Round(extra - len(core), extra, nbytes)


def ring_allgather(ranks: int, nbytes: int) -> Iterator[Round]:
    everyone = np.arange(ranks)
    for _ in range(ranks - 1):
        yield Round(everyone, (everyone + 1) % ranks, nbytes)


def pairwise(ranks: int, nbytes: int) -> Iterator[Round]:
    everyone = np.arange(ranks)
    for distance in range(1, ranks):
        yield Round(everyone, (everyone + distance) % ranks, nbytes)


ALGORITHMS: dict[str, dict[str, Algorithm]] = {
    "barrier": {"dissemination": dissemination},
    "bcast": {"binomial": binomial_bcast},
    "reduce": {"binomial": _backwards(binomial_bcast)},
    "scatter": {"binomial": binomial_scatter},
    "gather": {"binomial": _backwards(binomial_scatter)},
    "allreduce": {"recursive_doubling": recursive_doubling},
    "allgather": {"ring": ring_allgather},
    "alltoall": {"pairwise": pairwise},
}


def algorithm_name(operation: str, ranks: int, nbytes: int, forced: Mapping[str, str]) -> str:
    """The machine's choice for the operation, if it makes one, or else the library's."""
    for name in forced.keys() - ALGORITHMS.keys():
        raise unknown_name("collective operation", name, ALGORITHMS)
    name = forced.get(operation, next(iter(ALGORITHMS[operation])))
    if name not in ALGORITHMS[operation]:
        raise unknown_name(f"algorithm for {operation} named", name, ALGORITHMS[operation])
    return name


def rounds_of(operation: str, ranks: int, nbytes: int, forced: Mapping[str, str]) -> Iterator[Round]:
    return ALGORITHMS[operation][algorithm_name(operation, ranks, nbytes, forced)](ranks, nbytes)
