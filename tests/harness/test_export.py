"""Cases for a tool that runs elsewhere, and the score of its findings."""

import json
import subprocess
import time

import pytest
from harness_helpers import TRACETRUTH, small_suite

from tracetruth import InputError, analyze, export_blind, score_folder
from tracetruth.formats.findings import findings_document
from tracetruth.support.output import FILE_LIST


def test_findings_made_elsewhere_are_scored_with_the_key(cli, tmp_path):
    cases, key, found = tmp_path / "cases", tmp_path / "key.json", tmp_path / "found"
    assert cli("export", small_suite(tmp_path), "--out", cases, "--key", key, "--first-seed", 1).code == 0
    found.mkdir()
    for case in cases.glob("case-*"):
        (found / f"{case.name}.json").write_text(json.dumps(findings_document(analyze(case))))
    figures = json.loads(cli("score", found, key, "--json", "--out", tmp_path / "out").out)["detectors"]["found"]
    assert (figures["cases"], figures["f1"], figures["false_alarm_rate"]) == (4, 1, 0)
    assert (tmp_path / "out" / "report.html").is_file()
    next(found.iterdir()).unlink()
    assert score_folder(found, key).summary["detectors"]["found"]["failures"]["crash"] == 1
    with pytest.raises(InputError, match="has no findings for the cases"):
        score_folder(tmp_path, key)


def test_each_export_has_other_cases_and_a_private_key(tmp_path):
    suite, key = small_suite(tmp_path), tmp_path / "key.json"
    for _ in range(2):
        export_blind(suite, tmp_path / "cases", key, seeds=1, force=True)
    keys = [key, tmp_path / "key.old-1.json"]
    first, second = ({entry["case"]["hash"] for entry in json.loads(path.read_text())["entries"]} for path in keys)
    assert not first & second
    assert [path.stat().st_mode & 0o077 for path in keys] == [0, 0]


def test_an_export_that_was_terminated_can_be_repeated(tmp_path):
    suite, out, key = small_suite(tmp_path), tmp_path / "cases", tmp_path / "key.json"
    with subprocess.Popen([*TRACETRUTH, "export", suite, "--seeds", "5000", "--out", out, "--key", key]) as export:
        while export.poll() is None and not any(out.glob(".tracetruth-*")):
            time.sleep(0.05)
        export.terminate()
    assert export.returncode == 143
    assert len(export_blind(suite, out, key, seeds=1)) == 2


def test_the_key_is_never_written_among_the_cases(tmp_path):
    with pytest.raises(InputError, match="where the detector can read it"):
        export_blind("smoke", tmp_path, tmp_path / "key.json")


def test_a_forced_export_leaves_no_case_of_the_one_before(tmp_path):
    suite, out, key = small_suite(tmp_path), tmp_path / "cases", tmp_path / "key.json"
    export_blind(suite, out, key, seeds=1)
    (out / "case-notes.txt").write_text("mine")
    names = export_blind(suite, out, key, seeds=1, first_seed=2, force=True)
    assert {path.name for path in out.iterdir()} - {FILE_LIST} == {*names, "case-notes.txt", "cases.json"}


@pytest.mark.parametrize("format", ["cubex", "CSV"])
def test_a_format_has_the_same_names_as_for_simulate(tmp_path, format):
    small_suite(tmp_path)
    [name] = export_blind(tmp_path / "slow.toml", tmp_path / "cases", tmp_path / "key.json", seeds=1, format=format)
    assert [path.suffix for path in (tmp_path / "cases" / name).iterdir()] == [f".{format.lower()}"]
    assert json.loads((tmp_path / "cases" / "cases.json").read_text())["cases"] == [{"name": name, "input": "profile"}]
