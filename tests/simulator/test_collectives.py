import numpy as np
import pytest

from tracetruth.simulator.mpi.collectives.algorithms import ALGORITHMS, algorithm_name

EVERY = [(operation, name) for operation, algorithms in ALGORITHMS.items() for name in algorithms]


def sent_by_rank(operation, name, ranks, nbytes):
    sent = np.zeros(ranks, int)
    for round_ in ALGORITHMS[operation][name](ranks, nbytes):
        sent[round_.senders] += round_.nbytes
    return sent


@pytest.mark.parametrize(("operation", "name"), EVERY)
def test_each_rank_hears_from_all_that_it_must(operation, name):
    for ranks in (1, 2, 3, 6, 8, 13):
        heard = np.eye(ranks, dtype=bool)
        for senders, receivers, _ in ALGORITHMS[operation][name](ranks, 1024):
            assert len(set(senders)) == len(set(receivers)) == len(senders)
            heard[receivers] |= heard[senders]
        needed = {"bcast": heard[:, 0], "scatter": heard[:, 0], "reduce": heard[0], "gather": heard[0]}
        assert needed.get(operation, heard).all()


@pytest.mark.parametrize(
    ("operation", "name", "nbytes"),
    [
        ("allreduce", "recursive_doubling", 3 * 800),
        ("allreduce", "rabenseifner", 2 * 700),
        ("allreduce", "ring", 2 * 700),
        ("allgather", "recursive_doubling", 7 * 800),
        ("allgather", "bruck", 7 * 800),
        ("alltoall", "bruck", 3 * 4 * 800),
        ("alltoall", "pairwise", 7 * 800),
    ],
)
def test_eight_ranks_send_the_textbook_volume(operation, name, nbytes):
    assert set(sent_by_rank(operation, name, 8, 800)) == {nbytes}


@pytest.mark.parametrize(
    ("operation", "ranks", "nbytes", "name"),
    [
        ("allreduce", 16, 2048, "recursive_doubling"),
        ("allreduce", 16, 2049, "rabenseifner"),
        ("allreduce", 16, 1 << 24, "ring"),
        ("allgather", 12, 8, "bruck"),
        ("allgather", 32, 8192, "recursive_doubling"),
        ("allgather", 64, 8192, "ring"),
        ("bcast", 4, 1 << 20, "binomial"),
        ("bcast", 8, 1 << 20, "scatter_ring"),
        ("alltoall", 8, 256, "bruck"),
        ("alltoall", 4, 256, "pairwise"),
    ],
)
def test_the_choice_follows_size_and_ranks(operation, ranks, nbytes, name):
    assert algorithm_name(operation, ranks, nbytes, {}) == name
