import base64
import json
from xml.etree import ElementTree

import pytest
from report_helpers import stalled_run
from selenium.webdriver import Keys

import tracetruth
from tracetruth import Finding, TrueCause, Truth, plots
from tracetruth.data.causal_graph import CausalGraph, Edge
from tracetruth.data.measurements import Measurements
from tracetruth.report.writing import write_report

NAMES = ["<script>", "=1+1", "../x", "</script><b id=x>'\"", "<!--$_$ {{ 1 }}", "\u8a08\u7b97"]
ONE_NAME = " ".join(NAMES)


def pictured_texts(page):
    """The words in each picture. One that the browser could not decode has no width."""
    images = page.driver.execute_script("return [...document.images].map((each) => [each.naturalWidth, each.src])")
    assert all(width for width, _ in images)
    roots = [ElementTree.fromstring(base64.b64decode(url.partition(",")[2])) for _, url in images]
    return [[text.text.strip() for text in root.findall(".//{*}text") if text.text] for root in roots]


def assert_nothing_became_markup(page):
    assert page.texts("#x") == []
    assert len(page.texts("script:not([type])")) == 1


@pytest.mark.parametrize(
    ("scenario", "headline", "picture"),
    [
        ("chain-late-start", "1. critical path suspension in factor", "longest chain, 40 ms"),
        ("incast", "1. network contention in migrate", "Bytes sent"),
        ("numa-serial-touch", "1. remote memory in bicgstab", "time by region"),
    ],
)
def test_analyze_shows_the_picture_that_suits_the_finding(cli, browse, tmp_path, scenario, headline, picture):
    tracetruth.simulate(scenario, seed=1).write(tmp_path / "run")
    file = tmp_path / "page.html"
    outcome = cli("analyze", tmp_path / "run" / "data", "--html", file, "--truth", tmp_path / "run", "--json")
    assert json.loads(outcome.out)["findings"]
    page = browse(file)
    assert page.texts("#finding-1 h2")[0].startswith(headline)
    assert page.texts(".verdict")[0] == "matches the truth"
    assert picture in pictured_texts(page)[0]


def test_a_real_run_gets_a_page_without_the_truth_that_lies_beside_it(cli, browse, recordings, tmp_path):
    assert (recordings / "mpi03" / "truth.json").exists()
    assert cli("analyze", recordings / "mpi03", "--html", tmp_path / "page.html").code == 0
    page = browse(tmp_path / "page.html")
    assert page.texts("nav a") == ["Lost time", "Findings", "Timeline", "Iterations", "Call tree"]


def test_a_series_keeps_its_own_iteration_numbers(cli, browse, tmp_path):
    rows = [f"{100 + n},solve,{rank},{9 if (n, rank) == (20, 1) else 1}" for n in range(40) for rank in range(4)]
    (tmp_path / "series.csv").write_text("\n".join(["iteration,region,rank,time", *rows]))
    assert cli("analyze", tmp_path / "series.csv", "--html", tmp_path / "page.html").code == 0
    page = browse(tmp_path / "page.html")
    assert page.texts("#finding-1 h2") == ["1. delay in solve, rank 1, iteration 120"]
    heat_map, scalogram = pictured_texts(page)[:2]
    assert {"time in solve", "100", "120"} <= set(heat_map)
    assert "Wavelet scalogram of solve, rank 1" in scalogram


@pytest.mark.parametrize("command", [("analyze", "--target", "p=64"), ("model", "--predict", "p=64")])
def test_the_target_scale_reorders_the_ranking(cli, browse, tmp_path, command):
    rows = [f"{p},{name},{time}" for p in (2, 4, 8, 16, 32) for name, time in (("flat", 10), ("grows", p * p / 1024))]
    (tmp_path / "runs.csv").write_text("\n".join(["p,callpath,time", *rows]))
    assert cli(*command, tmp_path / "runs.csv", "--html", tmp_path / "page.html").code == 0
    page = browse(tmp_path / "page.html")
    assert page.texts("#scaling td")[:4] == ["flat", "", "71.4%", "10 s"]
    page.find("#scaling input").send_keys(Keys.ARROW_RIGHT)
    assert page.texts("#scaling .controls b") == ["p = 128"]
    assert page.texts("#scaling td")[:4] == ["grows", "", "61.5%", "16 s"]


@pytest.mark.parametrize("command", [("analyze",), ("causal", "--knobs", "n")])
def test_a_table_gets_its_causal_graph(cli, browse, tmp_path, command):
    rows = [f"{n},{n * 2 + (at * 7 % 11) / 20}" for at, n in enumerate([1, 2, 3, 4] * 30)]
    (tmp_path / "table.csv").write_text("\n".join(["n,joules", *rows]))
    (tmp_path / "truth.json").write_text('{"causes": [], "edges": [{"from": "n", "to": "joules"}]}')
    options = "--html", tmp_path / "page.html", "--truth", tmp_path / "truth.json"
    assert "n -> joules" in cli(*command, tmp_path / "table.csv", *options).out
    page = browse(tmp_path / "page.html")
    assert page.texts("#graph td")[:2] == ["n", "joules"]
    assert "Located 1 of the 1" in page.texts("#truth p")[0]
    assert len(pictured_texts(page)) == 2


