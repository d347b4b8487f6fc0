from dataclasses import replace

import pytest
from simulator_helpers import WIRED, simulated
from trace_helpers import Sketch

import tracetruth

SHORT = {"program.iterations": 32}


def gather_by_hand(mpi):
    """A lone message shows the free link; then three of 1 MB reach rank 0 at once, 2 ms after it began to wait."""
    for _ in mpi.iterations(8):
        with mpi.region("lone"):
            yield from mpi.sendrecv((mpi.rank + 1) % 4, (mpi.rank - 1) % 4, 1000, tag=2)
            yield from mpi.sendrecv((mpi.rank + 1) % 4, (mpi.rank - 1) % 4, 500_000, tag=1)
        with mpi.region("gather"):
            if mpi.rank == 0:
                yield from mpi.waitall([mpi.irecv(peer, tag=0) for peer in (1, 2, 3)])
            else:
                yield from mpi.compute("pack", 0.002)
                yield from mpi.send(0, 1_000_000)
        yield from mpi.barrier()


@pytest.fixture(scope="module")
def incast():
    return simulated(gather_by_hand, 4, WIRED.model_copy(update={"link_bandwidth": 1e9})).trace


def test_a_calls_time_is_split_into_its_five_parts(incast):
    rows = tracetruth.profile(incast).to_frame().query("callpath == 'main/gather/MPI_Waitall'")
    each_ms = dict(zip(rows.metric, rows.value / 8 * 1e3, strict=True))
    parts = [each_ms.get(f"p2p_{part}", 0) for part in ("partner_wait", "transfer", "queueing", "flight", "overhead")]
    assert parts == pytest.approx([2, 1, 2, 0, 0], abs=0.04)
    assert sum(parts) == pytest.approx(each_ms["time"])


def test_an_incast_names_its_link_and_costs_its_queueing(incast):
    (finding,) = tracetruth.analyze(incast)
    assert (finding.kind, finding.resource, finding.region, finding.ranks) == ("contention", "network", "gather", (0,))
    assert finding.impact_s == pytest.approx(8 * 0.002, rel=0.03)


@pytest.mark.parametrize(
    ("scenario", "resource", "region", "ranks", "iterations"),
    [
        ("oversubscribed-uplink", "network", "migrate", tuple(range(8)), (0, 31)),
        ("other-jobs-traffic", "network", "exchange", (6, 7), (16, 31)),
        ("memory-streams", "memory", "push", (4, 5, 6, 7), (0, 31)),
        ("noisy-neighbour", "memory", "push", (2, 3), (10, 25)),
    ],
)
def test_each_pattern_is_one_finding_with_its_resource_ranks_and_iterations(
    scenario, resource, region, ranks, iterations
):
    case = tracetruth.simulate(scenario, settings=SHORT)
    (cause,), (finding,) = case.truth.causes, tracetruth.analyze(case.data)
    for each in (cause, finding):
        assert (each.resource, each.region, each.ranks, each.iterations) == (resource, region, ranks, iterations)
    assert finding.impact_s == pytest.approx(cause.impact_s, rel=0.1)


def test_four_streams_on_a_bus_for_two_take_twice_as_long():
    quiet = {**SHORT, "noise.level": 0}
    # `push` streams 50 MB at 10 GB/s, which is 5 ms. Some of the loss hides in the messages that follow.
    assert tracetruth.simulate("memory-streams", settings=quiet).truth.causes[0].impact_s == pytest.approx(
        32 * 0.005, rel=0.03
    )


@pytest.mark.parametrize("scenario", ["any-larger-messages-control", "any-late-sender", "any-busy-node"])
def test_a_look_alike_is_not_contention(scenario):
    case = tracetruth.simulate(scenario)
    assert [finding.kind for finding in tracetruth.analyze(case.data)] == [cause.kind for cause in case.truth.causes]


def test_without_counters_the_diagnosis_says_that_it_cannot_tell():
    found = tracetruth.diagnose(tracetruth.simulate("memory-streams", settings={"output.counters": False}).data)
    assert [finding.kind for finding in found.findings] == ["imbalance"]
    assert "cannot tell more work from memory contention" in found.caveats[0]


@pytest.mark.parametrize(
    ("scenario", "settings", "words"),
    [
        ("incast", {"machine.ranks_per_node": 8}, "several nodes"),
        ("incast", {"cause.iterations": [1, 2]}, "lasts the whole run"),
        ("incast", {"machine.preset": "ideal"}, "finite bandwidth"),
        ("memory-streams", {"program.name": "halo"}, "no memory traffic"),
        ("noisy-neighbour", {"cause.ranks": [8]}, "no rank 8"),
    ],
)
def test_contention_that_cannot_happen_is_an_error(scenario, settings, words):
    with pytest.raises(tracetruth.InputError, match=words):
        tracetruth.simulate(scenario, settings={**SHORT, **settings})


@pytest.mark.parametrize(("instructions", "kind"), [(10_000_000, "contention"), (2000, "imbalance")])
def test_a_longer_sleep_is_no_wait_for_memory(instructions, kind):
    run = Sketch(2)
    for step in range(8):
        now = 20 * step
        for rank, ms in enumerate([10, 20]):
            run[rank].reading("PAPI_TOT_INS", now, step * instructions).enter("solve", now)
            run[rank].reading("PAPI_TOT_INS", now + ms, (step + 1) * instructions).leave("solve", now + ms)
        run.collective("MPI_Barrier", [now + 10, now + 20], now + 20)
    assert [(finding.kind, finding.ranks) for finding in tracetruth.analyze(run.trace())] == [(kind, (1,))]


def test_transfers_that_seem_to_cost_nothing_are_no_yardstick():
    run = Sketch(2)
    for step in range(8):
        now, took = 10 * step, 0 if step < 3 else 2
        run[0].region("solve", now, now + 5).send(1, now + 5, now + 5 + took, nbytes=1 << 20)
        run[1].region("solve", now, now + 5).recv(0, now + 5, now + 5 + took, nbytes=1 << 20)
        run.collective("MPI_Barrier", now + 5 + took, now + 10)
    trace = run.trace()
    apart = tuple(replace(each, place=(f"node{each.rank}",)) for each in trace.definitions.locations)
    assert tracetruth.analyze(replace(trace, definitions=replace(trace.definitions, locations=apart))) == []
