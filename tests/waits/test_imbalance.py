import numpy as np
import pytest
from trace_helpers import Sketch
from waits_helpers import calls, lockstep

from tracetruth.analyzers.analysis import analyze
from tracetruth.ground_truth.case import simulate
from tracetruth.model.run import Run
from tracetruth.scenarios.scenario import Scenario


def places(findings):
    return [(finding.kind, finding.region, finding.ranks) for finding in findings]


def test_the_impact_is_that_of_spreading_the_work_evenly():
    (finding,) = analyze(lockstep(lambda rank, _: {"pack": 5, "solve": 18 if rank == 3 else 10}))
    assert places([finding]) == [("imbalance", "solve", (3,))]
    assert (finding.iterations, finding.callpath) == ((0, 15), "solve")
    assert finding.impact_s == pytest.approx(16 * (0.018 - 0.012))
    assert finding.evidence["shows_as"] == "wait_at_nxn"
    assert "1.8 times" in finding.explanation
    assert "MPI_Allreduce" in finding.explanation


@pytest.mark.parametrize("culprits", [(1, 4), (0, 1, 2, 4, 5)])
def test_several_culprits_are_one_finding(culprits):
    trace = lockstep(lambda rank, _: {"solve": 15 if rank in culprits else 10}, ranks=6)
    assert places(analyze(trace)) == [("imbalance", "solve", culprits)]


def test_a_masked_cause_is_reported_with_what_it_would_cost_alone():
    trace = lockstep(lambda rank, _: {"pack": 14 if rank == 0 else 10, "solve": 30 if rank == 3 else 10})
    large, masked = analyze(trace)
    assert places([large, masked]) == [("imbalance", "solve", (3,)), ("imbalance", "pack", (0,))]
    assert masked.impact_s == 0
    assert masked.evidence["impact_alone_s"] == pytest.approx(16 * 0.003)


def test_an_imbalance_that_slack_absorbs_is_not_reported():
    trace = lockstep(lambda rank, _: {"plan": 30} if rank == 0 else {"solve": 20 if rank == 1 else 10})
    assert analyze(trace) == []


def test_a_master_is_not_an_underloaded_worker():
    trace = lockstep(lambda rank, _: {"update": 1, "plan": 2} if rank == 0 else {"update": 3, "solve": 20})
    assert analyze(trace) == []


def test_an_extra_duty_of_one_of_the_workers_is_an_imbalance():
    trace = lockstep(lambda rank, _: {"solve": 20, "log": 4} if rank == 0 else {"solve": 20})
    assert places(analyze(trace)) == [("imbalance", "log", (0,))]


def test_noise_is_not_an_imbalance():
    noise = np.random.default_rng(1).normal(0, 0.1, (16, 48))
    trace = lockstep(lambda rank, step: {"solve": 10 * np.exp(noise[rank, step])}, ranks=16, iterations=48)
    assert [finding for finding in analyze(trace) if finding.kind == "imbalance"] == []


def test_an_uneven_start_up_is_a_finding_outside_the_iterations():
    trace = lockstep(lambda rank, step: {"pack": 5, "solve": 10} if step else {"read": 10 + 200 * (rank == 3)})
    (finding,) = analyze(trace)
    assert (*places([finding]), finding.iterations) == (("imbalance", "read", (3,)), None)
    assert (finding.impact_s, *finding.interval_s) == pytest.approx((0.21 - 0.06, 0, 0.21))


@pytest.mark.parametrize("region", ["prepare", "evaluate"])
def test_a_slow_worker_of_a_work_queue_costs_what_its_twin_measures(region):
    cause = {"kind": "imbalance", "region": region, "ranks": [2], "factor": 2.0}
    case = simulate(Scenario({"program": {"name": "master-worker", "ranks": 6, "iterations": 24}, "cause": [cause]}))
    (finding,) = analyze(case.data)
    assert places([finding]) == [("imbalance", region, (2,))]
    assert finding.impact_s == pytest.approx(case.truth.causes[0].impact_s, rel=0.25)


def test_a_solver_that_needs_more_rounds_now_and_then_has_not_stalled():
    rounds = [9 if step % 5 == 4 else 3 for step in range(30)]
    assert analyze(calls(*["".join("assemble " + "solve " * count for count in rounds)] * 2)) == []


