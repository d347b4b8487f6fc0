"""Archives as other tracers write them, made after those tracers' source. The times can be worked out by hand."""

from pathlib import Path

import pytest
from waits_helpers import nonzero_ms

from tracetruth import analyze, profile, read, replay, write
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.region_kinds import classified

TRACERS = Path(__file__).parents[1] / "data" / "tracers"
pytestmark = pytest.mark.filterwarnings("ignore:No cause stands out")


@pytest.mark.parametrize(
    ("name", "region", "impact_ms"),
    [
        ("kokkos", "stencil", 20 * (18 - 12)),
        ("tau_name", "apply_damping", 20 * (18 - 12)),
        ("iallreduce_polled", "solve", 20 * (18 - 12)),
        ("unwinding", "solve", 20 * (18 - 12)),
        ("neighbor_steady", "solve", 40 * (18 - 11)),
    ],
)
def test_the_slow_rank_is_found_with_no_clock_corrected(name, region, impact_ms):
    (finding,) = analyze(TRACERS / name)
    assert (finding.kind, finding.region, finding.ranks) == ("imbalance", region, (2,))
    assert finding.impact_s * 1e3 == pytest.approx(impact_ms, rel=0.01)


def test_a_buffer_flush_is_the_tracers_time():
    visits = read(TRACERS / "flush").frame("visits")
    assert visits[visits.region == "TRACE BUFFER FLUSH"].exclusive_ns.tolist() == [200e6]
    assert set(visits[visits.region == "solve"].exclusive_ns) == {10e6}
    assert not [finding for finding in analyze(TRACERS / "flush") if finding.region == "solve"]


@pytest.mark.parametrize("name", ["taskloop", "taskwait_as_barrier"])
def test_task_constructs_with_the_roles_of_loops_and_barriers_are_scheduled_anew(name):
    result = replay(TRACERS / name, settings={"runtime.scheduler": "lifo"})
    assert result.data.runtime_s == pytest.approx(8 * 0.010 / 2, rel=0.01)


def test_a_chain_through_taskwaits_that_are_called_barriers_can_be_split():
    assert replay(TRACERS / "chain_as_barrier", remove=[1]).data.runtime_s == pytest.approx(0.020, rel=0.01)


def test_buffered_sends_do_not_deadlock_on_another_network():
    result = replay(TRACERS / "bsend", machine="ethernet", settings={"machine.ranks_per_node": 1})
    assert len(result.data.messages) == 8


def test_event_counts_of_other_tracers_are_not_believed():
    assert len(read(TRACERS / "apex_event_count").events) == 60


def test_a_first_thread_without_events_is_left_out_of_the_balance():
    result = profile(TRACERS / "empty_first_thread")
    assert nonzero_ms(result, "critical_path") == {("task", 0): 1000}


@pytest.mark.parametrize("name", sorted(folder.name for folder in TRACERS.iterdir()))
def test_what_was_read_is_written_and_read_again_unchanged(name, tmp_path):
    trace = read(TRACERS / name)
    write(trace, tmp_path / "again")
    assert read(tmp_path / "again") == trace


USER, MPI, OPENMP, OTHER = Paradigm


@pytest.mark.parametrize(
    ("stated", "paradigm", "role"),
    [
        (Region("compute_flux", OPENMP), USER, Role.FUNCTION),
        (Region("mpi_halo_update_", MPI), USER, Role.FUNCTION),
        (Region("mpi_waitall_", MPI), MPI, Role.FUNCTION),
        (Region("MPI_Allreduce() C", MPI), MPI, Role.COLL_ALL2ALL),
        (Region("mpi_wait_", USER), USER, Role.FUNCTION),
        (Region("!$omp taskgroup @a.c:3", OPENMP, Role.BARRIER), OPENMP, Role.TASK_WAIT),
        (Region("!$omp task @a.c:3", OPENMP, Role.TASK_UNTIED), OPENMP, Role.TASK_UNTIED),
        (Region("!$omp workshare @a.f90:3", OPENMP), OPENMP, Role.LOOP),
        (Region("cudaDeviceSynchronize", OTHER, Role.WRAPPER), OTHER, Role.DEVICE_WAIT),
        (Region("cudaStreamWaitEvent", OTHER, Role.WRAPPER), OTHER, Role.WRAPPER),
        (Region("build_relationships", OTHER), USER, Role.FUNCTION),
    ],
)
def test_a_region_is_what_its_name_and_its_marks_say_together(stated, paradigm, role):
    assert classified(stated, marked=set(Paradigm)) == Region(stated.name, paradigm, role)
