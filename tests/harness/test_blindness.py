"""Names, paths, file sizes and metadata must say nothing about the cause."""

import json
import re
from collections import Counter

import pytest
from harness_helpers import small_suite
from scipy.stats import binomtest

from tracetruth import Profile, Trace, load_scenario, load_suite, read, simulate, write
from tracetruth.data.finding import KINDS
from tracetruth.harness.blind import export_blind
from tracetruth.harness.cases import ReadyCase, make_case, plan

RANKS = 4
SMALL = {"program.name": "halo", "program.ranks": RANKS, "program.iterations": 8, "cause.ranks": {"pick": 1}}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """Each exported case's folder, with its cause."""
    folder = tmp_path_factory.mktemp("exam")
    (folder / "suite.toml").write_text('scenarios = ["any-imbalance", "any-delay"]')
    # Fixed seeds, since on random ones one of the many clues would now and then beat chance by luck.
    export_blind(folder / "suite.toml", folder / "cases", folder / "key.json", seeds=24, first_seed=1, settings=SMALL)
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


def test_cases_are_not_exported_in_the_order_of_the_suite(tmp_path, monkeypatch):
    made = []
    monkeypatch.setattr(ReadyCase, "write_data", lambda case, *_: made.append(bool(case.truth.causes)))
    export_blind(small_suite(tmp_path), tmp_path / "cases", tmp_path / "key.json", seeds=6, first_seed=1)
    assert sorted(made) != made != sorted(made, reverse=True)


def case_of(scenario, seed=1, **settings):
    dotted = {key.replace("__", "."): value for key, value in settings.items()}
    return make_case(plan(load_suite(scenario).changed(dotted), 1, seed)[0])


def labels(case, folder):
    """Every name in the data and in its files, in their order, without any measured value."""
    case.write_data(folder)
    files = sorted(path.relative_to(folder) for path in folder.rglob("*"))
    data = case.data
    if isinstance(data, Trace):
        strings = re.findall(rb"[\w .:$!@]{6,}\0", (folder / "traces.def").read_bytes())
        return files, strings, data.definitions
    if isinstance(data, Profile):
        return files, data.callpaths, data.regions, data.locations, list(data.values), data.metadata
    return files, data.series, data.parameters, data.points.tolist(), data.target


THREADS = {"program__ranks": 2, "program__threads": 2, "program__iterations": 2}


@pytest.mark.parametrize(
    ("scenario", "settings"),
    [
        ("any-lock", THREADS),
        ("any-serial-sweep", THREADS),
        ("any-small-tasks", THREADS),
        ("any-slow-thread", THREADS),
        ("any-profile-imbalance", {"program__name": "halo", "program__iterations": 4}),
        ("any-profile-remote-memory", {"program__name": "halo", "program__iterations": 4}),
        ("any-method-switch", {"program__name": "halo", "program__iterations": 1, "sweep__repetitions": 1}),
    ],
)
def test_moving_the_cause_changes_no_name_nor_their_order(scenario, settings, tmp_path):
    first, last = (case_of(scenario, cause__region=region, **settings) for region in ("assemble", "update"))
    assert first.hash != last.hash
    assert labels(first, tmp_path / "first") == labels(last, tmp_path / "last")


@pytest.mark.parametrize("scenario", ["any-lock", "any-truncated-trace"])
def test_hiding_the_order_of_regions_changes_nothing_else(scenario, tmp_path):
    shown, simulated = case_of(scenario), simulate(scenario, seed=1).data
    assert shown.data.definitions.regions != simulated.definitions.regions
    assert shown.data.callpath_names == simulated.callpath_names
    shown.write_data(tmp_path / "shown")
    write(simulated, tmp_path / "simulated")
    for ours, theirs in ((shown.data, simulated), (read(tmp_path / "shown"), read(tmp_path / "simulated"))):
        assert list(ours.frame("visits").region) == list(theirs.frame("visits").region)


@pytest.mark.parametrize("scenario", ["any-long-chain", "any-late-chain", "any-suspended-chain", "any-chain-control"])
def test_a_name_does_not_tell_a_chain_from_the_tasks_beside_it(scenario):
    program = load_scenario(scenario).tables["program"]
    assert program["chain"] == program["filler"]
    assert len(program["chain"]["choose"]) > 1


def test_the_order_of_a_tables_columns_does_not_tell_causes_from_effects():
    forwards = []
    for seed in range(20):
        case = case_of("any-graph", seed, experiment__rows=20)
        columns = list(case.data.table.columns)
        forwards += [columns.index(edge["from"]) < columns.index(edge["to"]) for edge in case.truth.edges]
    assert 0.35 < sum(forwards) / len(forwards) < 0.65
