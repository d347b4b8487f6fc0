"""Waiting in one-sided MPI, in I/O and for GPUs, in archives with Score-P's records. A tick is a millisecond."""

from contextlib import contextmanager

import otf2
import pytest
from otf2 import enums
from otf2.enums import CollectiveOp, GroupType, IoOperationFlag, IoOperationMode, LocationType, Paradigm, RegionRole
from trace_helpers import Sketch
from waits_helpers import nonzero_ms

from tracetruth import analyze, profile, read, replay, write


class Archive:
    def __init__(self, trace, ranks):
        self.trace, self.define = trace, trace.definitions
        node = self.define.system_tree_node("machine")
        self.groups = [self.define.location_group(f"rank {rank}", system_tree_parent=node) for rank in range(ranks)]
        self.masters = [self.define.location("Master thread", group=group) for group in self.groups]
        self.ranks = [trace.event_writer_from_location(master) for master in self.masters]
        self.define.group("all", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=self.masters)
        self.world = self.communicator(range(ranks))

    def communicator(self, ranks):
        members = [self.masters[rank] for rank in ranks]
        group = self.define.group(f"{ranks}", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=members)
        return self.define.comm(f"{ranks}", group=group)

    def stream(self, rank):
        location = self.define.location("CUDA[0:7]", type=LocationType.ACCELERATOR_STREAM, group=self.groups[rank])
        return self.trace.event_writer_from_location(location)

    @contextmanager
    def visit(self, writer, name, enter, leave):
        paradigm = Paradigm.MPI if name[:4] == "MPI_" else Paradigm.CUDA if name[:2] == "cu" else Paradigm.COMPILER
        role = RegionRole.WRAPPER if paradigm is Paradigm.CUDA else RegionRole.FUNCTION
        region = self.define.region(name, paradigm=paradigm, region_role=role)
        writer.enter(enter, region)
        yield writer
        writer.leave(leave, region)

    def call(self, *where_and_when):
        with self.visit(*where_and_when):
            pass


@contextmanager
def archive(folder, ranks):
    with otf2.writer.open(str(folder), timer_resolution=1000, chunk_size_definitions=2**18) as trace:
        yield Archive(trace, ranks)


