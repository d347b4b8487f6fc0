"""Planted causes: the amounts that a table asks for, where they land in a real run, and what the truth says."""

import numpy as np
import pytest

import tracetruth
from tracetruth.ground_truth.real_causes import real_causes
from tracetruth.ground_truth.real_survey import RealProgram
from tracetruth.ground_truth.real_twins import Pair, costs_s, impact_of
from tracetruth.ground_truth.recording import record
from tracetruth.model.run import Run
from tracetruth.recorder.plans import ANY_THREAD, Timing
from tracetruth.recorder.sites import Site
from tracetruth.scenarios.scenario import Scenario
from tracetruth.support.errors import InputError


def program_of(trace):
    names = [each.name for each in trace.definitions.regions if each.file and each.paradigm == "user"]
    return RealProgram(Run(trace), {name: [Site("task" if "(task)" in name else "work", 0, name)] for name in names})


def planned(program, **table):
    return real_causes(Scenario({"cause": [table]}), program)[0]


@pytest.fixture(scope="module")
def two_ranks(ring, recorded):
    return program_of(recorded("mpirun", "-np", "2", ring, "12"))


def test_the_twin_of_an_imbalance_has_the_same_work_spread_evenly(two_ranks):
    cause = planned(two_ranks, kind="imbalance", region="solve", ranks=[1], factor=1.5)
    assert [each.lanes[0].extra[5] for each in cause.present] == pytest.approx([0, 0.5])
    assert [each.lanes[0].extra[5] for each in cause.fixed] == pytest.approx([0.25, 0.25])
    assert cause.entry.region == "solve@ring.c:17"


def test_a_rise_goes_by_iteration(two_ranks):
    cause = planned(two_ranks, kind="degradation", region="ring.c:23", iterations=[4, 8], factor=3)
    assert cause.present[0].lanes[0].extra[1:-1] == pytest.approx([0, 0, 0, 0, 0, 0.5, 1, 1.5, 2, 0, 0, 0])
    assert cause.present[0].clock.first_visit.tolist() == [0, *range(13)]
    assert not cause.fixed[0].lanes[0].extra.any()


def test_a_late_task_is_one_task_on_any_thread(tasks, recorded):
    cause = planned(program_of(recorded(tasks)), kind="delay", region="tasks.c:15", seconds=0.1)
    assert list(cause.present[0].lanes) == [ANY_THREAD]
    assert cause.present[0].lanes[ANY_THREAD].stall_s.sum() == pytest.approx(0.1)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"kind": "delay", "region": "sovle", "seconds": 1}, "no region 'sovle'.*solve@ring.c:17"),
        ({"kind": "delay", "region": "solve", "ranks": [2], "seconds": 1}, "does not run on rank 2"),
        ({"kind": "variability", "region": "solve", "factor": 2, "least_factor": 0.1}, "not taken away"),
        ({"kind": "contention", "resource": "network"}, "'cpu' or 'memory'"),
        ({"kind": "contention", "resource": "cpu", "iterations": [3, 12]}, "iteration"),
    ],
)
def test_what_cannot_be_planted_is_refused(two_ranks, table, message):
    with pytest.raises(InputError, match=message):
        planned(two_ranks, **table)


def test_a_cause_in_the_noise_says_so_and_need_not_be_found():
    # With two degrees of freedom, the mean must be 2.92 standard errors.
    assert (
        impact_of([0.09, 0.1, 0.11]).items() >= {"impact_s": 0.1, "impact_spread_s": 0.01, "above_noise": True}.items()
    )
    assert impact_of([0.0, 0.1, 0.2]).items() >= {"above_noise": False, "required": False}.items()


def test_a_twin_on_slower_or_faster_cores_is_brought_to_the_pace_of_its_pair():
    # 1 s of own work and 0.1 s in MPI. The cause adds 0.8 of the work, and its twin 0.4.
    present = Timing(1.9, 1.0, 1.8)
    twins = [Timing(0.1 + 1.4 * pace, pace, 1.4 * pace) for pace in (1.0, 1.4, 0.7)]
    assert costs_s("imbalance", [Pair(present, twin) for twin in twins]) == pytest.approx([0.4, 0.4, 0.4])


