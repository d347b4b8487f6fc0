"""Every way of naming a detector, and every way in which one can fail."""

import json
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import psutil
import pytest
from harness_helpers import FINDS_IT, small_suite

from tracetruth import InputError
from tracetruth.harness.benchmark import bench
from tracetruth.harness.detectors.specs import load_detector

EXAMPLES = Path(__file__).parents[2] / "examples" / "detectors"


@pytest.fixture(autouse=True)
def in_a_folder_with_a_suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_suite(tmp_path)


def attempt(detector, **options):
    return bench("slow.toml", detectors=detector, seeds=1, **options).graded()[0].attempt


@pytest.mark.parametrize(
    ("script", "status", "message"),
    [
        ("echo no licence >&2; exit 3", "crash", "Exit code 3: no licence"),
        ("kill -SEGV $$", "crash", "signal 11"),
        ("exec head -c 70000000 /dev/zero", "bad_output", "printed more than 64 MB"),
        ("true", "bad_output", "is empty"),
        ("echo Welcome", "bad_output", "begins 'Welcome'"),
        ("""echo '[{"ranks": "three"}]'""", "bad_output", "findings[0].ranks"),
    ],
)
def test_a_failing_program_is_recorded_with_its_message(script, status, message):
    result = attempt(f"cmd:sh -c {shlex.quote(script)} {{data}}")
    assert result.status == status
    assert message in result.message


def test_a_hanging_program_is_tried_twice_and_ended_with_its_children(tmp_path):
    result = attempt(f"cmd:sh -c 'sleep 60 & echo $! >> {tmp_path}/pids; wait' {{data}}", timeout_s=0.5)
    assert (result.status, result.timeouts) == ("timeout", 2)
    for pid in map(int, (tmp_path / "pids").read_text().split()):
        time.sleep(0.1)
        assert not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE


def test_one_stall_is_forgiven(tmp_path):
    result = attempt(f"cmd:sh -c 'mkdir {tmp_path}/once && sleep 60; echo []' {{data}}", timeout_s=1.5)
    assert (result.status, result.timeouts) == ("ok", 1)


def test_a_python_detector_keeps_its_process_until_it_dies(tmp_path):
    def moody(trace):
        import os

        with (tmp_path / "calls").open("a") as calls:
            calls.write(f"{os.getpid()}\n")
        print("chatter does no harm")
        match len((tmp_path / "calls").read_text().split()):
            case 1:
                raise KeyError("solve")
            case 2:
                return None
            case 3:
                os.abort()
        return [{"kind": "imbalance", "region": "solve", "ranks": [trace.ranks - 1]}]

    results = bench("slow.toml", detectors=moody, seeds=4, workers=1)
    by_status = sorted((one.attempt.status, one.attempt.message[:17], one.score.recall) for one in results.graded())
    assert by_status == [
        ("bad_output", "The result is Non", 0),
        ("crash", "Ended by signal 6", 0),
        ("crash", "KeyError: 'solve'", 0),
        ("ok", "", 1),
    ]
    first, second, third, fourth = (tmp_path / "calls").read_text().split()
    assert first == second == third != fourth


def test_a_declared_function_is_imported_with_its_module_and_may_answer_in_numpy():
    Path("wraps_c.py").write_text(
        "import ctypes, numpy, tracetruth\n"
        "LIBRARY = ctypes.CDLL(None)\n"
        "@tracetruth.detector(format='otf2')\n"
        "def detect(folder):\n"
        "    assert (folder / 'traces.otf2').is_file()\n"
        "    yield dict(kind='delay', ranks=numpy.array([LIBRARY.abs(-3)]), impact_s=numpy.float32(0.5))\n"
    )
    [finding] = attempt("wraps_c:detect").findings
    assert (finding.ranks, finding.impact_s) == ((3,), 0.5)


def test_a_program_gets_the_format_that_it_asks_for_and_nothing_else(tmp_path):
    Path("look.sh").write_text(f'#!/bin/sh\nfind . -type f > {tmp_path}/seen; echo "$@" >> {tmp_path}/seen; echo []\n')
    Path("look.sh").chmod(0o755)
    assert attempt("cmd:./look.sh {data:cube}").status == "ok"
    files, arguments = (tmp_path / "seen").read_text().splitlines()
    assert files == "./data/profile.cubex"
    assert "slow" not in arguments


def test_a_program_that_reads_profiles_gets_a_trace_as_one():
    Path("tool.toml").write_text("""command = "sh -c 'ls $0 >&2; exit 1' {data}"\ninputs = ["profile"]""")
    assert attempt("tool.toml").message == "Exit code 1: profile.cubex"


