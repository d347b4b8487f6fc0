"""Every label can be read, on a phone too, and a card says what its pictures show."""

import base64
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from report_helpers import stalled_run

import tracetruth
from tracetruth import Finding, TrueCause, Truth
from tracetruth.report.writing import write_report

SIGNATURE = "void Mesh<3>::CalcKinematicsForElems(Domain&, Real_t, Index_t)"
NAME = "Mesh::CalcKinematicsForElems"
LEAST_PIXELS = 10
CAUSES = {
    "imbalance": {"factor": 2},
    "delay": {"iterations": [12, 12], "seconds": 0.1},
    "degradation": {"shape": "step", "iterations": [15, 29], "factor": 2},
    "variability": {"iterations": [10, 19], "factor": 4},
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("readable")
    truth = Truth(causes=[TrueCause(kind="delay", region=SIGNATURE, ranks=[0], impact_s=0.04)], runtime_s=0.128)
    write_report(stalled_run(SIGNATURE), folder / "trace.html", truth=truth)
    write_report(tracetruth.simulate("any-scalability-bug").data, folder / "sweep.html")
    write_report(tracetruth.simulate("chain-late-start").data, folder / "tasks.html")
    return folder


def shown_pictures(page):
    """For each picture as this screen shows it: its texts, and the size in pixels of the smallest."""
    for url, width in page.driver.execute_script("return [...document.images].map((i) => [i.currentSrc, i.width])"):
        root = ElementTree.fromstring(base64.b64decode(url.partition(",")[2]))
        texts = root.findall(".//{*}text")
        least = min(float(re.search(r"([\d.]+)px", text.get("style"))[1]) for text in texts)
        yield [text.text.strip() for text in texts], least * width / float(root.get("viewBox").split()[2])


@pytest.mark.parametrize("name", ["trace", "sweep", "tasks"])
def test_on_a_phone_all_text_is_legible_and_on_the_screen(browse, files, name):
    page = browse(files / f"{name}.html", phone=True)
    script = """return [...document.querySelectorAll("main *")]
        .filter((each) => [...each.childNodes].some((node) => node.nodeType === 3 && node.data.trim()))
        .filter((each) => each.getClientRects().length && each.tagName !== "OPTION")
        .map((each) => [parseFloat(getComputedStyle(each).fontSize) * (each.getScreenCTM?.().a ?? 1),
                        each.getBoundingClientRect().right]);"""
    sizes, rights = zip(*page.driver.execute_script(script), strict=True)
    assert min([*sizes, *(least for _, least in shown_pictures(page))]) >= LEAST_PIXELS
    assert max(rights) <= 390
    assert page.driver.execute_script("return [...document.images].every((each) => each.x + each.width <= 390)")


def test_the_menu_leaves_the_heading_that_it_jumps_to_in_sight(browse, files):
    page = browse(files / "trace.html", phone=True)
    page.find("nav [href='#timeline']").click()
    script = "return ['nav', '#timeline h2'].map((each) => document.querySelector(each).getBoundingClientRect())"
    menu, heading = page.driver.execute_script(script)
    assert menu["bottom"] <= heading["top"] < menu["bottom"] + 60


def test_a_function_goes_by_its_name_with_the_signature_on_demand(browse, files):
    page = browse(files / "trace.html")
    assert "Domain&" not in page.find("main").text
    assert page.texts("#timeline .legend span")[0] == NAME
    assert f"time in {NAME}" in next(shown_pictures(page))[0]
    assert SIGNATURE in page.texts(".finding dd")
    page.find("#call-tree [name=signatures]").click()
    assert SIGNATURE in page.find("#call-tree").text


def test_the_task_graph_names_its_boxes(browse, files):
    texts, _ = next(shown_pictures(browse(files / "tasks.html")))
    # Two in the chain, and one in the legend.
    assert texts.count("factor") == 3


def test_the_account_heads_the_page_adds_up_and_leads_to_the_finding(browse, files):
    page = browse(files / "trace.html")
    assert page.texts("h2")[0] == "Where the time goes"
    # 8 iterations of 10 ms of work and a message of 1 ms, and the stall of 40 ms.
    assert page.texts(".parts .number") == ["80 ms", "62.5%", "40 ms", "31.2%", "8 ms", "6.2%"]
    widths = page.driver.execute_script("return [...document.querySelectorAll('.account a')].map((a) => a.offsetWidth)")
    assert [128 * width / sum(widths) for width in widths] == pytest.approx([80, 40, 8], abs=0.3)
    page.find(".account a[href]").click()
    assert page.texts(".finding:target .cost") == ["costs 40 ms (31.2% of the run)"]


def test_a_stalls_card_has_the_numbers_of_its_chart_and_its_timeline(browse, files):
    page = browse(files / "trace.html")
    assert "50 ms instead of 10 ms" in page.texts(".finding p")[0]
    assert {"at its height, 50 ms", "usual, 10 ms"} <= set(next(shown_pictures(page))[0])
    waited = re.search(r"shows as (\S+ ms) of waiting", page.texts(".finding p")[0])[1]
    page.find("#finding-1 canvas").send_keys("n")
    assert page.texts("#finding-1 .reading")[0].startswith(f"MPI_Recv: late sender, {waited}")


@pytest.mark.parametrize("kind", ["imbalance", "delay", "degradation", "variability"])
def test_the_times_on_a_card_are_those_in_the_pages_data(browse, tmp_path, kind):
    cause = {"kind": kind, "region": "solve", "ranks": [2]} | CAUSES[kind]
    settings = {"program.ranks": 4, "program.iterations": 30, "cause": [cause]}
    write_report(tracetruth.simulate("halo-healthy", settings=settings).data, tmp_path / "page.html")
    page = browse(tmp_path / "page.html")
    script = """const data = JSON.parse(document.getElementById("timeline-data").text), times = [];
        const add = (state, from, to) => data.states[state].name === "solve" && times.push((to - from) * data.tickNs);
        return unpackTimeline(data).then(() => (eachSegment(data, 2, 0, data.span, add), times));"""
    times_ms = np.array(page.driver.execute_script(script)) / 1e6
    card = dict(zip(page.texts("#card-1 dt"), page.texts("#card-1 dd"), strict=True))
    quoted = card["its work in an iteration" if kind == "imbalance" else "time in an iteration at its worst"]
    drawn = {"imbalance": times_ms.mean(), "degradation": times_ms[-10:].mean()}.get(kind, times_ms.max())
    assert float(quoted.removesuffix(" ms")) == pytest.approx(drawn, rel=0.02)
    assert any(text.endswith(quoted) for text in next(shown_pictures(page))[0])


def test_a_scalability_bug_has_one_share_and_one_scale(browse, files):
    page = browse(files / "sweep.html")
    scale, card = page.texts(".cost")[0].partition(" at ")[2], page.texts(".finding p")[0]
    share, time = re.search(rf"would take (\S+) at {scale}: (\S+ m?s)", card).groups()
    below = page.texts("#finding-1 .chart p")[1]
    assert below.startswith(f"At {scale.replace('=', ' = ')}: {time}")
    assert below.endswith(f"{share} of all")
    assert page.texts("#scaling td")[2:4] == [share, time]
    assert len(page.texts("input[type=range]")) == 1


def test_a_finding_that_has_only_a_time_is_shown_there(browse, tmp_path):
    findings = [Finding(kind="delay", region="solve", ranks=[0], interval_s=(0.044, 0.094))]
    write_report(stalled_run(), tmp_path / "page.html", findings=findings)
    page = browse(tmp_path / "page.html")
    assert page.texts("#finding-1 figcaption")[0].startswith("The view opens on iterations 3-5")
    assert page.texts("#account") == []


def test_a_steady_cause_is_not_shown_in_the_iteration_of_another_causes_stall(tmp_path):
    # Without noise every iteration is equally typical, and the stall lies in the middle one.
    causes = [
        {"kind": "imbalance", "region": "matvec", "ranks": [1], "factor": 1.5},
        {"kind": "delay", "region": "precondition", "ranks": [2], "iterations": [4, 4], "seconds": 0.2},
    ]
    tables = {"program": {"name": "cg", "ranks": 4, "iterations": 9}, "noise": {"sigma": 0}, "cause": causes}
    trace = tracetruth.simulate(tracetruth.Scenario(tables, "two")).data
    write_report(trace, tmp_path / "page.html", findings=[Finding(kind="imbalance", region="matvec", ranks=[1])])
    assert re.search(r"The view opens on iteration [0-35-8],", (tmp_path / "page.html").read_text())


def test_the_diagnosis_of_another_trace_is_refused(tmp_path):
    other = tracetruth.diagnose(tracetruth.simulate("halo-healthy", settings={"program.iterations": 2}).data)
    with pytest.raises(tracetruth.InputError, match="another trace"):
        write_report(stalled_run(), tmp_path / "page.html", findings=other)


def test_evidence_and_results_are_in_words(browse, files, tmp_path):
    assert browse(files / "trace.html").texts("#truth td")[-1] == "quantified: its kind, place and cost are right"
    evidence = {"missing_edges_matter": True, "waiting_ranks": 6, "idle_share": 0.25, "gap_s": 0.5}
    write_report(tracetruth.profile(stalled_run()), tmp_path / "page.html", findings=[Finding(evidence=evidence)])
    page = browse(tmp_path / "page.html")
    assert dict(zip(page.texts(".finding dt"), page.texts(".finding dd"), strict=True)) == {
        "an unrecorded depend clause could explain it": "yes",
        "number of ranks that wait": "6",
        "idle share": "25.0%",
        "gap": "500 ms",
    }