def test_a_fence_waits_for_the_ranks_of_its_window_only(tmp_path):
    with archive(tmp_path / "run", 4) as run:
        windows = [run.define.rma_win(f"{ranks}", run.communicator(ranks)) for ranks in ([0, 1], [2, 3])]
        for rank, enter in enumerate([10, 20, 10, 25]):
            with run.visit(run.ranks[rank], "MPI_Win_fence", enter, 30) as writer:
                writer.rma_collective_begin(enter)
                level = enums.RmaSyncLevel.PROCESS
                writer.rma_collective_end(30, CollectiveOp.BARRIER, level, windows[rank // 2], 2**32 - 1, 0, 0)
    trace = read(tmp_path / "run")
    assert nonzero_ms(profile(trace), "wait_at_fence") == {("MPI_Win_fence", 0): 10, ("MPI_Win_fence", 2): 15}
    assert nonzero_ms(profile(trace), "wait_at_barrier") == {}
    write(trace, tmp_path / "again")
    assert read(tmp_path / "again") == trace


def test_collective_io_waits_for_the_ranks_of_its_file_only(tmp_path):
    with archive(tmp_path / "run", 4) as run:
        sort = enums.IoParadigmClass.PARALLEL
        paradigm = run.define.io_paradigm("MPI-IO", "MPI-IO", sort, enums.IoParadigmFlag.NONE)
        file = run.define.io_regular_file("out", scope=None)
        handles = [
            run.define.io_handle("", file, paradigm, enums.IoHandleFlag.NONE, run.communicator(ranks))
            for ranks in ([0, 1], [2, 3])
        ]
        for rank, enter in enumerate([10, 20, 10, 25]):
            with run.visit(run.ranks[rank], "MPI_File_write_all", enter, 90) as writer:
                writer.io_operation_begin(
                    enter, handles[rank // 2], IoOperationMode.WRITE, IoOperationFlag.COLLECTIVE, 8, 1
                )
    waits = nonzero_ms(profile(tmp_path / "run"), "wait_at_collective_io")
    assert waits == {("MPI_File_write_all", 0): 10, ("MPI_File_write_all", 2): 15}


@pytest.mark.parametrize(
    ("call", "metric"), [("MPI_Win_fence", "wait_at_fence"), ("MPI_File_write_at_all", "wait_at_collective_io")]
)
def test_an_imbalance_before_calls_without_records_is_priced_and_replayed(call, metric):
    run = Sketch(4)
    for now in range(0, 20 * 19, 19):
        for rank, work in enumerate([10, 10, 18, 10]):
            run[rank].region("solve", now, now + work).region(call, now + work, now + 19)
    trace = run.trace()
    assert nonzero_ms(profile(trace), metric) == {(call, rank): 20 * 8 for rank in (0, 1, 3)}
    (finding,) = analyze(trace)
    assert (finding.region, finding.ranks, finding.impact_s) == ("solve", (2,), pytest.approx(0.120))
    assert replay(trace, remove=[1]).saved_s == pytest.approx(0.120)
    assert replay(trace, machine="ideal").saved_s == pytest.approx(0)


def test_a_window_lock_waits_for_its_holder():
    run = Sketch(3)
    for rank, granted in enumerate([0.1, 10.1, 20.1]):
        run[rank].region("MPI_Win_lock", 0, granted).region("update", granted, 10 * rank + 10)
        run[rank].region("MPI_Win_unlock", 10 * rank + 10, 10 * rank + 10.05)
    result = profile(run.trace())
    assert nonzero_ms(result, "wait_at_window_lock") == {("MPI_Win_lock", 1): 10, ("MPI_Win_lock", 2): 20}
    assert nonzero_ms(result, "critical_path") == {
        **{("update", rank): 9.9 for rank in range(3)},
        **{("MPI_Win_lock", rank): 0.1 for rank in range(3)},
        ("MPI_Win_unlock", 2): 0.05,
    }


def test_an_epoch_waits_for_the_post_and_the_complete():
    run = Sketch(2)
    run[0].region("MPI_Win_start", 0, 11).region("MPI_Win_complete", 30, 30)
    run[1].region("MPI_Win_post", 10, 10).region("MPI_Win_wait", 12, 31)
    assert nonzero_ms(profile(run.trace()), "wait_at_epoch") == {("MPI_Win_start", 0): 10, ("MPI_Win_wait", 1): 18}


def test_tests_of_a_collective_without_records_are_waiting():
    run = Sketch(3)
    for now in range(0, 20 * 19, 19):
        for rank, work in enumerate([10, 10, 19 - 0.5]):
            run[rank].region("solve", now, now + work).region("MPI_Iallreduce", now + work, now + work + 0.01)
            for poll in range(round(4 * (18.5 - work)) + 1):
                run[rank].region("MPI_Test", now + work + poll / 4 + 0.02, now + work + poll / 4 + 0.03)
    assert [(each.region, each.ranks) for each in analyze(run.trace())] == [("solve", (2,))]


@pytest.fixture
def offloaded(tmp_path):
    """In each step a rank launches a kernel of 10 ms, or on rank 1 of 20 ms, and prepares for 2 ms meanwhile."""
    with archive(tmp_path / "run", 3) as run:
        for rank, kernel in enumerate([10, 20, 10]):
            host, stream = run.ranks[rank], run.stream(rank)
            for now in range(0, 12 * 22, 22):
                run.call(host, "cudaLaunchKernel", now, now + 1)
                run.call(stream, "stencil", now + 1, now + 1 + kernel)
                run.call(host, "prepare", now + 1, now + 3)
                run.call(host, "cudaDeviceSynchronize", now + 3, now + 1 + kernel)
                with run.visit(host, "MPI_Allreduce", now + 1 + kernel, now + 22):
                    host.mpi_collective_begin(now + 1 + kernel)
                    host.mpi_collective_end(now + 22, CollectiveOp.ALLREDUCE, run.world, 2**32 - 1, 8, 8)
    return read(tmp_path / "run")


def test_a_host_waits_for_its_kernel_which_is_on_the_critical_path(offloaded):
    result = profile(offloaded)
    waits = {("cudaDeviceSynchronize", rank): 12 * ms for rank, ms in enumerate([8, 18, 8])}
    assert nonzero_ms(result, "wait_for_device") == waits
    path = result.to_frame().query("metric == 'critical_path'").groupby("callpath", observed=True).value.sum()
    assert (path["stencil"], path.sum()) == pytest.approx((12 * 0.021, 12 * 0.022)), "with 1 ms to start"
    assert float(result.metadata["load_balance"]) == pytest.approx((11 + 21 + 11) / 3 / 21, abs=0.01)


def test_a_faster_kernel_ends_the_waiting_in_a_replay(offloaded, tmp_path):
    assert replay(offloaded).saved_s == 0
    result = replay(offloaded, fixes=[{"kind": "speed_up", "region": "stencil", "factor": 2}])
    assert result.saved_s == pytest.approx(12 * 0.010)
    write(result.data, tmp_path / "again")
    assert read(tmp_path / "again") == result.data


def test_a_slow_kernel_is_an_imbalance_between_the_ranks(offloaded):
    (finding,) = analyze(offloaded)
    assert (finding.kind, finding.region, finding.ranks) == ("imbalance", "stencil", (1,))
    assert finding.impact_s == pytest.approx(12 * (0.020 - 0.040 / 3), rel=0.01)
