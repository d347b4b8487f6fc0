"""What `compare` blames, on runs whose differences can be worked out by hand."""

import json
from dataclasses import replace

import numpy as np
import pytest
from simulator_helpers import WIRED, simulated

import tracetruth
from tracetruth import InputError, compare
from tracetruth.analyzers.comparison.example import course
from tracetruth.data.definitions import Location, Paradigm, Region, Role
from tracetruth.data.profile import summed_profile

TASK = Region("!$omp task", Paradigm.OPENMP, Role.TASK)
USUAL = {"main/solve": 4.0, "main/pack": 1.0, "main/update": 2.0, "main": 0.5}


def profile(changes=(), scale=1.0, visits=()):
    """Two ranks, which meet in a barrier. A value is seconds, on both or on each; None removes a path."""
    work = {
        path: np.ones(2) * seconds * scale for path, seconds in (USUAL | dict(changes)).items() if seconds is not None
    }
    total = sum(work.values())
    rows = work | {"main/MPI_Barrier": total.max() - total}
    counts = [np.full(2, dict(visits).get(path, 100 if "/" in path else 1)) for path in rows]
    values = {"time": np.array([*rows.values()]), "visits": np.array(counts, dtype=float)}
    summed = summed_profile([tuple(path.split("/")) for path in rows], [Location(0), Location(1)], values)
    return replace(summed, regions={"MPI_Barrier": Region("MPI_Barrier", Paradigm.MPI)})


def blamed(findings):
    return [(each.region, each.ranks, pytest.approx(each.impact_s, rel=0.02)) for each in findings]


def test_the_work_is_named_and_not_the_barrier_that_waited_for_it():
    result = compare(profile(), profile({"main/pack": [1.0, 2.5]}))
    assert blamed(result.findings) == [("pack", (1,), 1.5)]
    assert (result.before_s, result.after_s, result.slowdown) == (7.5, 9.0, 0.2)
    assert "one run of each" in result.notes[0]


@pytest.mark.parametrize(("scale", "words"), [(1.4, "40% longer"), (0.5, "50% less"), ([1.0, 1.3], "On rank 1")])
def test_a_machine_of_another_speed_blames_no_code(scale, words):
    result = compare([profile()] * 3, profile(scale=np.array(scale)))
    assert (result.findings, result.improvements, result.unexplained_s) == ((), (), pytest.approx(0))
    assert words in result.notes[0] and "machine" in result.notes[0]


def test_slower_code_is_found_although_a_faster_machine_hides_it():
    result = compare(profile(), profile({"main/solve": 6.0}, scale=0.5))
    assert blamed(result.findings) == [("solve", None, 1.0)]
    assert result.after_s < result.before_s and result.slowdown == pytest.approx(2 / 7.5)


def test_on_the_same_machine_all_of_a_slowdown_is_the_codes():
    assert compare([profile()] * 3, [profile(scale=1.4)] * 3, same_machine=True).slowdown == pytest.approx(0.4)


def test_a_change_within_the_spread_of_the_repetitions_is_no_finding():
    after = profile({"main/solve": 5.0})
    assert compare([profile({"main/solve": each}) for each in (3.0, 4.0, 5.0)], after).findings == ()
    assert blamed(compare([profile({"main/solve": each}) for each in (3.99, 4.0, 4.01)], after).findings)


def test_a_check_that_passes_says_when_the_noise_could_hide_more_than_its_limit():
    quiet, noisy = ([profile({"main/pack": 1 + each}) for each in (-spread, 0, spread)] for spread in (0.01, 0.5))
    assert "could hide" in tracetruth.comparison_markdown(compare(noisy, noisy), fail_above=0.05)
    assert "could hide" not in tracetruth.comparison_markdown(compare(quiet, quiet), fail_above=0.05)


def test_one_interrupted_repetition_is_no_finding():
    assert compare([profile()] * 3, [profile(), profile({"main/pack": 3.0}), profile()]).findings == ()


def test_work_that_moved_to_another_region_passes_the_gate():
    result = compare(profile(), profile({"main/pack": 2.0, "main/update": 1.0}))
    assert (blamed(result.findings), blamed(result.improvements)) == ([("pack", None, 1.0)], [("update", None, 1.0)])
    assert not result.fails(0.01)


