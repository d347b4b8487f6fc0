"""Every label can be read, on a phone too, and a card says what its pictures show."""

import base64
import re
from xml.etree import ElementTree

import pytest
from report_helpers import stalled_run

import tracetruth
from tracetruth import Finding, TrueCause, Truth
from tracetruth.report.writing import write_report

SIGNATURE = "void Mesh<3>::CalcKinematicsForElems(Domain&, Real_t, Index_t)"
NAME = "Mesh::CalcKinematicsForElems"
LEAST_PIXELS = 10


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