@pytest.mark.parametrize("command", ["bench", "reproduce", "search"])
def test_a_time_limit_must_be_positive(cli, command):
    assert "must be above 0" in cli(command, "slow.toml", "--out", "out", "--timeout", 0).err
    assert not Path("out").exists()


def test_an_injection_is_credited_only_to_a_detector_that_is_silent_without_it():
    injection = 'cause = [{kind = "imbalance", region = "solve", ranks = [3], factor = 2.0}]'
    Path("replayed.toml").write_text(f'program.trace = "balanced"\n{injection}')
    results = bench("replayed.toml", detectors=[f"always={FINDS_IT}", "max-minus-mean"], seeds=1)
    assert [figures["recall"] for figures in results.summary["detectors"].values()] == [0, 1]


def test_a_recorded_run_is_shown_without_its_truth(recordings):
    results = bench(recordings / "late_sender", detectors="cmd:sh -c 'ls -A $0 >&2; exit 1' {data}")
    assert results.graded()[0].attempt.message.split()[3:] == ["traces", "traces.def", "traces.otf2"]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("tracetuth", "Did you mean 'tracetruth'"),
        ("cmd:sh", "never gets the data"),
        ("cmd:no-such-program {data}", "was not found"),
        ("cmd:sh {data:otf3}", "Did you mean 'otf2'"),
        ("cmd:sh '{data}", "Cannot split"),
        ("no_such_module:detect", "Cannot import"),
        ("math:pi", "not a function"),
        ("slow.toml", "no key 'cause'"),
    ],
)
def test_a_wrong_detector_is_refused_before_any_case_is_made(spec, message):
    with pytest.raises(InputError, match=message):
        load_detector(spec)


def test_a_detector_can_be_named_and_can_declare_its_input_by_annotation():
    def detect(profile: "tracetruth.Profile"): ...  # noqa: F821

    assert load_detector(f"mine={FINDS_IT}").name == "mine"
    assert load_detector(detect).coverage.inputs == ("profile",)


def test_another_package_adds_a_detector_by_entry_point(tmp_path, monkeypatch):
    from tracetruth.support.registry import Registry

    (tmp_path / "theirs-1.dist-info").mkdir()
    (tmp_path / "theirs-1.dist-info" / "METADATA").write_text("Name: theirs\nVersion: 1\n")
    (tmp_path / "theirs-1.dist-info" / "entry_points.txt").write_text("[tracetruth.detectors]\ntheirs = json:dumps\n")
    monkeypatch.syspath_prepend(tmp_path)
    fresh = Registry("detector", "tracetruth.harness.detectors.shipped", group="tracetruth.detectors")
    monkeypatch.setattr("tracetruth.harness.detectors.specs.DETECTORS", fresh)
    assert load_detector("Theirs").function is json.dumps


def test_the_example_in_python_finds_a_plain_imbalance():
    results = bench("suite.toml", detectors=f"{EXAMPLES}/slowest_rank.py:detect", workers=1)
    assert (len(results.graded()), results.misses()) == (4, [])


@pytest.mark.skipif(not (shutil.which("cc") and Path("/usr/include/otf2").is_dir()), reason="needs OTF2's headers")
def test_the_example_in_c_reads_simulated_and_real_traces(tmp_path, recordings):
    shutil.copytree(EXAMPLES, tmp_path / "c", ignore=shutil.ignore_patterns("slowest_rank"))
    subprocess.run(["make", "-C", tmp_path / "c"], check=True, capture_output=True)
    Path("mixed.toml").write_text(f'suites = ["suite.toml"]\nruns = [{json.dumps(str(recordings / "mpi01"))}]\n')
    results = bench("mixed.toml", detectors="c/slowest_rank_c.toml", seeds=1, workers=1)
    assert (len(results.graded()), results.misses()) == (3, [])
    assert 0 < results.graded()[0].attempt.peak_bytes < 60e6


def test_the_baselines_are_floors():
    from tracetruth.ground_truth.case import simulate
    from tracetruth.ground_truth.scoring import score

    slow, healthy = simulate("slow.toml"), simulate("healthy.toml")
    assert score(load_detector("max-minus-mean")(slow.data), slow.truth).correct
    assert load_detector("max-minus-mean")(healthy.data) == load_detector("silent")(slow.data) == []
    assert score(load_detector("everything")(healthy.data), healthy.truth).false_alarm