@pytest.mark.parametrize("name", ["pack_faces", "gather", "pack.constprop.0", "void pack(int, double*)"])
def test_a_region_is_followed_to_its_new_name(name):
    result = compare(profile(), profile({"main/pack": None, f"main/{name}": 2.0}))
    assert (result.renamed, blamed(result.findings), result.improvements) == ({"pack": name}, [(name, None, 1.0)], ())


def test_constructs_keep_their_order_when_an_edit_moves_their_lines():
    before = profile({"main/!$omp for @a.c:10": 1.0, "main/!$omp for @a.c:20": 3.0})
    result = compare(before, profile({"main/!$omp for @a.c:20": 1.0, "main/!$omp for @a.c:30": 3.0}))
    assert (result.findings, result.improvements) == ((), ())


def test_call_sites_are_followed_through_new_offsets_and_past_a_new_one():
    before = profile({"main/step+0x1f (parallel)": 1.0, "main/step+0x80 (parallel)": 3.0})
    sites = {"main/step+0x2a (parallel)": 1.0, "main/step+0x80 (parallel)": 0.5, "main/step+0x104 (parallel)": 3.0}
    result = compare(before, profile(sites))
    assert result.renamed["step+0x80 (parallel)"] == "step+0x104 (parallel)"
    assert (blamed(result.findings), result.improvements) == ([("step+0x80 (parallel)", None, 0.5)], ())


def test_which_thread_ran_a_task_is_no_change():
    def tasks(seconds):
        whole = profile({"main/!$omp task": 0.0, "main/!$omp task/leaf": seconds})
        return replace(whole, locations=(Location(0, 0), Location(0, 1)), regions={**whole.regions, TASK.name: TASK})

    assert compare([tasks([12.0, 6.0])] * 3, tasks([6.0, 12.0])).findings == ()
    assert blamed(compare([tasks([12.0, 6.0])] * 3, tasks([8.0, 14.0])).findings) == [("leaf", None, 2.0)]


def test_runs_with_other_threads_are_compared_on_the_slowest():
    threaded = replace(profile(), locations=(Location(0, 0), Location(0, 1)))
    alone = replace(threaded, locations=(Location(0),), values={k: v[:, :1] for k, v in threaded.values.items()})
    result = compare(alone, threaded)
    assert (result.findings, "different threads" in result.notes[-1]) == ((), True)


def test_profiles_that_caliper_reduced_state_their_ranks():
    small, large = (replace(profile(scale=n / 8), metadata={"mpi.world.size": str(n)}) for n in (8, 16))
    assert "8 and 16 ranks" in compare(small, large).notes[-1]


def test_inlining_and_its_reverse_change_nothing():
    apart, inlined = profile({"main/update/limit": 1.5}), profile({"main/update": 3.5})
    for result in (compare(apart, inlined), compare(inlined, apart)):
        assert (result.findings, result.improvements) == ((), ())
    assert "limit, which is now inlined" in compare(apart, profile({"main/update": 5.5})).findings[0].explanation


def test_a_new_function_is_named_itself_and_so_is_one_that_is_gone():
    longer = profile({"main/update/check": 1.5})
    assert blamed(compare(profile(), longer).findings) == [("check", None, 1.5)]
    assert blamed(compare(longer, profile()).improvements) == [("check", None, 1.5)]


def test_fewer_and_longer_calls_are_no_slow_machine():
    result = compare(profile(), profile(visits={"main/solve": 10, "main/update": 20, "main/pack": 100}))
    assert (result.findings, result.machine_slowdown) == ((), pytest.approx(1))


def test_a_function_that_is_called_more_often_says_so():
    (finding,) = compare(profile(), profile({"main/pack": 3.0}, visits={"main/pack": 300})).findings
    assert "called 600 times, and was called 200" in finding.explanation


def steps(count=20, extra=lambda rank, step: 0.0, nbytes=8, ranks=4):
    def program(mpi):
        with mpi.region("advance"):
            for step in mpi.iterations(count):
                yield from mpi.compute("solve", 0.010 + extra(mpi.rank, step))
                yield from mpi.compute("update", 0.004 if mpi.rank else 0.001)
                yield from mpi.compute("pack", 0.001)
                yield from mpi.allreduce(nbytes)

    return simulated(program, ranks, WIRED).trace


