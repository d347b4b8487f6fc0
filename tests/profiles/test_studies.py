"""The three studies of the PerfExplorer 2 paper, and its rules on real profiles."""

import numpy as np
import pytest
from profiles_helpers import make_profile

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.rules.chaining import apply_rules
from tracetruth.analyzers.rules.power import WHOLE_PROGRAM, estimate_power
from tracetruth.formats.profiles.trials import read_trials
from tracetruth.ground_truth.case import simulate
from tracetruth.operations import speedup
from tracetruth.support.errors import InputError


def fired(profile):
    return {(each.rule, *each.regions.values()) for each in apply_rules(profile).conclusions}


def alignment(name):
    one, sixteen = (simulate(name, settings={"program.threads": threads}).data for threads in (1, 16))
    return fired(sixteen), speedup([one, sixteen])["efficiency"][16]


def test_a_static_schedule_fires_both_rules():
    rules, efficiency = alignment("alignment-static")
    assert {("load imbalance", "outer_loop"), ("load imbalance", "inner_loop")} < rules
    assert ("new schedule", "outer_loop", "inner_loop") in rules
    # The first of 16 threads has 31/256 of a triangle.
    assert efficiency == pytest.approx(256 / 31 / 16, abs=0.05)


def test_a_dynamic_schedule_fires_none():
    rules, efficiency = alignment("alignment-dynamic")
    assert not rules
    assert efficiency > 0.925


def test_serial_first_touch_fires_the_chain_of_four():
    case = simulate("numa-serial-touch")
    chain = {(rule, "bicgstab") for rule in ("inefficient", "memory stalls", "memory cycles", "remote references")}
    assert chain <= fired(case.data)
    findings = analyze(case.data)
    assert [(each.kind, each.region) for each in findings] == [
        ("remote_memory", "bicgstab"),
        ("serialization", "exchange_var"),
    ]
    assert findings[0].threads == tuple(range(8, 16))
    assert [each.impact_s for each in findings] == pytest.approx([c.impact_s for c in case.truth.causes], rel=0.1)


def test_parallel_first_touch_silences_the_remote_rule():
    profile = simulate("numa-parallel-touch").data
    assert "remote references" not in {rule for rule, *_ in fired(profile)}
    assert [(each.kind, each.region) for each in analyze(profile)] == [("serialization", "exchange_var")]


def test_a_trace_with_counters_shows_remote_memory_and_not_an_imbalance():
    trace = simulate("numa-serial-touch", settings={"output.data": "trace", "program.iterations": 8}).data
    assert sorted(each.kind for each in analyze(trace)) == ["remote_memory", "serialization"]


def test_power_by_hand():
    counts = {"TOT_CYC": 1000, "TOT_INS": 2000, "L1_DCA": 500, "L2_DCA": 100, "L3_TCA": 10, "FP_OPS": 600}
    profile = make_profile({"solve": [2, 2]}, **{f"PAPI_{name}": {"solve": count} for name, count in counts.items()})
    watts = 11.1996 + 0.1037 + 0.20862 + 1.1407
    whole = estimate_power(profile).loc[WHOLE_PROGRAM, ["power_w", "energy_j", "operations_per_j"]]
    assert list(whole) == pytest.approx([watts, 4 * watts, 1200 / (4 * watts)])
    with pytest.raises(InputError, match="needs PAPI_TOT_CYC"):
        estimate_power(make_profile({"solve": 1}))


def test_the_power_study_by_hand():
    # A visit has 1e9 instructions in 5e8 cycles, 3.5e8 L1 accesses and 1e5 lines from memory. Of the other
    # 3.498e8 accesses, 2% reach L2 and 0.2% reach L3.
    watts = 122 * (0.0459 * 1e9 + 0.0017 * 3.5e8 + 0.0171 * 7.096e6 + 0.935 * 7.996e5) / 5e8
    slow, fast = (estimate_power(simulate(name).data).loc["kernel"] for name in ("power-o0", "power-o3"))
    assert [slow["power_w"], slow["energy_j"]] == pytest.approx([watts, watts * 0.2 * 10 * 4])
    assert slow["operations_per_j"] == pytest.approx(2e7 / (watts * 0.2))
    # As in the paper, the power hardly moves, so the energy falls with the time.
    assert fast["power_w"] / slow["power_w"] == pytest.approx(1, abs=0.1)
    assert fast["energy_j"] / slow["energy_j"] == pytest.approx(0.056, rel=0.1)


def test_counters_are_consistent_with_the_time_and_with_each_other():
    values = simulate("numa-serial-touch", settings={"program.iterations": 3}).data.values
    np.testing.assert_allclose(values["PAPI_TOT_CYC"], values["time"] * 2.5e9, rtol=1e-4, atol=100)
    local, remote = (values[f"MEM_LOAD_L3_MISS_RETIRED:{where}_DRAM"] for where in ("LOCAL", "REMOTE"))
    np.testing.assert_allclose(local + remote, values["PAPI_L3_TCM"], atol=10)
    for names in (["L1_DCA", "L1_DCM", "L2_TCM", "L3_TCM"], ["TOT_CYC", "RES_STL", "MEM_SCY"], ["TOT_INS", "FP_OPS"]):
        assert (np.diff([values[f"PAPI_{name}"] for name in names], axis=0) <= 10).all(), names


def test_remote_memory_doubles_the_time_of_memory_bound_work():
    cause = {"kind": "remote_memory", "region": "solve", "ranks": [1]}
    settings = {"cause": [cause], "noise.level": 0, "program.iterations": 10, "program.seconds": 0.02}
    assert simulate("halo-healthy", settings=settings).truth.causes[0].impact_s == pytest.approx(10 * 0.01, rel=0.01)


@pytest.mark.filterwarnings("ignore::tracetruth.support.errors.TracetruthWarning")
def test_the_first_rule_on_the_real_scaling_series(shared_data):
    trials = read_trials(shared_data / "public/tau/packed/LoadImbalance")
    counts = {len(trial.locations): len(apply_rules(trial).of_rule("load imbalance")) for trial in trials}
    assert [counts.pop(ranks) for ranks in (2, 4, 8)] == [0, 0, 0]
    assert list(counts) == [16, 32, 64, 128, 256]
    assert set(counts.values()) <= {3, 4}


def test_the_schedule_advice_on_real_openmp_runs(shared_data):
    static, dynamic = (fired(shared_data / f"recorded/scorep/{name}/scout.cubex") for name in ("omp04", "omp05"))
    assert "new schedule before a barrier" in {rule for rule, *_ in static}
    assert not dynamic
