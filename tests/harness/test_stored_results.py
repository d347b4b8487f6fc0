"""Stored results belong to one detector and one writer, survive a mishap, and can be repeated."""

import errno
import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness_helpers import FINDS_IT, SAYS_NOTHING, TRACETRUTH, small_suite

from tracetruth import InputError, bench, load_results
from tracetruth.harness.detectors.identity import sources_of
from tracetruth.harness.detectors.specs import load_detector
from tracetruth.harness.reproduce import repeat
from tracetruth.support.errors import TracetruthWarning

FOUND = '[{"kind": "imbalance", "region": "solve", "ranks": [3]}]'
TOOL = "cmd:sh tool.sh {data}"


@pytest.fixture(autouse=True)
def in_a_folder_with_a_suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_suite(tmp_path)
    Path("tool.sh").write_text(f"echo '{FOUND}'")


def interrupt(done, count):
    if done == 2:
        raise KeyboardInterrupt


def test_an_edited_detector_inherits_no_result():
    options = {"detectors": TOOL, "seeds": 3, "workers": 1, "out": "out"}
    with pytest.raises(KeyboardInterrupt):
        bench("slow.toml", progress=interrupt, **options)
    Path("tool.sh").write_text("echo []")
    with pytest.warns(TracetruthWarning, match="afresh"):
        assert bench("slow.toml", **options).summary["detectors"][TOOL]["found"] == 0


@pytest.mark.parametrize("edited", ["entry_of_tool.py", "parts_of_tool/limits.py", "settings.json"])
@pytest.mark.parametrize("spec", ["entry_of_tool.py:detect", "cmd:env python3 entry_of_tool.py {data}"])
def test_a_detector_is_its_code_with_its_imports_and_settings(spec, edited, monkeypatch):
    monkeypatch.syspath_prepend(".")
    Path("parts_of_tool").mkdir()
    Path("parts_of_tool/limits.py").write_text("FILE = 'settings.json'\n")
    Path("settings.json").write_text("{}")
    Path("entry_of_tool.py").write_text("def detect(trace):\n    from parts_of_tool import limits\n")
    try:
        before = sources_of(load_detector(spec)).hash()
        Path("notes.txt").write_text("Not part of it.")
        assert sources_of(load_detector(spec)).hash() == before
        Path(edited).write_text(Path(edited).read_text() + "\n")
        assert sources_of(load_detector(spec)).hash() != before
    finally:
        sys.modules.pop("entry_of_tool", None)


def test_a_gate_that_ran_out_of_space_names_the_file_and_then_judges_afresh(cli, monkeypatch):
    Path("tool.sh").write_text('echo "$ANSWER"')
    monkeypatch.setenv("ANSWER", FOUND)
    gate = ["bench", "suite.toml", "--workers", 1, "-d", TOOL, "--baseline", "b.json"]
    assert cli(*gate, "--out", "first", "--update-baseline").code == 0
    # It is wrong on the two controls, which fails no gate.
    assert ElementTree.parse("first/junit.xml").getroot().get("failures") == "0"

    def replace(draft, target):
        if target.name == "report.html":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        os.replace(draft, target)  # noqa: PTH105

    with monkeypatch.context() as full:
        full.setattr(Path, "replace", replace)
        stopped = cli(*gate, "--out", "second")
    assert (stopped.code, "report.html" in stopped.err) == (2, True)
    monkeypatch.setenv("ANSWER", "[]")
    assert cli(*gate, "--out", "second").code == 1
    assert Path("second/summary.json").is_file()


def test_a_closed_pipe_loses_no_file():
    reader, writer = os.pipe()
    os.close(reader)
    words = ["bench", "slow.toml", "--seeds", "1", "-d", TOOL, "--out", "out", "--baseline", "b.json"]
    assert subprocess.run([*TRACETRUTH, *words, "--update-baseline"], stdout=writer).returncode == 0
    os.close(writer)
    assert all(Path(name).is_file() for name in ("b.json", "out/report.html", "out/summary.json"))


def test_a_second_writer_is_refused():
    def second(done, count):
        with pytest.raises(InputError, match="Another run is writing"):
            bench("slow.toml", detectors=TOOL, first_seed=9, out="out", force=True)

    bench("slow.toml", detectors=TOOL, seeds=1, out="out", progress=second)
    assert [case.id for case in load_results("out").cases] == ["slow@1"]


