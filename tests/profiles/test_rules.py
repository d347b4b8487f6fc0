import json
import pickle

import pytest
from profiles_helpers import make_profile

from tracetruth.analyzers.rules.chaining import apply_rules
from tracetruth.analyzers.rules.language import parse_rules
from tracetruth.formats.registry import write
from tracetruth.harness.detectors.shipped.rule_files import rule_file_detector
from tracetruth.support.errors import InputError

# The means are 1, 2, 3 and 4, which sum to 10.
PROFILE = make_profile(
    {"main": [1, 1], "main/outer": [4, 0], "main/outer/inner": [1, 5], "main/outer/inner/MPI_Wait": [4, 4]},
    PAPI_TOT_INS={"main/outer": [8, 0], "main/outer/inner": [10, 20]},
    metadata={"Compiler": "gcc 13", "n": "64"},
)


def concluded(text):
    return apply_rules(PROFILE, rules=parse_rules(text)).conclusions


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("time(r)", 3),
        ("time", 3),
        ("severity(r)", 0.3),
        ("stddev(time(r)) / mean(time(r))", 2 / 3),
        ("max(time) - min(time) + sum(time) + median(time)", 4 + 6 + 3),
        ("papi_tot_ins / time", 15 / 3),
        ("max(PAPI_TOT_INS / time)", 10),
        ('mean(PAPI_TOT_INS("outer") / time("outer"))', 2),
        ("inclusive(time(r))", 7),
        ("time(main)", 10),
        ('correlation(r, "outer")', -1),
        ("first(PAPI_L1_DCM, time)", 3),
        ('metadata("N") + metadata("compiler", "gcc*") + ranks + threads', 64 + 1 + 2 + 2),
        ("2^3 + 50% + 0,25 + max(1,2)", 10.75),
        ('is_user(r) + 2 * is_mpi(r) + 4 * is_mpi("MPI_Wait") + 8 * calls("outer", r)', 13),
        ("(1 < time < 4) + 2 * (time = 3 AND NOT time != 3)", 3),
    ],
)
def test_formulas(formula, expected):
    (conclusion,) = concluded(f'rule show\nif matches(r, "IN*")\nsay {{{formula}:.9f}}')
    assert float(conclusion.message) == pytest.approx(expected)


def test_what_cannot_be_computed_is_false():
    held = concluded("rule ratio\nif time / PAPI_TOT_INS >= 0 or time('absent') >= 0\nsay {r}")
    assert [conclusion.message for conclusion in held] == ["outer", "inner"]


def test_chaining_reaches_the_fixpoint_whatever_the_order():
    text = """
    rule far
        if reaches(r1, r2) and calls(r2, r3)
        assert reaches(r1, r3)
    rule near
        if calls(r1, r2)
        assert reaches(r1, r2)
    """
    conclusions = {fact: conclusion for conclusion in concluded(text) for fact in conclusion.facts}
    assert len(conclusions) == 6
    assert [step.rule for step in conclusions["reaches(main, MPI_Wait)"].chain()] == ["far", "far", "near"]


def test_an_absence_is_asked_for_only_when_all_is_known():
    text = (
        "rule small\nif not big(r)\nsay {r}\nrule b\nif huge(r)\nassert big(r)\nrule h\nif time > 1.5\nassert huge(r)"
    )
    assert [conclusion.message for conclusion in concluded(text) if conclusion.rule == "small"] == ["main"]


def test_a_conclusion_shows_the_rules_and_values_behind_it():
    (conclusion,) = apply_rules(PROFILE).of_rule("new schedule")
    assert (conclusion.regions, conclusion.values) == ({"r1": "outer", "r2": "inner"}, {"correlation(r1, r2)": -1})
    assert "r = outer, severity(r) = 0.2, ratio(r) = 1" in list(conclusion.reasoning())[1]


