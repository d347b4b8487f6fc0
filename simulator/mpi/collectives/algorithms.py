"""Collective algorithms as rounds of transfers, and the choice between them.

The algorithms and the sizes at which they take over are modelled on MPICH's, with a ring for very large reductions.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import accumulate, chain
from typing import NamedTuple

import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.support.errors import unknown_name
from tracetruth.support.limits import Limit

SYNCHRONISING = frozenset({"barrier", "allreduce", "allgather", "alltoall"})
"""No rank can leave these before the last has entered, so nothing is lost by working them out only then."""
_TRANSFERS = Limit("messages inside one call", "TRACETRUTH_MAX_TRANSFERS", 1_000_000_000)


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


def _one_after_another(*algorithms: Algorithm) -> Algorithm:
    return lambda ranks, nbytes: chain.from_iterable(algorithm(ranks, nbytes) for algorithm in algorithms)


def _on_blocks(algorithm: Algorithm) -> Algorithm:
    """For a vector that is cut into one block per rank."""
    return lambda ranks, nbytes: algorithm(ranks, -(-nbytes // ranks))


def _on_power_of_two(algorithm: Algorithm, *, hand_back: bool = True) -> Algorithm:
    """Ranks beyond the largest power of two hand their data to a partner first, and get the result back last."""

    def rounds(ranks: int, nbytes: int) -> Iterator[Round]:
        core = 1 << ranks.bit_length() - 1
        extra = np.arange(core, ranks)
        yield Round(extra, extra - core, nbytes)
        yield from algorithm(core, nbytes)
        if hand_back:
            yield Round(extra - core, extra, nbytes)

    return rounds


def _butterfly(ranks: int, nbytes: int) -> Iterator[Round]:
    everyone = np.arange(ranks)
    for distance in _distances(ranks):
        yield Round(everyone, everyone ^ distance, nbytes)


def doubling_allgather(ranks: int, nbytes: int) -> Iterator[Round]:
    """Partners swap all that they have so far. It needs a power of two; Bruck's algorithm stands in otherwise."""
    if not _is_power_of_two(ranks):
        yield from bruck_allgather(ranks, nbytes)
        return
    for distance, round_ in zip(_distances(ranks), _butterfly(ranks, nbytes), strict=True):
        yield round_._replace(nbytes=nbytes * distance)


def bruck_allgather(ranks: int, nbytes: int) -> Iterator[Round]:
    everyone = np.arange(ranks)
    for distance in _distances(ranks):
        yield Round(everyone, (everyone - distance) % ranks, nbytes * min(distance, ranks - distance))


def bruck_alltoall(ranks: int, nbytes: int) -> Iterator[Round]:
    """Each round passes on the blocks whose remaining distance has that round's bit set."""
    everyone = np.arange(ranks)
    for distance in _distances(ranks):
        yield Round(everyone, (everyone + distance) % ranks, nbytes * int(np.count_nonzero(everyone & distance)))


def linear_scatter(ranks: int, nbytes: int) -> Iterator[Round]:
    for receiver in range(1, ranks):
        yield Round(np.array([0]), np.array([receiver]), nbytes)


def ring_allgather(ranks: int, nbytes: int) -> Iterator[Round]:
    everyone = np.arange(ranks)
    for _ in range(ranks - 1):
        yield Round(everyone, (everyone + 1) % ranks, nbytes)


def pairwise(ranks: int, nbytes: int) -> Iterator[Round]:
    everyone = np.arange(ranks)
    for distance in range(1, ranks):
        yield Round(everyone, (everyone + distance) % ranks, nbytes)


def _is_power_of_two(ranks: int) -> bool:
    return ranks.bit_count() == 1


recursive_doubling = _on_power_of_two(_butterfly)
# Rabenseifner's algorithms start with a reduce-scatter by recursive halving.
_halving = _backwards(doubling_allgather)
_binomial_gather = _backwards(binomial_scatter)