@pytest.mark.parametrize(
    ("extra", "kind", "ranks", "iterations", "cost_s"),
    [
        (lambda rank, step: 0.005, "degradation", None, (0, 19), 0.1),
        (lambda rank, step: 0.05, "degradation", None, (0, 19), 1.0),
        (lambda rank, step: 0.005 * (rank == 2), "imbalance", (2,), (0, 19), 0.1),
        (lambda rank, step: 0.005 * (rank == 0), "imbalance", (0,), (0, 19), 0.04),  # It had 3 ms of slack.
        (lambda rank, step: 0.1 * (rank == 1 and step == 7), "delay", (1,), (7, 7), 0.1),
        (lambda rank, step: 0.01 * (step >= 12), "degradation", None, (12, 19), 0.08),
        (lambda rank, step: 0.008 if rank == 1 + step % 3 else -0.004 * (rank > 0), "imbalance", None, None, 0.16),
    ],
)
def test_a_trace_gives_the_kind_the_place_and_the_wall_time(extra, kind, ranks, iterations, cost_s):
    (finding,) = compare([steps()] * 2, steps(extra=extra)).findings
    assert (finding.kind, finding.region, finding.ranks, finding.iterations) == (kind, "solve", ranks, iterations)
    assert finding.impact_s == pytest.approx(cost_s, rel=0.02)


def test_a_stall_is_found_although_the_noise_of_the_totals_hides_it():
    before = [steps(extra=lambda rank, step, noise=noise: noise) for noise in (-0.003, 0, 0.003)]
    (finding,) = compare(before, steps(extra=lambda rank, step: 0.04 * (rank == 1 and step == 7))).findings
    assert (finding.kind, finding.region, finding.ranks, finding.iterations) == ("delay", "solve", (1,), (7, 7))
    assert finding.impact_s == pytest.approx(0.04, rel=0.1)


def test_a_stall_like_the_interruptions_of_the_earlier_runs_is_no_finding():
    def interrupted(seconds):
        return steps(extra=lambda rank, step: seconds * (rank == 1 and step == 7))

    assert compare([steps(), interrupted(0.05)], interrupted(0.06)).findings == ()


def test_work_that_is_done_in_one_piece_is_no_stall():
    def in_pieces(count):
        def program(mpi):
            for _ in range(count):
                yield from mpi.compute("setup", 0.1 / count)
            yield from mpi.compute("solve", 0.2)

        return simulated(program, 2, WIRED).trace

    assert compare([in_pieces(10)] * 2, in_pieces(1)).findings == ()


def test_evening_out_work_is_an_improvement_although_some_ranks_do_more():
    result = compare(steps(extra=lambda rank, step: 0.006 if rank == 1 else -0.002), steps())
    assert (result.findings, blamed(result.improvements)) == ((), [("solve", (1,), 0.12)])


def test_a_longer_loop_is_one_finding_and_no_slow_machine():
    result = compare(steps(20), steps(30))
    assert (blamed(result.findings), result.machine_slowdown) == ([("advance", None, 0.15)], pytest.approx(1))
    assert "30 iterations for 20" in result.findings[0].explanation


def test_larger_messages_are_found_where_no_work_changed():
    before, after = steps(), steps(nbytes=4_000_000)
    (finding,) = compare(before, after).findings
    assert (finding.region, finding.evidence["call"]) == ("advance", "MPI_Allreduce")
    assert finding.impact_s == pytest.approx(after.runtime_s - before.runtime_s, rel=0.05)


def test_other_numbers_of_ranks_are_compared_by_their_mean_rank():
    result = compare(steps(), steps(ranks=8, extra=lambda rank, step: 0.01))
    assert (result.findings[0].region, "4 and 8 ranks" in result.notes[-1]) == ("solve", True)


def test_a_ramp_a_burst_and_periodic_stalls_are_told_apart():
    step = np.arange(40)
    assert course(np.maximum(step - 9.0, 0)) == ("degradation", (10, 39))
    assert course(((step >= 10) & (step < 24)) * (2.0 + step % 2 * 2)) == ("variability", (10, 23))
    assert course(1.0 * (step % 10 == 5)) == ("delay", (5, 35))


