import json

import pytest
from profiles_helpers import make_profile

from tracetruth.analyzers.analysis import analyze
from tracetruth.support.errors import TracetruthWarning

pytestmark = pytest.mark.filterwarnings("ignore::tracetruth.support.errors.TracetruthWarning")


def found(time, **others):
    return [(f.kind, f.region, f.ranks, f.threads, f.impact_s) for f in analyze(make_profile(time, **others))]


def test_the_work_is_named_and_not_the_wait():
    time = {"main/solve": [1, 1, 1, 3], "main/update": 2, "main/MPI_Allreduce": [2, 2, 2, 0]}
    assert found(time) == [("imbalance", "solve", (3,), None, 1.5)]


def test_differences_that_make_nobody_wait_cost_nothing():
    assert found({"main/a": [1, 2, 1, 2], "main/b": [2, 1, 2, 1], "main/MPI_Allreduce": 0.001}) == []


def test_a_master_is_not_its_workers_peer():
    assert found({"main/deal": [1, 0, 0, 0], "main/work": [0, 4, 4, 4], "main/MPI_Recv": [3, 0, 0, 0]}) == []


def test_start_up_is_no_finding():
    time = {"main/setup": [2, 0.1], "main/MPI_Barrier": [0, 1.9], "main/solve": 10}
    assert found(time, visits={"main/setup": 1, "main/MPI_Barrier": 1, "main/solve": 50}) == []


def test_an_excess_that_slack_may_absorb_is_only_a_warning():
    time = {"main/flux": [1.5, 1, 1], "main/sweep": 1, "main/MPI_Recv": [0, 1, 2], "main/MPI_Allreduce": [1.5, 1, 0]}
    with pytest.warns(TracetruthWarning, match="Possibly imbalance in flux on rank 0"):
        assert found(time) == []


def test_polling_is_waiting():
    time = {"main/solve": [4, 1, 1, 1], "main/poll": [0, 2, 2, 2], "main/poll/MPI_Test": [0, 1, 1, 1]}
    visits = {"main/solve": 9, "main/poll": 9, "main/poll/MPI_Test": [9, 900, 900, 900]}
    assert found(time, visits=visits) == [("imbalance", "solve", (0,), None, 2.25)]


def test_serial_code_would_be_shared_by_the_team():
    time = {"main/copy": [2, 0, 0, 0], "main/!$omp parallel/solve": 3}
    assert found(time, threads=4) == [("serialization", "copy", (0,), None, 1.5)]


def test_a_helper_thread_does_not_make_the_program_serial():
    assert found({"main/solve": [5, 0], "progress": [0, 5]}, threads=2) == []


def test_a_loop_that_holds_its_barrier_is_waiting():
    assert found({"outer": [0, 2, 4], "outer/inner": [5, 3, 1]}, threads=3)[0][1::3] == ("inner", 2)
    assert len(found({"outer": [0, 2, 4], "outer/inner": [5, 3, 1]}, threads=3)) == 1


def test_remote_loads_are_priced_against_the_local_threads():
    time = {"solve": [2, 3], "!$omp implicit barrier": [1, 0]}
    counters = {
        "PAPI_TOT_CYC": {"solve": [200, 300]},
        "PAPI_MEM_SCY": {"solve": [100, 200]},
        "PAPI_NATIVE_MEM_LOAD_L3_MISS_RETIRED_LOCAL_DRAM": {"solve": [10, 0]},
        "PAPI_NATIVE_MEM_LOAD_L3_MISS_RETIRED_REMOTE_DRAM": {"solve": [0, 10]},
    }
    assert found(time, threads=2, **counters) == [("remote_memory", "solve", (0,), (1,), 1)]


def test_real_profiles_give_their_planted_causes_and_controls_nothing(shared_data):
    steady, checked = {"imbalance", "serialization", "contention"}, 0
    for path in (shared_data / "recorded/scorep").glob("*/*.cubex"):
        causes = json.loads(path.with_name("truth.json").read_text())["causes"]
        findings = {(finding.kind, finding.region) for finding in analyze(path)}
        # Only Score-P's own profile keeps the longest visit.
        visible = steady | ({"delay"} if path.name == "profile.cubex" else set())
        assert {(cause["kind"], cause["region"]) for cause in causes if cause["kind"] in visible} <= findings, path
        assert {region for _, region in findings} <= {cause["region"] for cause in causes}, path
        checked += 1
    assert checked > 40


def test_every_public_profile_goes_through_both_commands(shared_data, cli):
    public = shared_data / "public"
    paths = [*public.glob("[co]*/**/*.cubex"), *public.glob("tau/**/*.ppk")]
    paths += [file.parent for file in public.glob("tau/**/profile.0.0.0")]
    assert len(paths) > 25
    for path in paths:
        outcome = cli("analyze", path)
        assert outcome.code == 0 or "needs the metric time" in outcome.err, path
        assert cli("profile", path).code == 0, path
