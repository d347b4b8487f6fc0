"""Causes injected into a replay whose region calls others, so that its own work lies between those calls."""

import pytest
from openmp_helpers import MS, by_region_ms, traced

from tracetruth.analyzers.profiling import profile
from tracetruth.whatif.replaying import replay


def with_a_call(omp):
    """4 ms of `solve`, then 1 ms in `helper` inside it."""
    with omp.region("solve"):
        omp.call(lambda mpi: stay(mpi, 4 * MS))
        omp.compute("helper", MS)


def stay(mpi, seconds):
    mpi.now_ns += round(seconds * 1e9)
    return ()


def as_task(omp):
    with omp.single(), omp.task():
        with_a_call(omp)


def as_loop(omp):
    for _ in omp.loop(2):
        with_a_call(omp)


@pytest.mark.parametrize(
    ("body", "cause", "solve_ms"),
    [(as_task, {"kind": "task_overhead", "pieces": 4}, 4), (as_loop, {"kind": "serialization"}, 8)],
)
def test_work_that_a_cause_moves_keeps_its_region(body, cause, solve_ms):
    result = replay(traced(body), inject=[{"region": "solve", **cause}])
    assert by_region_ms(profile(result.data), "time")["solve"] == solve_ms


def test_two_threads_would_share_a_task_that_was_made_8_ms_long_and_save_4():
    longer = {"kind": "critical_path_imbalance", "region": "solve", "factor": 2}
    [cause] = replay(traced(as_task), inject=[longer]).truth.causes
    assert cause.impact_s == pytest.approx(4 * MS)