def test_a_fork_shifts_no_answer_and_any_error_can_be_stored():
    Path("unruly.py").write_text(
        "import os, sys\ncalls = []\ndef detect(trace):\n    calls.append(0)\n"
        "    if len(calls) == 1 and os.fork() == 0:\n        sys.exit(0)\n"
        "    if len(calls) == 3:\n        raise ValueError(os.fsdecode(b'caf\\xe9.cfg'))\n"
        "    return [{'kind': 'delay', 'region': str(trace.runtime_s)}]\n"
    )
    bench("slow.toml", detectors="unruly.py:detect", seeds=4, workers=1, out="out")
    graded = load_results("out").graded()
    [crash] = [one.attempt.message for one in graded if one.score.failed]
    assert r"caf\udce9.cfg" in crash
    for one in (one for one in graded if not one.score.failed):
        assert float(one.attempt.findings[0].region) == pytest.approx(one.case.truth.runtime_s)


def test_a_set_has_the_same_order_in_every_run(monkeypatch):
    monkeypatch.delenv("PYTHONHASHSEED", raising=False)
    Path("order.py").write_text("print('[{\"region\": \"%s\"}]' % ''.join(set('abcdefghijklm')))")
    graded = bench("slow.toml", detectors=f"cmd:{sys.executable} -S order.py {{data}}", seeds=2, workers=1).graded()
    assert len({one.attempt.findings[0].region for one in graded}) == 1


def test_a_detector_that_covers_no_case_is_bad_input(cli):
    Path("tables.toml").write_text('command = "sh tool.sh {data}"\ninputs = ["table"]')
    for number, others in enumerate([[], ["-d", TOOL]]):
        outcome = cli("bench", "slow.toml", "--seeds", 1, "-d", "tables.toml", *others, "--out", number)
        assert (outcome.code, "covers none" in outcome.err) == (2, True)


@pytest.mark.parametrize(
    "words",
    [
        "bench smoke --seeds 1000000000",
        "bench each.toml",
        "export smoke --seeds 1000000000 --key key.json",
        "curve any-delay --vary noise.level=1,2 --seeds 1000000000",
    ],
)
def test_too_many_cases_are_refused_before_any_is_planned(cli, words):
    values = list(range(2, 102))
    each = ", ".join(f"program.{key} = {values}" for key in ("ranks", "iterations", "nbytes", "seconds"))
    Path("each.toml").write_text(f'scenarios = [{{scenario = "halo-healthy", each = {{{each}}}}}]')
    outcome = cli(*words.split(), "--out", "out")
    assert (outcome.code, "TRACETRUTH_MAX_CASES" in outcome.err, Path("out").exists()) == (2, True, False)


def test_a_folder_of_results_is_repeated_without_its_suite(cli):
    Path("mixed.toml").write_text('seeds = 1\nown_seeds = true\nscenarios = ["slow.toml", "any-graph", "any-delay"]')
    bench("mixed.toml", detectors=TOOL, out="out", workers=1)
    run = json.loads(Path("out/run.json").read_text())
    assert run["detectors"][TOOL]["identity"]
    assert "numpy" in run["environment"]["libraries"]
    assert run["environment"]["machine"]["cores"] >= 1
    Path("mixed.toml").unlink()
    Path("slow.toml").unlink()
    same = cli("bench", "out", "--workers", 1)
    assert (same.code, "the same on all 3 cases" in same.out) == (0, True)
    Path("tool.sh").write_text("echo []")
    other = cli("bench", "out", "--workers", 1)
    assert other.code == 1
    assert f"slow@1: {TOOL} answers otherwise" in other.out
    assert f"Changed since then: the code of {TOOL}" in other.out


def test_a_repetition_takes_the_stored_parameters():
    answering = "cmd:sh -c 'echo \"$1\"' {data} {answer}"
    results = bench("slow.toml", detectors=answering, seeds=1, settings={"detector.answer": FOUND}, out="out")
    assert results.summary["detectors"][answering]["f1"] == 1
    assert repeat("out").same
    with pytest.raises(InputError, match="Did you mean 'answer'"):
        bench("slow.toml", detectors=answering, settings={"detector.answr": 1})
    with pytest.raises(InputError, match="the first gets the parameters"):
        bench("slow.toml", detectors=[FINDS_IT, answering, SAYS_NOTHING], settings={"detector.answer": 1})
