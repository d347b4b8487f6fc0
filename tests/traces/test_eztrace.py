"""Small archives with the records that EZTrace 2.0 writes. A tick is a millisecond."""

from contextlib import contextmanager

import otf2
import pytest
from otf2.enums import GroupType, Paradigm

from tracetruth import analyze, read
from tracetruth.formats.traces.otf2.eztrace import UNSEEN

MS = 1_000_000
PROC_NULL = 2**32 - 2
INFERRED = "receives whose sender was inferred"


class Recording:
    def __init__(self, trace, ranks, threads):
        self.define = define = trace.definitions
        node = define.system_tree_node("machine")
        groups = [define.location_group(f"P#{rank}", system_tree_parent=node) for rank in range(ranks)]
        self.locations = [define.location(f"T#{each}", group=group) for group in groups for each in range(threads)]
        self.writers = [trace.event_writer_from_location(location) for location in self.locations]
        masters = self.locations[::threads]
        define.group("all", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=masters)
        world = define.group("world", group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=masters)
        self.world = define.comm("MPI_COMM_WORLD", group=world)
        self.region("EZTrace finalize")

    def region(self, name):
        return self.define.region(name, paradigm=Paradigm.USER)

    @contextmanager
    def visit(self, location, name, enter, leave):
        self.writers[location].enter(enter, self.region(name))
        yield self.writers[location]
        self.writers[location].leave(leave, self.region(name))

    def call(self, location, name, enter, leave):
        with self.visit(location, name, enter, leave):
            pass

    @contextmanager
    def parallel(self, begin, end, leaves=None):
        """A team of all locations, whose id is also an MPI communicator's. Each may leave before `end`."""
        self.writers[0].thread_fork(begin, Paradigm.OPENMP, len(self.writers))
        for writer in self.writers:
            writer.thread_team_begin(begin, self.world)
            writer.enter(begin, self.region("OpenMP Parallel"))
        yield
        for writer, leave in zip(self.writers, leaves or [end] * len(self.writers), strict=True):
            writer.thread_team_end(leave, self.world)
            writer.leave(leave, self.region("OpenMP Parallel"))
        self.writers[0].thread_join(end, Paradigm.OPENMP)


@pytest.fixture
def recording(tmp_path):
    @contextmanager
    def opened(ranks=1, threads=1):
        with otf2.writer.open(str(tmp_path / "run"), timer_resolution=1000, chunk_size_definitions=2**18) as trace:
            yield Recording(trace, ranks, threads)

    opened.read = lambda: read(tmp_path / "run")
    return opened


def test_a_completion_that_names_a_false_sender_is_replaced(recording):
    with recording(ranks=2) as run:
        run.writers[1].mpi_send(5, 0, run.world, 1, 8)
        run.writers[0].mpi_irecv_request(0, 1)
        with run.visit(0, "MPI_Waitall", 1, 6) as rank:
            rank.mpi_irecv(6, 3893059406, run.world, 32711, 8, 1)
    trace = recording.read()
    assert (trace.messages.sender.tolist(), trace.messages.tag.tolist()) == ([1], [1])
    assert trace.skipped == {INFERRED: 1}


def test_a_cancelled_receive_gets_no_message(recording):
    with recording(ranks=2) as run:
        run.writers[1].mpi_send(5, 0, run.world, 1, 8)
        run.writers[0].mpi_irecv_request(0, 1)
        run.call(0, "MPI_Cancel", 1, 1)
        run.call(0, "MPI_Wait", 2, 2)
        run.writers[0].mpi_irecv_request(3, 1)
        run.call(0, "MPI_Wait", 4, 6)
    trace = recording.read()
    assert trace.messages.receive_ns.tolist() == [6 * MS]
    assert trace.skipped == {INFERRED: 1}


def test_the_ends_of_a_chain_exchange_nothing_with_mpi_proc_null(recording):
    with recording(ranks=2) as run:
        for rank, writer in enumerate(run.writers):
            writer.mpi_irecv_request(0, 1)
            writer.mpi_irecv_request(0, 2)
            writer.mpi_isend(1, PROC_NULL, run.world, 0, 8, 3)
            writer.mpi_isend(1, 1 - rank, run.world, 0, 8, 4)
            run.call(rank, "MPI_Waitall", 2, 3)
    trace = recording.read()
    assert sorted(zip(trace.messages.sender, trace.messages.receiver, strict=True)) == [(0, 1), (1, 0)]
    assert trace.skipped == {INFERRED: 2}


def test_a_team_is_the_threads_that_name_it(recording):
    with recording(threads=2) as run, run.parallel(0, 10):
        pass
    trace = recording.read()
    assert (trace.teams.instance.tolist(), trace.teams.location.tolist()) == ([0, 0], [0, 1])
    assert (trace.visits.leave_event < trace.teams.end_event).all()
    assert trace.skipped == {UNSEEN: 1}


@pytest.mark.parametrize(
    ("leaves", "findings"), [([20, 0, 0], []), ([8, 2, 2], []), ([8, 20, 8], [("imbalance", (1,), 12 * 0.008)])]
)
def test_threads_that_may_run_unrecorded_tasks_are_not_judged(recording, leaves, findings):
    with recording(threads=3) as run:
        for now in range(0, 12 * 20, 20):
            with run.parallel(now, now + 20, [now + leave for leave in leaves]):
                pass
    found = [(each.kind, each.threads, pytest.approx(each.impact_s)) for each in analyze(recording.read())]
    assert found == findings


def test_task_number_0_is_an_explicit_task_and_holds_its_region(recording):
    with recording(threads=2) as run, run.parallel(0, 10):
        run.writers[0].thread_task_create(1, run.world, 0, 0)
        with run.visit(1, "OpenMP implicit barrier", 1, 9), run.visit(1, "OpenMP Task run", 2, 8) as thread:
            thread.thread_task_switch(2, run.world, 0, 0)
            thread.thread_task_complete(8, run.world, 0, 0)
    trace = recording.read()
    tasks = trace.frame("tasks")[["region", "create_ns", "start_ns", "complete_ns"]]
    assert tasks.to_numpy().tolist() == [["OpenMP Task run", 1 * MS, 2 * MS, 8 * MS]]
    assert trace.skipped == {}


def test_a_thread_gets_into_a_critical_section_when_the_one_before_leaves(recording):
    with recording(threads=2) as run, run.parallel(0, 10):
        run.call(1, "OpenMP critical", 1, 4)
        run.call(0, "OpenMP critical", 2, 7)
    locks = recording.read().frame("locks")[["thread", "acquire_ns", "release_ns"]]
    assert locks.to_numpy().tolist() == [[1, 1 * MS, 4 * MS], [0, 4 * MS, 7 * MS]]