@pytest.mark.parametrize(("kind", "own_s"), [("contention", (1.1, 1.2, 2.0)), ("delay", (1.29, 1.3, 1.31))])
def test_own_work_that_the_cause_slows_or_shifts_is_part_of_its_cost(kind, own_s):
    pairs = [Pair(Timing(each, each, each), Timing(1.0, 1.0, 1.0)) for each in own_s]
    assert costs_s(kind, pairs) == pytest.approx([each - 1 for each in own_s])


def test_a_core_is_shared_with_one_neighbour_less_than_the_factor(two_ranks):
    cause = planned(two_ranks, kind="contention", resource="cpu", ranks=[1], factor=3)
    assert [(each.flows, bool(each.lanes)) for each in cause.present] == [(2, False), (2, True)]


def test_a_stall_lands_where_the_truth_says_and_leaves_no_other_mark(ring, recorded, tmp_path, capfd):
    healthy = recorded("mpirun", "-np", "2", ring, "12")
    capfd.readouterr()
    stall = {"kind": "delay", "region": "check", "ranks": [1], "iterations": [7, 7], "seconds": 0.1}
    truth = record(["mpirun", "-np", "2", ring, "12"], tmp_path, inject=[stall], pairs=2).folders[tmp_path]
    trace, (cause,) = tracetruth.read(tmp_path / "data"), truth.causes
    assert capfd.readouterr().out == "sum 12\n"
    assert (cause.region, cause.ranks, cause.iterations, truth.complete) == ("check@ring.c:23", (1,), (7, 7), False)
    assert (len(cause.pairs_s), cause.planted_s >= 0.1) == (2, True)
    is_check = np.array([path[-1] == cause.region for path in trace.callpath_names])[trace.visits.callpath]
    visit = np.flatnonzero(is_check & (trace.visits.location == 1))[7]
    assert trace.visits.exclusive_ns[visit] >= 101_000_000
    begin_ns, end_ns = (each * 1e9 for each in cause.interval_s)
    assert trace.visits.enter_ns[visit] < begin_ns < end_ns < trace.visits.leave_ns[visit] + 1000
    assert (trace.definitions, trace.events.kind.tolist()) == (healthy.definitions, healthy.events.kind.tolist())


def test_a_neighbour_really_runs_and_only_in_its_iterations(built, tmp_path):
    neighbour = {"kind": "contention", "resource": "cpu", "iterations": [4, 9]}
    command = [built("gcc", "steps.c", "-fopenmp"), "12", "5000"]
    (cause,) = record(command, tmp_path, inject=[neighbour], pairs=2).folders[tmp_path].causes
    trace = tracetruth.read(tmp_path / "data")
    forks_s = np.unique(trace.events.time_ns[trace.teams.fork_event]) / 1e9
    assert cause.planted_s > 0
    assert forks_s[3] < cause.interval_s[0] < forks_s[5] < forks_s[9] < cause.interval_s[1] < forks_s[11]
    assert len(trace.definitions.locations) == 2


def test_brief_callees_get_their_share_from_the_first_step(built, tmp_path):
    """`sweep` only calls `cell`, which is throttled after ten steps: 100 calls a step of 2 us."""
    rise = {"kind": "degradation", "shape": "step", "region": "sweep", "iterations": [1, 8], "factor": 3}
    command = [built("gcc", "brief.c", "-fopenmp", "-finstrument-functions")]
    (cause,) = record(command, tmp_path, inject=[rise], pairs=2).folders[tmp_path].causes
    assert cause.planted_s >= 8 * 100 * 2e-6 * (3 - 1)


def test_seeds_make_a_folder_for_bench(built, cli, tmp_path):
    command = [built("gcc", "steps.c", "-fopenmp"), "12", "1000"]
    assert cli("record", "--out", tmp_path, "--seeds", 4, "--pairs", 2, "--", *command).code == 0
    suite = tracetruth.load_suite(tmp_path)
    assert [entry.name for entry in suite.entries] == ["case-001", "case-002", "case-003", "case-004"]
    truths = [tracetruth.read_truth(entry.folder) for entry in suite.entries]
    assert sorted(len(truth.causes) for truth in truths) == [0, 1, 1, 1]
    assert len({truth.healthy_twin for truth in truths}) == 1
