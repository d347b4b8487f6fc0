"""Archives made with the `otf2` package's own writer, as other tracers write them."""

from contextlib import contextmanager

import _otf2
import otf2
import pytest
from otf2.enums import GroupType, MetricMode, Paradigm, Type

from tracetruth.data import definitions
from tracetruth.formats.registry import read
from tracetruth.model.time_profile import time_profile


class Archive:
    """Ranks whose location ids run against their world ranks."""

    def __init__(self, trace, ranks):
        self.trace, self.define = trace, trace.definitions
        node = self.define.system_tree_node("machine")
        self.groups = [self.define.location_group(f"P{each}", system_tree_parent=node) for each in range(ranks)]
        self.locations = [self.define.location("main", group=group) for group in self.groups][::-1]
        self.define.group("", group_type=GroupType.COMM_LOCATIONS, paradigm=Paradigm.MPI, members=self.locations)
        self.ranks = [trace.event_writer_from_location(location) for location in self.locations]
        self.world = self.define.comm("world", group=self.group(*range(ranks)))

    def group(self, *ranks):
        members = [self.locations[rank] for rank in ranks]
        return self.define.group(str(ranks), group_type=GroupType.COMM_GROUP, paradigm=Paradigm.MPI, members=members)

    @contextmanager
    def call(self, rank, name, enter, leave):
        region = self.define.region(name, paradigm=Paradigm.USER)
        self.ranks[rank].enter(enter, region)
        yield self.ranks[rank]
        self.ranks[rank].leave(leave, region)


@pytest.fixture
def archive(tmp_path):
    @contextmanager
    def opened(ranks=1):
        with otf2.writer.open(str(tmp_path / "run"), timer_resolution=1000, chunk_size_definitions=2**18) as trace:
            yield Archive(trace, ranks)

    opened.read = lambda: read(tmp_path / "run")
    return opened


def senders_and_receivers(trace):
    return list(zip(trace.messages.sender.tolist(), trace.messages.receiver.tolist(), strict=True))


def test_ticks_become_nanoseconds_from_the_first_event(archive):
    with archive() as run, run.call(0, "main", 5000, 5250):
        pass
    assert archive.read().events.time_ns.tolist() == [0, 250_000_000]


def test_peers_in_a_sub_communicator_become_world_ranks(archive):
    with archive(ranks=4) as run:
        pair = run.define.comm("pair", group=run.group(3, 1))
        run.ranks[1].mpi_send(1, 0, pair, 7, 64)
        run.ranks[3].mpi_recv(2, 1, pair, 7, 64)
    assert senders_and_receivers(archive.read()) == [(1, 3)]


def test_peers_in_an_inter_communicator_are_in_the_other_group(archive):
    with archive(ranks=4) as run:
        # The package's own class for inter-communicators cannot be instantiated.
        bridge, sides = 9, (run.group(0, 1)._ref, run.group(2, 3)._ref)
        writer = _otf2.Archive_GetGlobalDefWriter(run.trace.handle)
        _otf2.GlobalDefWriter_WriteInterComm(writer, bridge, 0, *sides, 0, otf2.CommFlag.NONE)
        with run.call(0, "MPI_Send", 1, 1) as rank:
            _otf2.EvtWriter_MpiSend(rank._handle, None, 1, 1, bridge, 7, 64)
        with run.call(3, "MPI_Recv", 2, 2) as rank:
            _otf2.EvtWriter_MpiRecv(rank._handle, None, 2, 0, bridge, 7, 64)
    assert senders_and_receivers(archive.read()) == [(0, 3)]


def test_matched_probes_give_their_receives_a_sender(archive):
    with archive(ranks=2) as run:
        run.ranks[0].mpi_send(1, 1, run.world, 7, 64)
        run.ranks[0].mpi_send(2, 1, run.world, 8, 32)
        run.ranks[1].mpi_probe(3, 0, run.world, 8, 1)
        run.ranks[1].mpi_probe(3, 0, run.world, 7, 2)
        run.ranks[1].mpi_imrecv_request(4, 2, 9)
        run.ranks[1].mpi_mrecv(5, 1, 32)
        run.ranks[1].mpi_imrecv(6, 9, 64)
    assert archive.read().messages.receive_ns.tolist() == [5_000_000, 4_000_000]