def test_bench_and_curve_leave_a_page_in_their_folder(cli, browse, tmp_path):
    small = "--set", "program.ranks=4", "--set", "program.iterations=8", "--workers", 1, "--seeds", 2, "-d", "silent"
    assert cli("bench", "halo-imbalance", *small, "--out", tmp_path / "bench").code == 0
    page = browse(tmp_path / "bench" / "report.html")
    assert page.texts("#misses > p") == ["silent is wrong on 2 of 2 cases."]
    assert page.texts(".miss code")[0].startswith("tracetruth reproduce halo-imbalance")
    page.find(".miss summary").send_keys(Keys.ENTER, Keys.TAB, Keys.ENTER)
    assert page.driver.switch_to.active_element.get_attribute("class") == "copy"
    assert page.driver.execute_script("return String(getSelection())") == page.texts(".miss code")[0]
    board, confusion = pictured_texts(page)
    assert "silent (2 cases)" in board
    assert {"imbalance", "(none)", "2"} <= set(confusion)

    assert cli("curve", "halo-imbalance", *small, "--vary", "cause.factor=1.5,2", "--out", tmp_path / "curve").code == 0
    assert "cause.factor" in pictured_texts(browse(tmp_path / "curve" / "report.html"))[0]
    assert plots.detection_curves(tmp_path / "curve").axes[0].lines[0].get_xydata().tolist() == [[1.5, 0], [2, 0]]


def test_names_stay_text_on_a_traces_page(browse, tmp_path):
    texts = {"region": ONE_NAME, "explanation": ONE_NAME, "advice": ONE_NAME, "evidence": {ONE_NAME: [ONE_NAME]}}
    truth = Truth(causes=[TrueCause(kind="delay", region=ONE_NAME)])
    findings = [Finding(kind="delay", **texts)]
    write_report(stalled_run(ONE_NAME), tmp_path / "page.html", findings=findings, truth=truth, title=ONE_NAME)
    page = browse(tmp_path / "page.html")
    assert_nothing_became_markup(page)
    for selector in ("h1", ".finding h3", ".finding p", ".finding dd", "#truth td", "#call-tree td", ".legend span"):
        assert ONE_NAME[:60] in page.texts(selector)[0]
    assert any("<script> =1+1 ../x" in text for text in pictured_texts(page)[0])
    assert [each.name for each in tmp_path.iterdir()] == ["page.html"]


def test_names_stay_text_on_the_pages_of_a_sweep_and_a_graph(browse, tmp_path):
    records = [(name, "time", (p,), [p * (9 - at)]) for at, name in enumerate(NAMES) for p in (2, 4, 8, 16, 32)]
    write_report(Measurements.from_records(["p"], records), tmp_path / "sweep.html")
    page = browse(tmp_path / "sweep.html")
    assert_nothing_became_markup(page)
    assert page.texts("#scaling td:first-child") == NAMES

    write_report(CausalGraph(tuple(NAMES), (Edge(*NAMES[:2]),)), tmp_path / "graph.html")
    page = browse(tmp_path / "graph.html")
    assert_nothing_became_markup(page)
    assert pictured_texts(page) == [NAMES]


def test_a_detectors_words_stay_text_on_a_benchmarks_page(browse, tmp_path):
    def detector(trace):
        return [Finding(kind="<b id=x>", region=ONE_NAME)]

    settings = {"program.ranks": 4, "program.iterations": 8}
    write_report(
        tracetruth.bench("halo-healthy", detectors=detector, seeds=1, workers=1, settings=settings), tmp_path / "b.html"
    )
    page = browse(tmp_path / "b.html")
    assert_nothing_became_markup(page)
    assert ONE_NAME in page.texts(".miss li")[0]


def test_the_page_has_the_warnings_of_the_analysis(cli, tmp_path):
    rows = [f"{region},{rank},1" for region in ("solve", "MPI_Recv") for rank in range(4)]
    (tmp_path / "run.csv").write_text("\n".join(["region,rank,time", *rows]))
    outcome = cli("analyze", tmp_path / "run.csv", "--html", tmp_path / "page.html")
    assert outcome.err.count("spend 50% of the run") == 1
    assert (tmp_path / "page.html").read_text().count("spend 50% of the run") == 1


def test_a_warning_on_the_page_does_not_tell_the_users_folders(tmp_path):
    folder = tmp_path / "private" / "runs" / "tau"
    folder.mkdir(parents=True)
    lines = ["1 templated_functions", "# Name", '"main" 1 0 5 5 0', "0 aggregates", "1 userevents", '"bytes" 1 1 1 1 1']
    (folder / "profile.0.0.0").write_text("\n".join(lines))
    write_report(folder, tmp_path / "page.html")
    text = (tmp_path / "page.html").read_text()
    assert "runs/tau: left out 1 user events" in text
    assert "private" not in text


def test_mistakes_are_refused_and_write_nothing(cli, recordings, tmp_path):
    run, old, new = recordings / "late_sender", tmp_path / "old.html", tmp_path / "new.html"
    old.write_text("mine")
    (tmp_path / "graph.json").write_text('{"causes": [], "edges": [{"from": "a", "to": "b"}]}')
    for options, message in [
        (("--html", old), "--force"),
        (("--html", tmp_path), "is a folder"),
        (("--truth", tmp_path / "graph.json"), "needs --html"),
        (("--html", new, "--truth", tmp_path / "absent.json"), "absent.json"),
        (("--html", new, "--truth", tmp_path / "graph.json"), "causal graph"),
    ]:
        outcome = cli("analyze", run, *options)
        assert outcome.code == 2
        assert message in outcome.err
    assert (old.read_text(), sorted(each.name for each in tmp_path.iterdir())) == ("mine", ["graph.json", "old.html"])
    assert cli("analyze", run, "--html", old, "--force").code == 0
    assert "<!DOCTYPE html>" in old.read_text(encoding="utf-8")
