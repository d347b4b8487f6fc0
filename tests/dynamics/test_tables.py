import json

import numpy as np
import pytest
from dynamics_helpers import profile_of, ramp, steady, summary

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.dynamics.hypotheses import describe_dynamics
from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.formats.registry import read, write
from tracetruth.formats.series import read_series, reading
from tracetruth.support.errors import InputError, TracetruthWarning

# solve takes 1, 2, 3, 4 s on rank 0 and 5, 6, 7, 8 s on rank 1.
SOLVE_S = [[1, 2, 3, 4], [5, 6, 7, 8]]


def rows(header, row):
    lines = [
        row.format(at=at, rank=rank, s=SOLVE_S[rank][at], ms=1000 * SOLVE_S[rank][at])
        for at in range(4)
        for rank in (0, 1)
    ]
    return "\n".join([header, *lines]) + "\n"


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "run.csv").write_bytes(text.encode())
        return tmp_path / "run.csv"

    return save


@pytest.mark.parametrize(
    "text",
    [
        rows("iteration,region,rank,time", "{at},solve,{rank},{s}"),
        rows("metric,region,rank,thread,iteration,value", "time,solve,{rank},0,{at},{s}"),
        rows("step,rank,region,metric,value,unit", "{at},{rank},solve,time,{ms},ms"),
        rows("Time Step,Rank,Region,Time (ms)", "{at},{rank},solve,{ms}"),
        rows("iter,rank,solve_ms", "{at},{rank},{ms}"),
        rows("\ufeffMy run\n\nIteration; Rank; solve", "{at}; {rank}; {s},0").replace("\n", "\r\n"),
        "iteration,solve_rank0,solve_rank1\n0,1,5\n1,2,6\n2,3,7\n3,4,8\n",
        "iteration,region,rank 0,rank 1\n0,solve,1,5\n1,solve,2,6\n2,solve,3,7\n3,solve,4,8\n",
        "region,rank,0,1,2,3\nsolve,0,1,2,3,4\nsolve,1,5,6,7,8\n",
        "region,rank,step_0,step_1,step_2,step_3\nsolve,1,5,6,7,8\nsolve,0,1,2,3,4\n",
    ],
)
def test_long_and_wide_tables_give_the_same_profile(saved, text):
    profile = read(saved(text))
    assert (profile.regions, profile.iterations, profile.units) == (("solve",), (0, 1, 2, 3), {"time": "s"})
    assert profile.values["time"].tolist() == [SOLVE_S]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("iteration,region,time\n0,a,1\n1.5,a,1\n", "line 3: the iteration in 'iteration' is a whole number"),
        ("iteration,region,time\n0,a,1\n1,,1\n", "line 3: the column 'region' is empty"),
        ("iteration,region,time\n0,a,1\n1,a,-1\n", "line 3: the time in 'time' is negative"),
        ("iteration,region,time\n0,a,1\n1,a,inf\n", "line 3"),
        ("iteration,region\n0,a\n1,a\n", "no column of measured values"),
        ("step,solve,output\n0,10 ms,2\n1,11 ms,2\n", "line 2: '10 ms' in the column 'solve' has its unit beside it"),
        ("iteration,rank,time\n0,99999999999,1\n", "the limit is"),
        ("iteration,region,cache_misses\n0,a,1\n1,a,2\n", "no times, only: cache_misses"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(saved, text, message):
    with pytest.raises(InputError, match=message):
        analyze(saved(text))


def test_a_region_with_a_stray_full_stop_is_the_same_region(saved):
    text = rows("iteration,region,rank,time", "{at},solve,{rank},{s}").replace("solve", "solve.", 1)
    with pytest.warns(TracetruthWarning, match="is read as 'solve'"):
        assert read(saved(text)).values["time"].tolist() == [SOLVE_S]


def test_a_clock_is_no_ramp(saved):
    with pytest.warns(TracetruthWarning, match="counts up"):
        profile = read(saved("step,time\n" + "".join(f"{at},{0.5 * at}\n" for at in range(1, 9))))
    assert profile.values["time"].ravel().tolist() == [0.5] * 7


def test_a_column_that_is_too_large_for_a_time_is_refused(saved):
    with pytest.raises(InputError, match="'pressure' would be over an hour"):
        read(saved("step,solve,pressure\n0,1.5,101325\n1,1.6,101400\n"))
    assert read(saved("step,solve_s,pressure\n0,1.5,101325\n1,1.6,101400\n")).values["time"].sum() == 3.1


def test_findings_use_the_tables_own_numbers_and_skip_its_total(saved):
    solve = [3.0 if at >= 20 else 2.0 for at in range(40)]
    lines = [f"{100 + 10 * at},{solve[at]},1.5,{solve[at] + 1.5},{at % 3}" for at in range(40)]
    (finding,) = analyze(saved("\n".join(["step,solve,output,total,retries", *lines])))
    assert summary([finding]) == [("degradation", "solve", None, (300, 490))]
    assert finding.impact_s == pytest.approx(20)
    assert "iterations 300-490" in finding.explanation


def test_two_causes_in_a_table_and_no_finding_for_the_waiting(tmp_path):
    time_s = steady(3, 4, 64)
    time_s[0, 1] *= 2
    time_s[1] *= 1 + ramp(64, 31, 63)
    time_s[2, 0] *= 1 + 3 * ramp(64, 0, 63)
    profile = profile_of(time_s)
    write(PhaseProfile(("a", "b", "MPI_Wait"), profile.locations, profile.values, profile.units), tmp_path / "out")
    findings = analyze(tmp_path / "out")
    assert summary(findings) == [("imbalance", "a", (1,), (0, 63)), ("degradation", "b", None, (31, 63))]
    # 20 ms against an even 12.5 ms, 64 times; and (1 + ... + 32) / 32 times 10 ms.
    assert [finding.impact_s for finding in findings] == pytest.approx([0.48, 0.165], rel=1e-3)


def test_a_counter_and_a_bare_column_can_be_described(saved):
    (found,) = describe_dynamics(saved("page faults\n" + "0\n" * 20 + "40\n" * 20))
    assert [(each.shape, each.iterations) for each in found.behaviours] == [("step", (20, 39))]


def test_a_large_file_gives_what_the_careful_reader_gives(tmp_path, monkeypatch):
    write(profile_of(steady(3, 4, 40, sigma=0.1)), tmp_path / "out")
    path = tmp_path / "out" / "iterations.csv"
    careful = read_series(path)
    for name, value in {"LARGE_BYTES": 0, "_SAMPLE_BYTES": 1000, "_CELLS_AT_A_TIME": 500}.items():
        monkeypatch.setattr(reading, name, value)
    fast = reading.read_large(path)
    assert (fast.regions, fast.locations, fast.iterations) == (careful.regions, careful.locations, careful.iterations)
    np.testing.assert_allclose(fast.values["time"], careful.values["time"])
    path.write_text(path.read_text() + "40,a,0,0,slow\n")
    with pytest.raises(InputError, match="line 482"):
        read_series(path)


def test_the_command_shows_the_tree_down_to_the_step(cli, saved):
    path = saved("iteration,solve\n" + "".join(f"{at},{0.1 if at < 20 else 0.3}\n" for at in range(40)))
    assert (
        "step on all ranks: steps up from 100 ms to 300 ms for iterations 20-39 (severity 50.0%)"
        in cli("dynamics", path).out
    )
    (entry,) = json.loads(cli("dynamics", path, "--json", "--search", "rise").out)["properties"]
    assert [(node["name"], node["holds"]) for node in entry["tree"]["refinements"]] == [
        ("short-term variability", False),
        ("long-term change", True),
        ("moving load", False),
    ]
    assert (entry["letters"], entry["change_points"], len(entry["matches"])) == ("DA", [20], 1)
    assert "Did you mean 'solve'" in cli("dynamics", path, "--region", "solv").err
