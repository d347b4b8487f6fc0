"""Real runs, traced by Score-P and EZTrace: their diagnosis, and their replay with threads scheduled anew."""

import json

import pytest
from openmp_helpers import by_region_ms

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.diagnosis.pipeline import diagnose
from tracetruth.analyzers.profiling import profile
from tracetruth.formats.registry import read
from tracetruth.support.errors import InputError
from tracetruth.whatif.replaying import replay

RUNS = [*(f"omp{number:02}" for number in range(8)), "omp_tasks"]


def planted(folder):
    return [(cause["kind"], cause["region"]) for cause in json.loads((folder / "truth.json").read_text())["causes"]]


def found(source):
    return [(finding.kind, finding.region) for finding in analyze(source)]


@pytest.mark.parametrize("name", RUNS)
def test_each_recording_gives_its_planted_cause_and_nothing_else(recordings, name):
    assert found(recordings / name) == planted(recordings / name)


def test_eztrace_records_no_taskwait_and_gives_the_same(shared_data):
    folder = shared_data / "recorded" / "eztrace" / "omp_tasks"
    assert found(folder) == planted(folder)


def test_a_suspension_in_a_score_p_trace_says_that_a_missing_edge_could_change_it(recordings):
    found = diagnose(recordings / "omp01")
    assert [finding.blames for finding in found.findings] == ["restrict_"]
    assert "records no depend clauses" in found.caveats[0]


@pytest.mark.parametrize(
    ("name", "metric", "theirs"),
    [
        ("omp04", "wait_at_thread_barrier", "omp_ibarrier_wait"),
        ("omp06", "wait_for_lock", "omp_lock_contention_critical"),
    ],
)
def test_waits_agree_with_scalasca(shared_data, name, metric, theirs):
    folder = shared_data / "recorded" / "scorep" / name
    expected_s = sum(map(sum, json.loads((folder / "scalasca.json").read_text())[theirs].values()))
    assert sum(by_region_ms(profile(folder / "traces.otf2"), metric).values()) / 1e3 == pytest.approx(
        expected_s, rel=0.01
    )


@pytest.mark.parametrize("name", RUNS)
def test_rebuilt_loops_and_tasks_take_as_long_as_the_recording(recordings, name):
    trace = read(recordings / name)
    result = replay(trace, settings={"runtime.overhead": 1})
    assert result.data != trace
    assert result.runtime_s == pytest.approx(trace.runtime_s, rel=0.01)
    assert found(result.data) == planted(recordings / name)


def test_a_dynamic_schedule_levels_the_recorded_triangle(recordings):
    trace = read(recordings / "omp04")
    ideal_s = by_region_ms(profile(trace), "time")["project"] / 1e3 / 3
    assert replay(trace, settings={"runtime.schedule": "dynamic"}).runtime_s == pytest.approx(ideal_s, rel=0.02)


@pytest.mark.parametrize(("name", "threads"), [("omp00", 6), ("omp01", 6), ("omp06", 4)])
def test_without_its_finding_a_recording_takes_about_the_ideal_time(recordings, name, threads):
    trace = read(recordings / name)
    work_s = sum(ms for region, ms in by_region_ms(profile(trace), "time").items() if "omp" not in region) / 1e3
    assert replay(trace, remove=analyze(trace)).runtime_s == pytest.approx(work_s / threads, rel=0.08)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("omp02", {"kind": "critical_path_suspension", "region": "diffuse"}),
        ("omp02", {"kind": "critical_path_imbalance", "region": "diffuse", "factor": 2}),
        ("omp03", {"kind": "contention", "resource": "lock", "region": "eos", "share": 0.5}),
        ("omp05", {"kind": "serialization", "region": "forces", "share": 0.5}),
        ("omp05", {"kind": "imbalance", "variant": "static_schedule", "region": "forces"}),
    ],
)
def test_a_cause_injected_into_a_healthy_recording_is_found(recordings, name, cause):
    result = replay(recordings / name, inject=[cause])
    [finding] = analyze(result.data)
    assert (finding.kind, finding.region) == (cause["kind"], cause["region"])
    assert finding.impact_s == pytest.approx(result.truth.causes[0].impact_s, rel=0.25)


def test_a_trace_without_threads_cannot_take_another_scheduler(recordings):
    with pytest.raises(
        InputError, match=r"^The trace's parallel regions cannot be scheduled anew, because it has none"
    ):
        replay(recordings / "late_sender", settings={"runtime.scheduler": "lifo"})


def test_the_evidence_covers_every_phase_that_the_impact_does(recordings):
    (finding,) = analyze(recordings / "omp_tasks")
    assert finding.evidence["longest_chain_s"] == pytest.approx(5 * 0.06, rel=0.01)