def test_real_comd_runs_blame_the_planted_function_and_not_a_neighbour_on_one_core(recordings):
    healthy = [tracetruth.read(recordings / name) for name in ("comd-01", "comd-02")]
    first = compare(healthy, recordings / "comd-05").findings[0]
    assert (first.region, first.ranks, first.iterations) == ("updateLinkCells", (0,), (33, 33))
    assert first.impact_s == pytest.approx(0.2008, rel=0.05)  # As timed inside the run.
    assert compare(healthy, recordings / "comd-08").findings == ()


@pytest.fixture
def folders(tmp_path):
    """Repetitions as sibling files, and as folders."""
    (tmp_path / "old").mkdir()
    for number in "123":
        tracetruth.write(profile(), tmp_path / "one" / number)
        (tmp_path / "one" / number / "profile.cubex").rename(tmp_path / "old" / f"{number}.cubex")
        tracetruth.write(profile({"main/<i>a|b": 1.5}), tmp_path / "new" / number)
    (tmp_path / "new" / "notes.txt").write_text("three runs")
    return tmp_path / "old", tmp_path / "new"


@pytest.mark.parametrize("format", ["otf2", "chrome", "paraver", "cube", "tau"])
def test_each_formats_repetitions_are_found_and_give_the_same_cost(format, tmp_path):
    for number in "12":
        tracetruth.write(steps(8), tmp_path / "old" / number, format=format)
    tracetruth.write(steps(8, lambda rank, step: 0.01 * (rank == 2)), tmp_path / "new" / "only", format=format)
    result = compare(tmp_path / "old", tmp_path / "new")
    assert (len(result.before_runs_s), blamed(result.findings)) == (2, [("solve", (2,), 0.08)])


def test_the_gate_fails_names_the_function_and_writes_its_reports(cli, folders, tmp_path):
    files = "--step-summary", tmp_path / "s.md", "--html", tmp_path / "p.html"
    outcome = cli("compare", *folders, "--fail-above", "5%", *files)
    assert outcome.code == 1 and "(3 runs" in outcome.out
    assert "The check fails: the code is 20.0% slower, and the limit is 5%. See <i>a|b." in outcome.out
    assert r"| degradation in \<i\>a\|b | 1.5 s |" in (tmp_path / "s.md").read_text()
    assert "&lt;i&gt;a|b" in (tmp_path / "p.html").read_text()


def test_json_has_both_lengths_and_both_lists(cli, folders):
    outcome = cli("compare", *folders[::-1], "--json", "--fail-above", "0")
    document = json.loads(outcome.out)
    assert (outcome.code, document["format"], document["before_s"], document["after_s"]) == (0, 1, 9.0, 7.5)
    assert (document["findings"], document["improvements"][0]["impact_s"], document["passed"]) == ([], 1.5, True)


@pytest.mark.parametrize("limit", ["0.05", "much", "-5%", "nan"])
def test_a_limit_that_is_unclear_is_refused(cli, folders, limit):
    outcome = cli("compare", *folders, f"--fail-above={limit}")
    assert outcome.code == 2 and "--fail-above" in outcome.err


def test_a_side_without_runs_is_refused(folders, tmp_path):
    with pytest.raises(InputError, match="neither a trace or a profile"):
        compare(folders[0], tmp_path / "one")
    (folders[0] / "2.cubex").write_text("cut")
    with pytest.raises(InputError, match=r"2\.cubex"):
        compare(*folders)


def test_a_simulated_pair_has_the_cause_only_afterwards_and_reads_back(tmp_path):
    stall = {"kind": "delay", "region": "solve", "ranks": [1], "iterations": [3, 3], "seconds": 0.1}
    program = {"name": "halo", "ranks": 2, "iterations": 10}
    tables = {"program": program, "cause": [stall], "pair": {"before": 2, "after": 1, "machine_slowdown": 1.25}}
    case = tracetruth.simulate(tracetruth.Scenario(tables))
    (first, second), (later,) = case.data.before, case.data.after
    assert first.runtime_s != second.runtime_s
    assert later.runtime_s - case.truth.causes[0].impact_s == pytest.approx(1.25 * first.runtime_s, rel=0.05)
    case.write(tmp_path)
    assert tracetruth.score(tracetruth.analyze(tmp_path), case.truth).f1 == 1
