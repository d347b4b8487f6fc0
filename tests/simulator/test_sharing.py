"""Shared links and memory buses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulator_helpers import MS, simulated, visits_of

from tracetruth.simulator.engine.clock import Clock
from tracetruth.simulator.machine.background import BackgroundLoad
from tracetruth.simulator.machine.description import Machine
from tracetruth.simulator.machine.sharing import Flow, Resource, Sharing

ONE_GB_LINKS = Machine(ranks_per_node=1, link_bandwidth=1e9)


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=8))
def test_flows_over_one_link_end_when_the_closed_form_says(sizes):
    clock, link, ends = Clock(), Resource(1.0), {}
    sharing = Sharing(clock)
    for number, size in enumerate(sizes):
        sharing.start(Flow([link], size, float("inf"), lambda now, number=number: ends.update({number: now})), 0)
    clock.run()
    for number, size in enumerate(sizes):
        # Until a flow ends, each other flow has moved as much as it has, or all that it had.
        assert ends[number] == pytest.approx(sum(min(size, other) for other in sizes), abs=len(sizes))


flows = st.tuples(
    st.sets(st.integers(0, 3), min_size=1), st.integers(1, 10**5), st.floats(0.1, 8), st.integers(0, 10**5)
)


@given(st.lists(st.floats(0.1, 4), min_size=4, max_size=4), st.lists(flows, min_size=1, max_size=10))
def test_bytes_are_conserved_and_no_link_exceeds_its_capacity(capacities, wanted):
    clock, links, ends = Clock(), [Resource(capacity) for capacity in capacities], []
    sharing = Sharing(clock)
    for path, size, top_rate, start_ns in wanted:
        sharing.start(Flow([links[link] for link in path], size, top_rate, ends.append), start_ns)
    while clock.peek() < float("inf"):
        clock.step()
        for link in links:
            assert sum(flow.rate for flow in link.flows) <= link.capacity * (1 + 1e-9)
            assert all(0 < flow.rate <= flow.top_rate for flow in link.flows)
    assert len(ends) == len(wanted)
    for number, link in enumerate(links):
        assert link.carried_bytes == pytest.approx(sum(size for path, size, *_ in wanted if number in path), abs=0.1)


def test_three_senders_share_their_receivers_link():
    def incast(mpi):
        if mpi.rank == 0:
            yield from mpi.waitall([mpi.irecv(peer, tag=0) for peer in (1, 2, 3)])
        else:
            yield from mpi.send(0, 1_000_000)

    assert simulated(incast, 4, ONE_GB_LINKS).runtime_s == 0.003


@pytest.mark.parametrize(("placement", "seconds"), [("block", 0.004), ((0, 2, 4, 6, 1, 3, 5, 7), 0.001)])
def test_an_oversubscribed_uplink_slows_only_what_crosses_it(placement, seconds):
    def halves(mpi):
        yield from mpi.send(mpi.rank + 4, 1_000_000) if mpi.rank < 4 else mpi.recv(mpi.rank - 4)

    tree = ONE_GB_LINKS.model_copy(update={"nodes_per_switch": 4, "oversubscription": 4, "placement": placement})
    assert simulated(halves, 8, tree).runtime_s == seconds


def test_ranks_on_one_socket_share_its_memory_while_they_overlap():
    def streams(mpi):
        yield from mpi.compute("stream", nbytes=1e6 * (1 + mpi.rank))

    trace = simulated(streams, 3, Machine(cores_per_socket=2, core_bandwidth=1e9, socket_bandwidth=1e9)).trace
    assert [visits_of(trace, "stream", rank)[0][1] for rank in range(3)] == [2 * MS, 3 * MS, 3 * MS]


def test_another_jobs_traffic_takes_its_share_during_its_iterations():
    def pair(mpi):
        for _ in mpi.iterations(4):
            yield from mpi.send(1, 1_000_000) if mpi.rank == 0 else mpi.recv(0)

    load = BackgroundLoad(("node in",), ranks=(1,), iterations=(1, 2), flows=3)
    receives = visits_of(simulated(pair, 2, ONE_GB_LINKS, background=(load,)).trace, "MPI_Recv", 1)
    assert [leave - enter for enter, leave in receives] == [MS, 4 * MS, 4 * MS, MS]
