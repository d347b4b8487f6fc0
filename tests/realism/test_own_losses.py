"""A program's own losses are in its truth. Without noise, each can be worked out by hand."""

import pytest

from tracetruth import Scenario, score, simulate

PROGRAMS = """
from tracetruth import parallel


def root_writes(mpi, *, every: int = 1):
    for step in mpi.iterations(16):
        yield from mpi.compute("solve", 0.01)
        if mpi.rank == 0 and step % every == 0:
            yield from mpi.compute("write", 0.01)
        yield from mpi.allreduce(8)


def wandering(mpi, *, marked: bool = True):
    for step in mpi.iterations(16) if marked else range(16):
        yield from mpi.compute("particles", 0.018 if step % 8 == mpi.rank else 0.01)
        yield from mpi.allreduce(8)


def masked(mpi):
    for _ in mpi.iterations(16):
        yield from mpi.compute("push", 0.018 if mpi.rank == 1 else 0.01)
        yield from mpi.compute("sort", 0.018 if mpi.rank == 2 else 0.01)
        yield from mpi.allreduce(8)


def coupled(mpi):
    for _ in mpi.iterations(16):
        yield from mpi.compute("couple", 0.02)
        yield from mpi.compute("ocean" if mpi.rank < 4 else "air", 0.01)
        yield from mpi.allreduce(8)


def with_master(mpi):
    for _ in mpi.iterations(16):
        yield from mpi.compute("work" if mpi.rank else "collect", 0.01 if mpi.rank else 0.001)
        yield from mpi.gather(8)


def growing(mpi):
    for step in mpi.iterations(18):
        yield from mpi.compute("solve", 0.01 * (1 + step / 9))
        yield from mpi.allreduce(8)


def two_loops(mpi):
    for region, steps in (("mesh", 10), ("solve", 30)):
        for _ in mpi.iterations(steps):
            yield from mpi.compute(region, 0.01)
            yield from mpi.allreduce(8)


def _uneven(omp):
    for part in omp.loop(4, schedule="static"):
        omp.compute("kernel", 0.02 if part == 1 else 0.01)


def threaded(mpi, *, serial_s: float = 0.0):
    for _ in mpi.iterations(8):
        yield from mpi.compute("serial", serial_s)
        yield from parallel(mpi, _uneven)
"""


@pytest.fixture
def truth_of(tmp_path):
    (tmp_path / "own_loss_programs.py").write_text(PROGRAMS)

    def make(function, causes=(), level=0, **keys):
        program = {"name": f"own_loss_programs:{function}", **keys}
        tables = {"program": program, "noise": {"level": level}, "cause": list(causes)}
        return simulate(Scenario(tables, folder=tmp_path)).truth

    return make


@pytest.mark.parametrize(("level", "tolerance"), [(0, 0.001), (1, 0.06)])
def test_work_that_one_rank_does_for_all_is_an_imbalance(truth_of, level, tolerance):
    truth = truth_of("root_writes", level=level)
    (cause,) = truth.causes
    assert (truth.complete, cause.kind, cause.region, cause.ranks) == (True, "imbalance", "write", (0,))
    assert cause.impact_s == pytest.approx(16 * 0.01 * 7 / 8, rel=tolerance)


def test_occasional_output_may_be_called_a_delay(truth_of):
    stalls = [{"kind": "delay", "region": "write", "ranks": [0], "iterations": [0, 12]}]
    assert [score(stalls, truth_of("root_writes", every=every)).f1 for every in (4, 1)] == [1, 0]


@pytest.mark.parametrize("marked", [True, False])
def test_an_imbalance_that_wanders_is_listed_without_ranks(truth_of, marked):
    truth = truth_of("wandering", marked=marked)
    assert [cause.impact_s for cause in truth.causes] == [pytest.approx(16 * 0.008 * 7 / 8, rel=0.001)]
    assert score([{"kind": "imbalance", "region": "particles", "ranks": [5]}], truth).f1 == 1


def test_two_imbalances_that_hide_each_other_are_both_listed(truth_of):
    causes = truth_of("masked").causes
    assert {(cause.region, cause.ranks) for cause in causes} == {("push", (1,)), ("sort", (2,))}
    assert [cause.impact_alone_s for cause in causes] == pytest.approx([16 * 0.007] * 2, rel=0.001)


@pytest.mark.parametrize("function", ["coupled", "with_master"])
def test_ranks_with_other_jobs_are_not_out_of_balance(truth_of, function):
    assert score([], truth_of(function)).control


def test_an_injection_is_listed_beside_the_programs_own_loss(truth_of):
    stall = {"kind": "delay", "region": "solve", "ranks": [0], "iterations": [3, 3], "seconds": 0.05}
    own, injected = truth_of("root_writes", [stall]).causes
    assert (own.impact_s, injected.impact_s) == pytest.approx((0.14, 0.05), rel=0.001)
    start_s, end_s = injected.interval_s
    assert (start_s, end_s - start_s) == pytest.approx((0.002 + 3 * 0.02, 0.07), abs=0.001)


def test_a_cause_lasts_as_long_as_its_region_runs(truth_of):
    (cause,) = truth_of("two_loops", [{"kind": "imbalance", "region": "mesh", "ranks": [2], "factor": 3.0}]).causes
    assert cause.interval_s[1] - cause.interval_s[0] == pytest.approx(10 * 0.01 * 3 * 8 / 10, rel=0.01)


def test_work_that_grows_everywhere_may_be_reported_and_need_not(truth_of):
    truth = truth_of("growing")
    assert score([], truth).correct
    assert score([{"kind": "degradation", "region": "solve", "iterations": [4, 17]}], truth).correct
    assert score([{"kind": "imbalance", "region": "solve"}], truth).false_alarm


def test_threads_are_evened_out_and_what_no_twin_measures_makes_the_truth_incomplete(truth_of):
    truth = truth_of("threaded", threads=4)
    (cause,) = truth.causes
    assert (truth.complete, cause.region, cause.threads) == (True, "kernel", (1,))
    assert cause.impact_s == pytest.approx(8 * 0.0075, rel=0.01)
    assert not truth_of("threaded", threads=4, serial_s=0.01).complete
