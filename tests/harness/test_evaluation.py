"""What a paper needs: fair pairs, parameters, series, curves, and LaTeX that compiles."""

import csv
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import robust_z
from harness_helpers import SAYS_NOTHING, SLOW, STALL, small_suite, written

import tracetruth
from tracetruth import InputError, bench, detection_curve
from tracetruth.harness.benchmark import save_results
from tracetruth.report.figures.benchmark import rates_by_impact, trade_offs
from tracetruth.report.paper import write_paper

# It blames rank 3 if the parameter is below 3, and also rank 0 if it is below 2.
TUNABLE = """
[ $1 -lt 3 ] && a='{"kind": "imbalance", "region": "solve", "ranks": [3]}'
[ $1 -lt 2 ] && b=',{"kind": "imbalance", "region": "update", "ranks": [0]}'
echo "[$a$b]"
"""


@pytest.fixture(autouse=True)
def in_a_folder_with_a_suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    small_suite(tmp_path)


def test_declaring_fewer_kinds_wins_nothing():
    # Both give the same answers: the imbalance, and a false one where there is a stall.
    answers = [[SLOW], [SLOW], []]
    results = written([[SLOW], [STALL], []], {"narrow": {"kinds": ["imbalance"]}}, narrow=answers, broad=answers)
    [pair] = results.summary["comparisons"]
    assert (pair["cases"], pair["f1"], pair["difference"]) == (2, [1, 1], 0)
    assert pair["outside"] == [{"cases": 1, "claimed": 1, "failed": 0}] * 2
    assert rates_by_impact(results)["narrow"] == rates_by_impact(results)["broad"]
    assert trade_offs(results) == {"narrow": [(1, 1, "")], "broad": [(1, 1, "")]}


def test_precision_without_findings_is_undefined():
    figures = written([[SLOW], []], d=[[], []]).summary["detectors"]["d"]
    assert (figures["precision"], figures["precision_interval"], figures["f1"]) == (None, None, 0)


def test_confidence_gives_a_precision_recall_curve():
    answers = [[SLOW | {"confidence": 0.9}], [STALL | {"confidence": 0.6}], [SLOW | {"confidence": 0.3}]]
    figures = written([[SLOW], [], [SLOW]], d=answers).summary["detectors"]["d"]
    points = [(point["recall"], point["precision"]) for point in figures["precision_recall"]]
    assert points == [(0.5, 1), (0.5, 0.5), (1, 2 / 3)]
    assert figures["average_precision"] == pytest.approx(0.5 * 1 + 0.5 * 2 / 3)


def test_a_trace_reaches_a_detector_of_series_and_convert_as_a_table():
    rows = 'echo "[{\\"region\\": \\"$(grep -c ,solve, "$1"/*.csv)\\"}]"'
    Path("rows.sh").write_text(rows)
    Path("declared.toml").write_text('command = "sh rows.sh {data}"\ninputs = ["series"]')
    detectors = ["declared.toml", "cmd:sh rows.sh {data:iterations-csv}"]
    [case] = bench("slow.toml", detectors=detectors, seeds=1).cases
    # 4 ranks by 12 iterations.
    assert [attempt.findings[0].region for attempt in case.attempts.values()] == ["48", "48"]
    tracetruth.convert(tracetruth.simulate("slow.toml").data, "series.csv", format="iterations-csv")
    assert Path("series.csv").read_text().count(",solve,") == 48


def test_weak_causes_are_no_false_alarms_and_the_table_agrees_with_the_data():
    factors, small = [1.03, 1.06, 1.12, 1.25], {"program.ranks": 4, "program.iterations": 32}
    detection_curve(
        "any-imbalance", "cause.factor", factors, settings=small, detectors=robust_z.detect, seeds=5, workers=1, out="c"
    )
    points = list(csv.DictReader(Path("c/curve.csv").read_text().splitlines()))
    assert {(point["causes"], point["false_alarms"], point["controls"]) for point in points} == {("5", "0", "0")}
    assert sum(int(point["located"]) for point in points) > 0
    rows = re.findall(r"raggedright ([\d.]+) & \S+ & (\d)/5 & .* & (\d) ", Path("c/summary.tex").read_text())
    assert rows == [(point["value"], point["located"], point["false_positives"]) for point in points]


def test_two_keys_give_a_grid_and_one_case_gives_no_limit(cli):
    vary = ["--vary", "cause.factor=1.1,1.3", "--vary", "noise.level=1,4"]
    printed = cli("curve", "slow.toml", *vary, "--seeds", 1, "--workers", 1, "-d", SAYS_NOTHING, "--out", "c").out
    cells = [(row["value"], row["noise.level"]) for row in csv.DictReader(Path("c/curve.csv").read_text().splitlines())]
    assert sorted(cells) == [("1.1", "1"), ("1.1", "4"), ("1.3", "1"), ("1.3", "4")]
    assert printed.count("No limit is given") == 2


def test_tuning_has_seeds_of_its_own_and_the_paper_compiles():
    Path("tunable.sh").write_text(TUNABLE)
    tool = {"detectors": "my_tool=cmd:sh tunable.sh {least} {data}", "seeds": 1, "workers": 1}
    curve = detection_curve("slow.toml", "detector.least", [1, 2, 3], out="tuning", **tool).detectors["my_tool"]
    assert [(point.precision, point.rate) for point in curve.points] == [(0.5, 1), (1, 1), (None, 0)]
    assert curve.best.value == 2
    bench("slow.toml", settings={"detector.least": 2}, first_seed=5001, out="leaky", **tool)
    with pytest.raises(InputError, match="on which tuning tuned"):
        write_paper(["tuning", "leaky"], "paper")

    hostile = "a_very&long#name/of%a-detector:that$never{ends}_Ω_" * 2
    save_results(written([[SLOW], [STALL], []], **{hostile: [[SLOW], [], []], "other": [[], [], [SLOW]]}), "scores")
    write_paper(["tuning", "scores"], "paper")
    picture = Path("paper/tuning-precision-recall.pdf").read_bytes()
    assert b"/FontFile2" in picture
    assert b"/Type3" not in picture
    assert r"\label{tab:scores-pairs}" in Path("paper/scores.tex").read_text()
    assert "(0.21--1.00)" in Path("paper/tuning.tex").read_text()
    if not shutil.which("pdflatex"):
        pytest.skip("pdflatex is not installed")
    done = subprocess.run(["pdflatex", "-interaction=nonstopmode", "paper"], cwd="paper", capture_output=True)
    assert (done.returncode, b"Overfull" in done.stdout) == (0, False), done.stdout.decode(errors="replace")