def test_a_rule_without_its_counters_is_not_applicable_and_nor_are_those_after_it():
    text = "rule a\nif PAPI_L1_DCM > 0\nassert x(r)\nrule b\nif not x(r)\nsay b\nrule c\nif time > 99\nsay c"
    inference = apply_rules(PROFILE, rules=parse_rules(text))
    assert {entry.rule: entry.missing for entry in inference.not_applicable} == dict.fromkeys("ab", ("PAPI_L1_DCM",))
    assert (inference.conclusions, inference.silent) == ((), ("c",))


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("if severty(r) > 1\nsay x", "line 2: .*Did you mean 'severity'"),
        ("if time > 1\nasert x(r)", "line 3: .*Did you mean 'assert'"),
        ("if time > \nsay x", "line 2: Cannot read the formula"),
        ("if calls(r)\nsay x", r"line 2: .*Write calls\(region, region\)"),
        ("if time > 1\nsay {r2}", "line 3: No condition .* which region r2 is"),
        ("if calls(r1, r2) and time > 1\nsay x", "line 2: .*say which"),
        ("if time > 1\nsay {time:>99999999}", "line 3: .*not a number format"),
        ("if time > 1\nsay {r", "line 3: A { has no partner"),
        ("if time > 1\nreport imbalanse in r", "line 3: .*Did you mean 'imbalance'"),
        ("if visits > 1,000\nsay x", "line 2: 1,000 is ambiguous. Write 1000 or 1.000"),
        ("if time > 1", "line 1: .*concludes nothing"),
        ("say x", "line 1: .*has no condition"),
        ("if not x(r)\nassert x(r)", "line 1: .*no one answer"),
        ("if later > 1\nsay x\nlet later = 2", "line 2: later is used before"),
        ("if time > 1\nsay x\nformat 2", "line 4 has format 2"),
        ("if " + "1 + " * 300 + "1\nsay x", "line 2: .*nested"),
    ],
)
def test_mistakes_are_reported_by_line(lines, message):
    with pytest.raises(InputError, match=message):
        concluded(f"rule mine\n{lines}")


@pytest.mark.parametrize("code", ["open('made', 'w')", "time.real", "(lambda: 1)()", "[1 for x in 'ab']", "f'{1}'"])
def test_a_rule_file_cannot_run_code(code, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for text in (f"rule a\nif {code}\nsay x", f"rule a\nif 1\nsay {{{code}}}", f"let x = {code}"):
        with pytest.raises(InputError, match="line"):
            concluded(text)
    assert not any(tmp_path.iterdir())


def test_too_large_a_join_is_refused(monkeypatch):
    monkeypatch.setenv("TRACETRUTH_MAX_RULE_COMBINATIONS", "10")
    with pytest.raises(InputError, match=r"line 1: The rule 'pairs' has 16 combinations"):
        concluded("rule pairs\nif calls(r1, r2)\nsay x")


def test_the_command_takes_a_file_as_people_type_it(tmp_path, cli):
    write(PROFILE, tmp_path / "run")
    text = "\ufeffRULE Slow:\r\n\r\n  IF: Severity( R ) > 0,25  # a quarter\r\n"
    text += "  AND Is_User(r) \r\nTHEN SAY \u00bb{R}\u00ab #1\r\n"
    (tmp_path / "my.rules").write_bytes(text.encode())
    outcome = cli("rules", tmp_path / "run", "--rules", tmp_path / "my.rules", "--json")
    assert [entry["message"] for entry in json.loads(outcome.out)["conclusions"]] == ["\u00bbinner\u00ab #1"]
    assert "Not applicable: inefficient (needs PAPI_RES_STL" in cli("rules", tmp_path / "run").out


def test_a_rule_file_is_a_detector_that_can_travel(tmp_path):
    (tmp_path / "my.rules").write_text("rule a\nif max(time) > 1.5 * time\nreport imbalance in r")
    detector = pickle.loads(pickle.dumps(rule_file_detector(tmp_path / "my.rules")))
    assert [finding.region for finding in detector(PROFILE)] == ["inner", "outer"]
    assert list(detector.coverage.kinds) == ["imbalance"]
