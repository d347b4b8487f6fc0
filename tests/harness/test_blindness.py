"""Names, paths, file sizes and metadata must say nothing about the cause."""

import json
import re
from collections import Counter

import pytest
from harness_helpers import small_suite
from scipy.stats import binomtest

from tracetruth import InputError, analyze
from tracetruth.data.finding import KINDS
from tracetruth.formats.findings import findings_document
from tracetruth.harness.blind import export_blind, score_folder

RANKS = 4
SMALL = {"program.name": "halo", "program.ranks": RANKS, "program.iterations": 8, "cause.ranks": {"pick": 1}}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Each exported case's folder, with its cause."""
    folder = tmp_path_factory.mktemp("exam")
    (folder / "suite.toml").write_text('scenarios = ["any-imbalance", "any-delay"]')
    export_blind(folder / "suite.toml", folder / "cases", folder / "key.json", seeds=24, settings=SMALL)
    entries = json.loads((folder / "key.json").read_text())["entries"]
    return [(folder / "cases" / entry["name"], entry["case"]["truth"]["causes"][0]) for entry in entries]


def clues(folder):
    """All that can be learned without reading an event."""
    files = sorted((folder / "traces").glob("*.evt"), key=lambda path: int(path.stem))
    sizes, times = ([getattr(path.stat(), key) for path in files] for key in ("st_size", "st_mtime_ns"))
    return {
        "largest file": sizes.index(max(sizes)),
        "smallest file": sizes.index(min(sizes)),
        "newest file": times.index(max(times)),
        "total size": sum(sizes) // 64,
        "folder name": folder.name[5],
        "definitions": tuple(re.findall(rb"[\w .]{4,}", (folder / "traces.def").read_bytes())),
        "text": tuple(re.findall(rb"[A-Za-z_ ]{6,}", (folder / "traces.otf2").read_bytes())),
    }


def beats_chance(examples):
    """Learn from half the cases which answer goes with which clue, and sit the exam on the others."""
    # By even and odd seeds, since both scenarios draw the same culprit at one seed.
    training, exam = examples[0::2], examples[1::2]
    hits = 0
    for clue, answer in exam:
        votes = Counter(known for other, known in training if other == clue)
        hits += [answer] == [guess for guess, _ in votes.most_common(1)]
    chance = 1 / len({answer for _, answer in examples})
    return binomtest(hits, len(exam), chance, alternative="greater").pvalue < 0.005


def test_a_detector_trained_on_any_one_clue_does_no_better_than_chance(exported):
    seen = [clues(folder) for folder, _ in exported]
    for field in ("kind", "region", "ranks"):
        answers = [str(cause[field]) for _, cause in exported]
        assert beats_chance(list(zip(answers, answers, strict=True))), "A real leak must show."
        for clue in seen[0]:
            assert not beats_chance([(one[clue], answer) for one, answer in zip(seen, answers, strict=True)]), clue


def test_no_path_or_file_names_a_scenario_or_a_kind(exported):
    root = exported[0][0].parent
    for path in root.rglob("*"):
        text = str(path.relative_to(root)).encode() + (path.read_bytes() if path.is_file() else b"")
        assert not [word for word in (*KINDS, "any-", "seed", "cause") if word.encode() in text]
    assert len({path.stat().st_mtime_ns for path in root.rglob("*")}) == 1


def test_findings_made_elsewhere_are_scored_with_the_key(cli, tmp_path):
    cases, key, found = tmp_path / "cases", tmp_path / "key.json", tmp_path / "found"
    assert cli("export", small_suite(tmp_path), "--out", cases, "--key", key).code == 0
    found.mkdir()
    for case in cases.glob("case-*"):
        (found / f"{case.name}.json").write_text(json.dumps(findings_document(analyze(case))))
    figures = json.loads(cli("score", found, key, "--json", "--out", tmp_path / "out").out)["detectors"]["found"]
    assert (figures["cases"], figures["f1"], figures["false_alarm_rate"]) == (4, 1, 0)
    next(found.iterdir()).unlink()
    assert score_folder(found, key).summary["detectors"]["found"]["failures"]["crash"] == 1
    with pytest.raises(InputError, match="has no findings for the cases"):
        score_folder(tmp_path, key)


def test_the_key_is_never_written_among_the_cases(tmp_path):
    with pytest.raises(InputError, match="where the detector can read it"):
        export_blind("smoke", tmp_path, tmp_path / "key.json")
