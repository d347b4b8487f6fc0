"""Resuming, shards, several cores and a Dask cluster all give the results of one plain run."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness_helpers import FINDS_IT, TRACETRUTH, answers, small_suite

from tracetruth import InputError
from tracetruth.harness.benchmark import bench, merge_results
from tracetruth.harness.results.store import load_results
from tracetruth.support.errors import TracetruthWarning

# Its answer depends on every byte of the events, and it is slow enough to be interrupted.
CHECKSUM = """#!/bin/sh
sleep 0.1
echo "[{\\"kind\\": \\"delay\\", \\"region\\": \\"$(cat "$1"/traces/*.evt | cksum)\\"}]"
"""
DETECTOR = "cmd:./checksum.sh {data}"


@pytest.fixture(autouse=True)
def in_a_folder_with_a_suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_suite(tmp_path)
    Path("checksum.sh").write_text(CHECKSUM)
    Path("checksum.sh").chmod(0o755)


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_a_run_killed_with_sigkill_resumes_to_the_same_results():
    journal = Path("out/results.jsonl")
    command = [*TRACETRUTH, "bench", "suite.toml", "--out", "out", "--seeds", "6", "--workers", "2", "-d", DETECTOR]
    with subprocess.Popen(command) as run:
        wait_until(lambda: journal.exists() and journal.read_bytes().count(b"\n") >= 2)
        run.kill()
    kept = journal.read_bytes()
    assert kept.count(b"\n") < 12
    journal.write_bytes(kept + b'{"id": "slow@')
    with pytest.raises(InputError, match="unfinished run with other cases"):
        bench("suite.toml", detectors=DETECTOR, out="out", seeds=5)
    with pytest.warns(TracetruthWarning, match="Resuming"):
        bench("suite.toml", detectors=DETECTOR, out="out", seeds=6, workers=1)
    assert journal.read_bytes().startswith(kept)
    assert answers(load_results("out")) == answers(bench("suite.toml", detectors=DETECTOR, seeds=6, workers=1))


def test_finished_results_are_replaced_only_by_force_and_only_by_new_ones(cli):
    command = ["bench", "slow.toml", "--out", "out", "--seeds", 1, "-d", FINDS_IT]
    assert cli(*command).code == 0
    before = Path("out/summary.json").read_text()
    assert "--force" in cli(*command).err
    assert "slow@1" in cli(*command, "--force", "--set", "cause.region=slove").err
    assert Path("out/summary.json").read_text() == before
    assert json.loads(cli(*command, "--force", "--json").out)["detectors"][FINDS_IT]["f1"] == 1


def test_shards_and_detectors_merge(cli):
    for number in (1, 2):
        cli("bench", "suite.toml", "--out", number, "--shard", f"{number}/2", "--workers", 1, "-d", DETECTOR)
    bench("suite.toml", detectors=FINDS_IT, out="other", workers=1)
    assert cli("merge", 1, 2, "other", "--out", "all").code == 0
    assert answers(load_results("all")) == answers(bench("suite.toml", detectors=[DETECTOR, FINDS_IT], workers=1))
    with pytest.warns(TracetruthWarning, match="2 of the 4 planned cases"):
        merge_results(["1"])
    bench("slow.toml", detectors=FINDS_IT, out="alien", seeds=1)
    with pytest.raises(InputError, match="different suites"):
        merge_results(["1", "alien"])


@pytest.mark.filterwarnings("ignore:The scheduler")
def test_a_dask_cluster_gives_the_local_results_though_a_worker_is_killed(tmp_path, recordings):
    pytest.importorskip("distributed")
    shutil.copytree(recordings / "late_sender", "runs/monday")
    Path("mixed.toml").write_text('suites = ["suite.toml"]\nruns = ["runs"]')
    dask, contact = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    common = [
        "--host",
        "127.0.0.1",
        "--scheduler-file",
        contact,
        "--no-dashboard",
        "--dashboard-address",
        "127.0.0.1:0",
    ]
    (tmp_path / "elsewhere").mkdir()
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen([*arguments, *common], cwd="elsewhere", stderr=subprocess.DEVNULL)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        without_us = "import sys, dask.__main__ as dask; sys.modules['tracetruth'] = None; dask.main()"
        start(sys.executable, "-c", without_us, "scheduler", "--port", "0")
        workers = [start(*dask, "worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
        wait_until(lambda: contact.exists() and contact.read_text().endswith("}"))

        def kill_midway(done, count):
            if done == 3:
                workers[0].kill()

        address = json.loads(contact.read_text())["address"]
        remote = bench("mixed.toml", detectors=DETECTOR, seeds=5, scheduler=address, progress=kill_midway)
        assert workers[0].wait() == -9
    assert answers(remote) == answers(bench("mixed.toml", detectors=DETECTOR, seeds=5, workers=1))
    assert not any(one.score.failed for one in remote.graded())


def test_a_packed_job_needs_none_of_its_original_files(tmp_path, recordings):
    from tracetruth.harness.cases import plan
    from tracetruth.harness.detectors.specs import load_detector
    from tracetruth.harness.running.cluster import Luggage
    from tracetruth.harness.running.packing import PackedDetector
    from tracetruth.harness.running.runner import Job, Runner
    from tracetruth.scenarios.suite import load_suite

    shutil.copytree(recordings / "balanced", "mine/run")
    Path("mine/replayed.toml").write_text('program.trace = {choose = ["run/traces.otf2"]}\nmachine.file = "fast.toml"')
    Path("mine/fast.toml").write_text('file = "base.toml"\nspeed = 2')
    Path("mine/base.toml").write_text("ranks_per_node = 1")
    Path("mine/suite.toml").write_text('scenarios = ["replayed.toml"]\nruns = ["run"]')
    Path("travelling_tool.py").write_text("def helper():\n    return []\n\ndef detect(trace):\n    return helper()")
    specs = (DETECTOR, "travelling_tool:detect")
    detectors = tuple(PackedDetector.of(load_detector(spec), travelling=True) for spec in specs)
    Path("travelling_tool.py").unlink()
    packed = [Luggage.pack(Job(case, detectors)) for case in plan(load_suite("mine/suite.toml"), 1)]
    shutil.rmtree("mine")
    Path("checksum.sh").unlink()
    with Runner() as runner:
        records = [runner(luggage.unpack(tmp_path / str(number))) for number, luggage in enumerate(packed)]
    assert [record.attempts[spec].status for record in records for spec in specs] == ["ok"] * 4
