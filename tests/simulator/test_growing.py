"""A recording, grown to more ranks, sends what the program itself would send there."""

import json
from collections import Counter

import pytest

import tracetruth
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.machine.description import load_machine
from tracetruth.simulator.program import PROGRAMS
from tracetruth.support.errors import InputError


def trace_of(program, ranks, **parameters):
    program = PROGRAMS[program] if isinstance(program, str) else program
    return run(Setup(program, ranks, parameters={"iterations": 6, **parameters}, machine=load_machine("cluster"))).trace


def traffic(trace):
    rows, groups = trace.messages, trace.collectives
    members = [trace.definitions.communicators[each].members for each in groups.communicator]
    messages = Counter(zip(rows.sender.tolist(), rows.receiver.tolist(), rows.nbytes.tolist(), strict=True))
    return messages, Counter(zip(groups.operation.tolist(), members, strict=True))


def everyone(mpi, *, iterations):
    others = [(mpi.rank + distance) % mpi.size for distance in range(1, mpi.size)]
    for _ in mpi.iterations(iterations):
        yield from mpi.compute("work", 0.01)
        yield from mpi.waitall([mpi.irecv(peer) for peer in others] + [mpi.isend(peer, 64) for peer in others])


def reports(mpi, *, iterations):
    for _ in mpi.iterations(iterations):
        yield from mpi.compute("work" if mpi.rank else "collect", 0.01)
        for peer in range(1, mpi.size) if mpi.rank == 0 else ():
            yield from mpi.recv(peer)
        if mpi.rank:
            yield from mpi.send(0, 64)
        yield from mpi.barrier()


def butterfly(mpi, *, iterations):
    for _ in mpi.iterations(iterations):
        yield from mpi.compute("work", 0.01)
        for bit in range(mpi.size.bit_length() - 1):
            yield from mpi.sendrecv(mpi.rank ^ 1 << bit, mpi.rank ^ 1 << bit, 64)


def tree(mpi, *, iterations):
    for _ in mpi.iterations(iterations):
        yield from mpi.compute("work", 0.01)
        for child in range(2 * mpi.rank + 1, min(2 * mpi.rank + 3, mpi.size)):
            yield from mpi.recv(child)
        if mpi.rank:
            yield from mpi.send((mpi.rank - 1) // 2, 64)


@pytest.mark.parametrize(
    ("program", "recorded", "ranks", "pattern"),
    [
        ("halo", 16, 64, "periodic grid of 4 x 4, extended to 8 x 8"),
        ("halo", 9, 35, "periodic grid of 3 x 3, extended to 5 x 7"),
        ("halo", 4, 36, "periodic grid of 2 x 2, extended to 6 x 6"),
        ("wavefront", 9, 36, "open grid of 3 x 3, extended to 6 x 6"),
        ("cg", 2, 11, "ring of 2, extended to 11"),
        ("cg", 4, 32, "ring of 4, extended to 32"),
        ("particles", 8, 20, "ring of 8, extended to 20"),
        ("transpose", 4, 36, "grid of 2 x 2, extended to 6 x 6"),
        (everyone, 4, 12, "messages from all to all"),
        (reports, 4, 13, "messages between rank 0 and all others"),
    ],
)
def test_the_grown_run_communicates_as_the_large_run_does(program, recorded, ranks, pattern):
    grown, large = tracetruth.replay(trace_of(program, recorded), ranks=ranks), trace_of(program, ranks)
    assert grown.pattern == pattern
    assert traffic(grown.data) == traffic(large)
    assert grown.runtime_s == pytest.approx(large.runtime_s, rel=0.05)


@pytest.mark.parametrize(
    ("program", "recorded", "ranks", "words"),
    [
        (tree, 7, 63, "follow no ring, grid"),
        (butterfly, 8, 64, "cannot be grown"),
        (butterfly, 16, 64, "cannot be grown"),
        ("wavefront", 4, 16, "3 or more ranks along each side"),
        ("halo", 16, 61, "cannot be extended to 61 ranks. Try 64"),
        ("halo", 16, 8, "not shrunk"),
        ("halo", 1, 8, "one rank shows no pattern"),
        ("halo", 16, 10**9, "TRACETRUTH_MAX_RANKS"),
        (everyone, 4, 10**5, "TRACETRUTH_MAX_EVENTS"),
    ],
)
def test_what_cannot_be_extended_is_refused(program, recorded, ranks, words):
    with pytest.raises(InputError, match=words):
        tracetruth.replay(trace_of(program, recorded), ranks=ranks)


def test_a_cause_on_a_new_rank_costs_what_it_adds():
    stall = {"kind": "delay", "region": "matvec", "ranks": [29], "iterations": [3, 3], "seconds": 0.05}
    truth = tracetruth.replay(trace_of("cg", 4), ranks=32, inject=[stall]).truth
    assert (truth.ranks, truth.complete, truth.causes[0].ranks) == (32, False, (29,))
    assert truth.causes[0].impact_s == pytest.approx(0.05, rel=0.01)


def test_a_finding_is_removed_before_the_run_is_grown():
    # The recording's twin, really run, is 0.32 s shorter.
    with_it, without = (tracetruth.replay("mpi01", ranks=10, remove=remove).runtime_s for remove in ((), 1))
    assert with_it - without == pytest.approx(0.32, rel=0.15)


def test_a_real_run_of_two_ranks_grows_and_says_how(cli, tmp_path):
    result = cli("replay", "mpi04", "--ranks", "12", "--out", tmp_path / "grown")
    assert "ring of 2, extended to 12" in result.out
    assert "weak scaling" in result.out
    assert tracetruth.read(tmp_path / "grown").ranks == 12
    scenario = json.loads((tmp_path / "grown" / "truth.json").read_text())["scenario"]
    assert scenario["program"] == {"trace": "mpi04", "ranks": 12}


def test_force_keeps_a_users_own_files(cli, tmp_path):
    assert cli("replay", "late_sender", "--out", tmp_path).code == 0
    own = [tmp_path / "data" / name for name in ("notes.txt", "traces/plot.png")]
    for file in own:
        file.write_text("mine")
    assert cli("replay", "late_sender", "--ranks", "3", "--out", tmp_path, "--force").code == 0
    assert [file.read_text() for file in own] == ["mine", "mine"]
    assert tracetruth.read(tmp_path).ranks == 3


def test_a_function_goes_by_its_short_name():
    def program(mpi, *, iterations):
        for _ in mpi.iterations(iterations):
            yield from mpi.compute("void Mesh::refine(int, double*)", 0.03 if mpi.rank else 0.01)
            yield from mpi.barrier()

    trace, stall = trace_of(program, 2), {"kind": "delay", "region": "refine", "ranks": [1], "seconds": 0.005}
    result = tracetruth.replay(trace, inject=[stall], fixes=[{"kind": "even_out", "region": "Mesh::refine"}])
    assert result.truth.causes[0].region == "void Mesh::refine(int, double*)"
    assert result.saved_s == pytest.approx(6 * (0.01 - 0.005), rel=0.05)
