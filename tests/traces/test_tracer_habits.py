"""Archives as other tracers write them, made after those tracers' source. The times can be worked out by hand."""

from pathlib import Path

import otf2
import pytest
from trace_helpers import Sketch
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
    assert float(result.metadata["load_balance"]) == pytest.approx((1000 + 3 * 100) / 4 / 1000)


def test_a_thread_that_starts_late_follows_the_main_thread():
    run = Sketch(threads=2)
    run[0].region("setup", 0, 50).region("idle", 50, 51)
    run[0, 1].region("work", 52, 100)
    assert nonzero_ms(profile(run.trace()), "critical_path") == {("setup", 0): 50, ("idle", 0): 1, ("work", 0): 49}
    assert replay(run.trace(), fixes=[{"kind": "speed_up", "region": "setup", "factor": 2}]).saved_s == pytest.approx(
        0.025
    )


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


def test_a_replay_is_written_as_scalasca_needs_it(tmp_path):
    write(replay("mpi01").data, tmp_path / "replayed")
    with otf2.reader.open(str(tmp_path / "replayed/traces.otf2")) as archive:
        name = next(event.program_name for _, event in archive.events if isinstance(event, otf2.events.ProgramBegin))
        (program,) = (region for region in archive.definitions.regions if region.name == name)
    assert (program.paradigm, program.region_role) == (otf2.Paradigm.MEASUREMENT_SYSTEM, otf2.RegionRole.ARTIFICIAL)


def test_no_rank_leaves_a_written_finalize_before_the_last_enters(tmp_path):
    run = Sketch(2)
    for rank, end in enumerate([10, 30]):
        run[rank].region("solve", 0, end).region("MPI_Finalize", end, end)
    write(run.trace(), tmp_path / "run")
    with otf2.reader.open(str(tmp_path / "run/traces.otf2")) as archive:
        leaves = [event for _, event in archive.events if isinstance(event, otf2.events.Leave)]
    assert [event.time for event in leaves if event.region.name == "MPI_Finalize"] == [30e6, 30e6]