def test_a_core_that_is_a_little_slower_throughout_is_not_an_imbalance():
    assert analyze(lockstep(lambda rank, _: dict.fromkeys(["pack", "solve"], 10.8 if rank == 1 else 10))) == []


def test_a_large_imbalance_does_not_excuse_a_small_one_on_the_same_rank():
    lengths = {"pack": (10, 20), "solve": (30, 33), "update": (5, 5)}
    trace = lockstep(lambda rank, _: {region: pair[rank == 1] for region, pair in lengths.items()})
    assert places(analyze(trace)) == [("imbalance", "pack", (1,)), ("imbalance", "solve", (1,))]


@pytest.mark.parametrize("ranks", [2, 4])
def test_an_extra_duty_that_outweighs_the_common_work_is_an_imbalance(ranks):
    trace = lockstep(lambda rank, _: {"solve": 10, "write": 32} if rank == 0 else {"solve": 10}, ranks=ranks)
    (finding,) = analyze(trace)
    assert places([finding]) == [("imbalance", "write", (0,))]
    assert finding.impact_s == pytest.approx(16 * 0.032 * (1 - 1 / ranks))


def test_one_rank_with_nearly_all_the_work_is_an_imbalance():
    trace = lockstep(lambda rank, _: {"solve": 200 if rank == 2 else 1})
    assert places(analyze(trace)) == [("imbalance", "solve", (2,))]


def test_a_rank_that_is_slow_in_every_region_is_one_finding():
    kernels = [f"kernel{number}" for number in range(30)]
    (finding,) = analyze(lockstep(lambda rank, _: dict.fromkeys(kernels, 1.4 if rank == 2 else 1)))
    assert (finding.kind, finding.resource, finding.region, finding.ranks) == ("contention", "cpu", None, (2,))
    assert finding.impact_s == pytest.approx(16 * 30 * 0.0004)


def test_a_larger_domain_is_found_though_each_of_many_kernels_costs_little():
    kernels, others = [f"kernel{number}" for number in range(30)], dict.fromkeys("abcd", 3)
    (finding,) = analyze(lockstep(lambda rank, _: others | dict.fromkeys(kernels, 1.4 if rank == 2 else 1)))
    assert (finding.kind, finding.ranks) == ("imbalance", (2,))
    assert {finding.region, *finding.evidence["also_in"]} == set(kernels)
    assert finding.impact_s == pytest.approx(16 * 30 * (0.0014 - 0.0011))


def test_a_region_that_runs_once_on_one_rank_is_a_delay():
    trace = lockstep(lambda rank, step: {"pack": 5, "solve": 10} | ({"dump": 80} if (rank, step) == (0, 9) else {}))
    (finding,) = analyze(trace)
    assert (*places([finding]), finding.iterations) == (("delay", "dump", (0,)), (9, 9))
    assert finding.impact_s == pytest.approx(0.08)


def test_one_checkpoint_is_too_few_to_tell_a_small_imbalance_from_noise():
    def phases(rank, step):
        return {"pack": 5, "solve": 10} | ({"save": [300, 345, 310, 350][rank]} if step == 9 else {})

    assert analyze(lockstep(phases)) == []


def test_neighbours_that_exchange_unequal_numbers_of_messages_are_no_work_queue():
    run = Sketch(4)
    for start, middle, end in ((now, now + 5, now + 10) for now in range(0, 80, 10)):
        run[0].send(1, start, start).send(2, start, start).region("solve", start, middle).recv(1, middle, middle)
        run[0].send(1, middle, middle).region("solve", middle, end).recv(1, end, end).recv(2, end, end)
        run[1].recv(0, start, start).region("solve", start, middle).send(0, middle, middle).recv(0, middle, middle)
        run[1].region("solve", middle, end).send(0, end, end).send(3, end, end)
        run[2].recv(0, start, start).region("solve", start, end).send(0, end, end).send(3, end, end)
        run[3].region("solve", start, end).recv(1, end, end).recv(2, end, end)
        for rank in range(4):
            run[rank].region("check", end, end)
    assert Run(run.trace(), "check").queue is None
