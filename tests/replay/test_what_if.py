"""Replays of simulated traces, whose answers can be had by simulating the change or by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from openmp_helpers import MS, traced
from simulator_helpers import WIRED, random_programs, simulated, visits_of

import tracetruth
from tracetruth.assembly.polling import without_polling
from tracetruth.simulator.machine.description import load_machine
from tracetruth.simulator.machine.noise import Noise
from tracetruth.simulator.program import PROGRAMS

CLUSTER = load_machine({"preset": "cluster", "ranks_per_node": 2})


@settings(max_examples=40)
@given(random_programs())
def test_replaying_a_simulated_trace_reproduces_it(drawn):
    ranks, program = drawn
    trace = simulated(program, ranks, CLUSTER, noise=Noise(), counters=True).trace
    assert tracetruth.replay(trace).data == without_polling(trace)


@pytest.mark.parametrize("program", ["halo", "cg", "wavefront", "transpose"])
@pytest.mark.parametrize("changes", [{"preset": "ethernet"}, {"preset": "switch-tree", "placement": "cyclic"}])
def test_a_replay_on_another_machine_equals_a_run_on_it(program, changes):
    size = {"parameters": {"iterations": 4, "nbytes": 500_000}}
    recorded, wanted = (simulated(PROGRAMS[program], 8, on, **size) for on in (CLUSTER, load_machine(changes)))
    assert wanted.runtime_s != recorded.runtime_s
    assert tracetruth.replay(recorded.trace, machine=changes).runtime_s == pytest.approx(wanted.runtime_s, rel=1e-4)


def hand_over(mpi):
    """Each rank works 10 ms in turn, and passes on 5 MB, which takes 5 ms on WIRED."""
    for _ in mpi.iterations(6):
        if mpi.rank == 1:
            yield from mpi.recv(0, tag=0)
        yield from mpi.compute("work", 0.01)
        yield from mpi.send(1 - mpi.rank, 5_000_000)
        if mpi.rank == 0:
            yield from mpi.recv(1, tag=0)


@pytest.mark.parametrize(
    ("change", "iteration_s"),
    [
        ({"machine": "ideal"}, 0.02),
        ({"machine": {"speed": 2}}, 0.02),
        ({"machine": {"between_nodes": {"bandwidth": 5e9}}}, 0.022),
        ({"machine": {"ranks_per_node": 2, "within_node": {"bandwidth": 1e10}}}, 0.021),
        ({"fixes": [{"kind": "speed_up", "region": "work", "ranks": [1], "factor": 10}]}, 0.021),
    ],
)
def test_a_change_saves_what_it_should(change, iteration_s):
    result = tracetruth.replay(simulated(hand_over, 2, WIRED).trace, **change)
    assert result.recorded_runtime_s == pytest.approx(6 * 0.03, rel=0.005)
    assert result.runtime_s == pytest.approx(6 * iteration_s, rel=0.005)


def test_evening_out_goes_by_the_main_loop_where_one_rank_also_runs_the_region_before_it():
    def program(mpi):
        if mpi.rank == 0:
            yield from mpi.compute("work", 1e-6)
        yield from mpi.barrier()
        for _ in mpi.iterations(6):
            with mpi.region("step"):
                yield from mpi.compute("work", [10, 30][mpi.rank] * MS)
                yield from mpi.allreduce()

    even_out = {"kind": "even_out", "region": "work"}
    result = tracetruth.replay(simulated(program, 2).trace, fixes=[even_out], iteration_region="step")
    assert result.runtime_s == pytest.approx(6 * 20 * MS, rel=1e-3)


def test_pop_efficiencies_of_ranks_that_take_turns():
    found = tracetruth.efficiencies(simulated(hand_over, 2, WIRED).trace)
    assert (found.load_balance, found.serialisation, found.transfer) == pytest.approx((1, 1 / 2, 2 / 3), rel=0.005)


def test_a_polling_loop_waits_for_a_sender_that_is_made_earlier():
    def program(mpi):
        if mpi.rank == 0:
            yield from mpi.compute("produce", 0.002)
            yield from mpi.send(1)
        else:
            request = mpi.irecv(0, tag=0)
            while not (yield from mpi.test(request)):
                pass

    faster = {"kind": "speed_up", "region": "produce", "factor": 4}
    trace = tracetruth.replay(simulated(program, 2).trace, fixes=[faster]).data
    assert visits_of(trace, "MPI_Test", 1) == [(0, pytest.approx(500_000, abs=300))]


def test_a_wildcard_keeps_its_recorded_match():
    def program(mpi):
        yield from mpi.compute("work", 0.01 * mpi.rank)
        for _ in range(2 if mpi.rank == 0 else 1):
            yield from mpi.recv() if mpi.rank == 0 else mpi.send(0)

    stall = {"kind": "delay", "region": "work", "ranks": [1], "seconds": 0.1}
    trace = tracetruth.replay(simulated(program, 3).trace, inject=[stall]).data
    assert [leave for _, leave in visits_of(trace, "MPI_Recv", 0)] == [110_000_000] * 2


def test_injected_work_adds_instructions_so_that_it_is_not_taken_for_contention():
    trace = simulated(PROGRAMS["halo"], 4, CLUSTER, parameters={"iterations": 12}, counters=True).trace
    replayed = tracetruth.replay(trace, inject=[{"kind": "imbalance", "region": "solve", "ranks": [1], "factor": 2}])
    assert [finding.kind for finding in tracetruth.analyze(replayed.data)] == ["imbalance"]


@pytest.mark.parametrize("scenario", ["incast", "memory-streams", "noisy-neighbour"])
def test_removing_contention_saves_its_true_impact(scenario):
    case = tracetruth.simulate(scenario, settings={"program.iterations": 28})
    saved_s = tracetruth.replay(case.data, remove=tracetruth.analyze(case.data)).saved_s
    assert saved_s == pytest.approx(case.truth.causes[0].impact_s, rel=0.1)


@pytest.mark.parametrize("settings", [{}, {"runtime.scheduler": "lifo"}], ids=["as recorded", "scheduled anew"])
def test_removing_serial_work_leaves_the_shared_work_of_the_same_region(settings):
    def body(omp):
        with omp.single():
            omp.compute("solve", 8 * MS)
        for _ in omp.loop(4):
            omp.compute("solve", 5 * MS)

    result = tracetruth.replay(traced(body, 4), remove="all", settings=settings)
    assert [finding.kind for finding in result.removed] == ["serialization"]
    assert result.runtime_s == pytest.approx((8 / 4 + 5) * MS)


def test_a_machine_fitted_from_a_trace_is_the_one_it_ran_on():
    def program(mpi):
        for nbytes in (8, 2000, 4000):
            yield from mpi.barrier()
            yield from mpi.compute("work", 0.001 * (mpi.rank == 0))
            yield from mpi.send(1, nbytes) if mpi.rank == 0 else mpi.recv(0)

    fitted = load_machine(tracetruth.fit_machine(simulated(program, 2, WIRED).trace))
    assert (fitted.placement, fitted.between_nodes) == ((0, 1), WIRED.between_nodes)


def test_a_machine_fitted_from_a_table_of_ping_pong_times(cli, tmp_path):
    sizes = 2 ** np.arange(4, 20)
    one_way_us = 7 + sizes / 1000 + 10 * (sizes >= 8192)
    rows = "".join(f"{size};{time:.3f}\n".replace(".", ",") for size, time in zip(sizes, one_way_us, strict=True))
    (tmp_path / "times.csv").write_text(f"Size;Latency (us)\n{rows}")
    assert cli("fit-machine", tmp_path / "times.csv", "--out", tmp_path / "mine.toml").code == 0
    machine = load_machine(tmp_path / "mine.toml")
    assert machine.eager_limit_bytes == 8192
    assert dict(machine.between_nodes) == pytest.approx(dict(WIRED.between_nodes), abs=1e-9)


def test_a_machine_fitted_from_real_timings_has_their_eager_limit(shared_data):
    assert tracetruth.fit_machine(shared_data / "measured" / "pingpong-eager-4096.jsonl")["eager_limit_bytes"] == 4096


@pytest.mark.parametrize("name", ["Latency (us)", "Avg Latency(us)", "t[usec]", "microseconds"])
def test_a_machine_fitted_from_a_benchmarks_printout_has_its_unit(tmp_path, name):
    rows = "".join(f"{size:<10}{2 + size / 1000:>18.3f}\n" for size in (0, 1, 64, 1024, 65536))
    (tmp_path / "latency.txt").write_text(f"# Latency Test v5.6\n# Size          {name}\n{rows}")
    costs = tracetruth.fit_machine(tmp_path / "latency.txt")["between_nodes"]
    assert (costs["latency_s"], costs["bandwidth"]) == pytest.approx((2e-6, 1e9))


@pytest.mark.parametrize(
    "text",
    [
        "#bytes #repetitions t[usec] Mbytes/sec\n1024 1000 3.024 338.6\n4096 1000 6.096 671.9\n65536 640 67.536 970.4",
        "Size (KB),time (us)\n1,3.024\n4,6.096\n64,67.536",
        "bytes,t_min[usec],t_avg[usec]\n1024,3,3.024\n4096,5,6.096\n65536,60,67.536",
        "bytes,run,rtt_us\n1024,1,6.048\n1024,2,6.048\n4096,1,12.192\n4096,2,12.192\n65536,1,135.072\n65536,2,135.072",
    ],
    ids=["further columns", "kilobytes", "several times", "repeated round trips"],
)
def test_2_us_and_1_ns_a_byte_are_fitted_however_the_table_is_laid_out(tmp_path, text):
    (tmp_path / "times.txt").write_text(text)
    costs = tracetruth.fit_machine(tmp_path / "times.txt")["between_nodes"]
    assert (costs["latency_s"], costs["bandwidth"]) == pytest.approx((2e-6, 1e9))


def test_three_sizes_are_too_few_to_show_a_protocol_switch(tmp_path):
    (tmp_path / "times.csv").write_text("bytes,time (us)\n1,2\n1024,3.1\n65536,67.5\n")
    assert tracetruth.fit_machine(tmp_path / "times.csv")["eager_limit_bytes"] > 65536


def test_no_machine_is_fitted_from_what_cannot_describe_one(cli, tmp_path):
    (tmp_path / "times.csv").write_text("bytes,time\n1,1.5\n1024,2\n65536,18\n")
    assert "Put the unit into the name" in cli("fit-machine", tmp_path / "times.csv").err
    (tmp_path / "rates.csv").write_text("bytes,Bandwidth (GB/s)\n1,0.001\n1024,0.5\n65536,0.9\n")
    assert "one of times" in cli("fit-machine", tmp_path / "rates.csv").err
    assert "no messages or collectives" in cli("fit-machine", "omp00").err


def test_a_speed_up_needs_its_region(cli):
    assert "REGION=FACTOR" in cli("replay", "balanced", "--speed-up", "2").err


def test_corrected_clocks_are_reported_once(cli, tmp_path):
    settings = {"flaws.clock_skew_s": 0.05, "program.ranks": 4, "program.iterations": 12}
    tracetruth.simulate("halo-imbalance", settings=settings).write(tmp_path)
    assert cli("replay", tmp_path, "--remove", "all").err.count("clocks differ") == 1