ALGORITHMS: dict[str, dict[str, Algorithm]] = {
    "barrier": {"dissemination": dissemination, "recursive_doubling": recursive_doubling},
    "bcast": {
        "binomial": binomial_bcast,
        "scatter_doubling": _on_blocks(_one_after_another(binomial_scatter, doubling_allgather)),
        "scatter_ring": _on_blocks(_one_after_another(binomial_scatter, ring_allgather)),
        "linear": linear_scatter,
    },
    "reduce": {
        "binomial": _backwards(binomial_bcast),
        "rabenseifner": _on_power_of_two(_on_blocks(_one_after_another(_halving, _binomial_gather)), hand_back=False),
        "linear": _backwards(linear_scatter),
    },
    "scatter": {"binomial": binomial_scatter, "linear": linear_scatter},
    "gather": {"binomial": _binomial_gather, "linear": _backwards(linear_scatter)},
    "allreduce": {
        "recursive_doubling": recursive_doubling,
        "rabenseifner": _on_power_of_two(_on_blocks(_one_after_another(_halving, doubling_allgather))),
        "ring": _on_blocks(_one_after_another(ring_allgather, ring_allgather)),
    },
    "allgather": {"recursive_doubling": doubling_allgather, "bruck": bruck_allgather, "ring": ring_allgather},
    "alltoall": {"bruck": bruck_alltoall, "pairwise": pairwise},
}

_KIB = 1024
_FEW_RANKS = 8
_SHORT_REDUCTION, _RING_BLOCK = 2 * _KIB, 128 * _KIB
_SHORT_BCAST, _LONG_BCAST = 12 * _KIB, 512 * _KIB
# Of the data of all ranks together.
_SHORT_ALLGATHER, _LONG_ALLGATHER = 80 * _KIB, 512 * _KIB
_SHORT_ALLTOALL = 256


def _library_choice(operation: str, ranks: int, nbytes: int) -> str:
    """Few rounds for short messages, where latency counts; few bytes for long ones."""
    match operation:
        case "bcast" if nbytes >= _SHORT_BCAST and ranks >= _FEW_RANKS:
            return "scatter_doubling" if nbytes < _LONG_BCAST and _is_power_of_two(ranks) else "scatter_ring"
        case "allreduce" if nbytes >= _RING_BLOCK * ranks:
            return "ring"
        case "allreduce" | "reduce" if nbytes > _SHORT_REDUCTION and nbytes >= ranks:
            return "rabenseifner"
        case "allgather" if not _is_power_of_two(ranks):
            return "bruck" if nbytes * ranks < _SHORT_ALLGATHER else "ring"
        case "allgather" if nbytes * ranks >= _LONG_ALLGATHER:
            return "ring"
        case "alltoall" if nbytes > _SHORT_ALLTOALL or ranks < _FEW_RANKS:
            return "pairwise"
    return next(iter(ALGORITHMS[operation]))


def algorithm_name(operation: str, ranks: int, nbytes: int, forced: Mapping[str, str]) -> str:
    """The machine's choice for the operation, if it makes one, or else the library's."""
    for name in forced.keys() - ALGORITHMS.keys():
        raise unknown_name("collective operation", name, ALGORITHMS)
    name = forced.get(operation) or _library_choice(operation, ranks, nbytes)
    if name not in ALGORITHMS[operation]:
        raise unknown_name(f"algorithm for {operation} named", name, ALGORITHMS[operation])
    return name


def rounds_of(operation: str, ranks: int, nbytes: int, forced: Mapping[str, str]) -> Iterator[Round]:
    return ALGORITHMS[operation][algorithm_name(operation, ranks, nbytes, forced)](ranks, nbytes)


def check_transfers(operation: str, ranks: int, rounds: Callable[[], Iterable[Round]]) -> None:
    """Some algorithms take ranks squared messages, none of which shows among the events."""
    if 2 * ranks * ranks > _TRANSFERS.value:
        for so_far in accumulate(len(each.senders) for each in rounds()):
            _TRANSFERS.check(so_far, f"At the least, the {operation} of {ranks:,} ranks")