@pytest.mark.parametrize("name", ["MPI_Allreduce", "MPI_Allreduce()", "mpi_allreduce_"])
def test_mpi_calls_that_the_tracer_takes_for_user_code_are_recognised(archive, name):
    with archive() as run, run.call(0, "mpi_setup", 0, 3), run.call(0, name, 1, 2):
        pass
    assert archive.read().definitions.regions == (
        definitions.Region("mpi_setup"),
        definitions.Region("MPI_Allreduce", definitions.Paradigm.MPI, definitions.Role.COLL_ALL2ALL, "MPI"),
    )


def test_a_users_function_stays_so_where_the_tracer_marks_mpi(archive):
    with archive() as run, run.call(0, "mpi_exchange_", 0, 3):
        run.define.region("MPI_Send", paradigm=Paradigm.MPI)
    assert archive.read().definitions.regions == (definitions.Region("mpi_exchange_"),)


def test_several_metrics_in_one_record_keep_their_types_and_scales(archive):
    with archive() as run:
        members = [
            run.define.metric_member("ops", value_type=Type.UINT64, metric_mode=MetricMode.ACCUMULATED_START),
            run.define.metric_member("energy", exponent=3, unit="J", metric_mode=MetricMode.ACCUMULATED_START),
            run.define.metric_member("level", value_type=Type.INT64, metric_mode=MetricMode.ABSOLUTE_POINT),
        ]
        metric = run.define.metric_class(members)
        run.ranks[0].metric(0, metric, [10, 0.5, -4])
        with run.call(0, "main", 0, 9) as rank:
            rank.metric(9, metric, [25, 2.0, -6])
    trace = archive.read()
    assert trace.counters.value.tolist() == [10, 500, -4, 25, 2000, -6]
    totals = {metric: values.sum() for metric, values in time_profile(trace).values.items()}
    assert totals == {"time": 0.009, "visits": 1, "ops": 15, "energy": 1500}


def test_records_that_are_not_modelled_are_counted(archive):
    with archive() as run, run.call(0, "main", 0, 9) as rank:
        rank.rma_put(1, run.define.rma_win("window", run.world), 0, 8, 1)
        rank.thread_create(2, run.world, 1)
    assert archive.read().skipped == {"one-sided records": 1, "thread start and end records": 1}


def test_receives_without_completions_get_the_sender_that_explains_their_wait(archive):
    """Rank 0 waits first for the late rank 1, though rank 2 sent long before."""
    with archive(ranks=3) as run:
        run.ranks[2].mpi_send(10, 0, run.world, 0, 8)
        run.ranks[1].mpi_send(500, 0, run.world, 0, 8)
        for request in (1, 2):
            with run.call(0, "MPI_Irecv", request, request) as rank:
                rank.mpi_irecv_request(request, request)
        for enter, leave in ((3, 501), (502, 503)):
            with run.call(0, "MPI_Wait", enter, leave):
                pass
    trace = archive.read()
    assert trace.messages.sender.tolist() == [1, 2]
    assert trace.messages.receive_ns.tolist() == [500_000_000, 502_000_000]


def test_a_sender_is_not_invented_where_the_counts_disagree(archive):
    with archive(ranks=3) as run:
        run.ranks[1].mpi_send(1, 0, run.world, 0, 8)
        run.ranks[2].mpi_send(1, 0, run.world, 0, 8)
        run.ranks[0].mpi_irecv_request(1, 1)
        with run.call(0, "MPI_Wait", 2, 3):
            pass
    assert archive.read().skipped == {"receives that never complete": 1, "sends without a receive": 2}
