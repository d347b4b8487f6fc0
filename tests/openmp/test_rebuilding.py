"""Causes and fixes in a replay whose work is not wrapped in a region of its own, as most real work is not."""

from dataclasses import replace

import pytest
from openmp_helpers import MS, by_region_ms, traced

from tracetruth.analyzers.profiling import profile
from tracetruth.data.definitions import Role
from tracetruth.whatif.replaying import replay


def bare_work(omp, ms):
    """Time that passes in whatever region is open."""

    def stay(mpi):
        mpi.now_ns += ms * 1_000_000
        return ()

    omp.call(stay)


def with_a_call(omp):
    """4 ms of `solve`, then 1 ms in `helper` inside it."""
    with omp.region("solve"):
        bare_work(omp, 4)
        omp.compute("helper", MS)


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


def uneven_loop(omp):
    for index in omp.loop(2):
        bare_work(omp, [12, 4][index])


def long_task(omp):
    with omp.single(), omp.task():
        bare_work(omp, 16)


def critical_section(omp):
    with omp.critical():
        bare_work(omp, 8)


@pytest.mark.parametrize(("role", "named"), [(Role.FUNCTION, "main"), (Role.PROGRAM, "!$omp")])
@pytest.mark.parametrize("body", [uneven_loop, long_task, critical_section])
def test_without_its_finding_16_ms_of_work_directly_in_a_construct_take_two_threads_8(body, role, named):
    """Without compiler instrumentation, Score-P records no function: the root is the program itself."""
    trace = traced(body)
    regions = tuple(replace(each, role=role) if each.name == "main" else each for each in trace.definitions.regions)
    result = replay(replace(trace, definitions=replace(trace.definitions, regions=regions)), remove="all")
    [finding] = result.removed
    assert finding.region.startswith(named)
    assert result.runtime_s == pytest.approx(8 * MS)
