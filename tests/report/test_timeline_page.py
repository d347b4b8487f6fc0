"""The run is `stalled_run`: 128 ms long, and rank 1 waits from 54 ms to 94 ms."""

import pytest
from report_helpers import stalled_run
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

from tracetruth import Finding, TrueCause, Truth
from tracetruth.report import colours
from tracetruth.report.pages.trace import write_timeline
from tracetruth.report.writing import write_report

MS = 1e6
LEFT, RIGHT = 66, 8  # The canvas's margins.
STALL = {"kind": "delay", "region": "solve", "ranks": [0], "iterations": [4, 4], "impact_s": 0.04}


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    file = tmp_path_factory.mktemp("page") / "report.html"
    findings = [Finding(kind="imbalance", ranks=[99], impact_s=0.01), Finding(**STALL, advice="Look at it.")]
    missed = TrueCause(kind="degradation", region="nowhere", iterations=[50, 60], impact_s=0.02)
    write_report(stalled_run(), file, findings=findings, truth=Truth(causes=[TrueCause(**STALL), missed]))
    return file


@pytest.fixture
def page(browse, file):
    return browse(file)


def span_ms(page, section="#timeline"):
    view = page.view(section)
    return view["fromNs"] / MS, view["toNs"] / MS


def offset(canvas, share):
    """From the canvas's middle to this share of its time axis."""
    width = canvas.size["width"]
    return round(LEFT + share * (width - LEFT - RIGHT) - width / 2)


def colour_of_rank_1(page, share):
    page.view("#timeline")
    canvas = page.find("#timeline canvas")
    # From a copy, since Chromium warns about reading the same canvas twice.
    script = """const pen = new OffscreenCanvas(1, 1).getContext("2d");
                pen.drawImage(arguments[0], -arguments[1], -64);
                return [...pen.getImageData(0, 0, 1, 1).data];"""
    pixel = page.driver.execute_script(script, canvas, offset(canvas, share) + canvas.size["width"] // 2)
    return "#{:02x}{:02x}{:02x}".format(*pixel)


def test_findings_come_first_costliest_first_and_then_the_truth(page):
    assert page.texts("h2")[:2] == ["Findings", "Truth"]
    assert page.texts(".cost") == ["costs 40 ms (31.2% of the run)", "costs 10 ms (7.8% of the run)"]
    assert page.texts(".verdict") == ["matches the truth", "not in the truth"]
    assert "Located 1 of the 2" in page.texts("#truth p")[0]
    assert page.texts("#missed-1 h2") == ["Missed: degradation in nowhere, iterations 50-60"]


def test_a_findings_timeline_is_zoomed_to_one_iteration_on_either_side(page):
    assert span_ms(page, "#finding-1") == pytest.approx((33, 106), abs=2)
    assert span_ms(page) == (0, 128)


def test_dragging_zooms_and_a_double_click_resets(page):
    canvas = page.find("#timeline canvas")
    assert colour_of_rank_1(page, 0.04) == colours.REGIONS[0]
    drag = ActionChains(page.driver, 0).move_to_element_with_offset(canvas, offset(canvas, 0.5), 0).click_and_hold()
    drag.move_to_element_with_offset(canvas, offset(canvas, 0.625), 0).release().perform()
    assert span_ms(page) == pytest.approx((64, 80), abs=0.3)
    assert colour_of_rank_1(page, 0.04) == colours.WAITING
    ActionChains(page.driver, 0).double_click(canvas).perform()
    assert span_ms(page) == (0, 128)


def test_buttons_keys_and_the_wheel_zoom_and_move(page):
    page.find("#timeline [name='Zoom in']").click()
    assert span_ms(page) == (32, 96)
    canvas = page.find("#timeline canvas")
    canvas.send_keys(Keys.ARROW_RIGHT * 3)
    assert span_ms(page) == (64, 128)
    origin = ScrollOrigin.from_element(canvas, offset(canvas, 0.5), 0)
    ActionChains(page.driver, 0).key_down(Keys.CONTROL).scroll_from_origin(origin, 0, -100).key_up(
        Keys.CONTROL
    ).perform()
    assert span_ms(page) == pytest.approx((80, 112), abs=0.3)
    page.find("#timeline [name='Fewer rows']").click()
    view = page.view("#timeline")
    assert view["bottom"] - view["top"] == 1


def test_pointing_names_the_wait_and_it_can_be_switched_off(page):
    canvas = page.find("#timeline canvas")
    ActionChains(page.driver, 0).move_to_element_with_offset(canvas, offset(canvas, 0.5), 20).perform()
    assert page.texts("#timeline .tooltip")[0].startswith("MPI_Recv: late sender, 40 ms\nrank 1")
    page.find("#timeline [name=waits]").click()
    page.find("#timeline [name=messages]").click()
    assert colour_of_rank_1(page, 0.45) == colours.GROUPS[colours.MPI]


def test_the_call_tree_changes_its_metric(page):
    def cells(region):
        texts = page.texts("#call-tree td")
        return next(texts[at + 2 : at + 7] for at in range(0, len(texts), 7) if texts[at].endswith(region))

    # 120 ms on rank 0 and 80 ms on rank 1.
    assert cells("solve") == ["78.1%", "100 ms", "100 ms", "1.20", "rank 0"]
    page.find("#call-tree select").send_keys("late_sender")
    assert cells("MPI_Recv") == ["100.0%", "20 ms", "20 ms", "2.00", "rank 1"]


def on_rank_1(canvas, share):
    """From the canvas's top left corner."""
    return LEFT + share * (canvas.size["width"] - LEFT - RIGHT), 80


def test_a_tap_reads_a_wait_and_fingers_zoom_and_move(browse, file):
    page = browse(file, phone=True)
    canvas = page.find("#timeline canvas")
    page.touch(canvas, [on_rank_1(canvas, 0.5)])
    assert page.texts("#timeline .reading") == ["MPI_Recv: late sender, 40 ms\nrank 1, from 54.000 ms"]

    def pinch(*gaps):
        page.touch(canvas, *([on_rank_1(canvas, 0.5 - gap), on_rank_1(canvas, 0.5 + gap)] for gap in gaps))
        return span_ms(page)

    assert pinch(0.1, 0.2, 0.4) == pytest.approx((48, 80), abs=1)
    assert pinch(0.4, 0.3, 0.2) == pytest.approx((32, 96), abs=1.5)
    page.touch(canvas, *([on_rank_1(canvas, share)] for share in (0.75, 0.6, 0.5)))
    assert span_ms(page) == pytest.approx((48, 112), abs=2)


def test_keys_reach_the_longest_wait(page):
    page.find("#timeline [name='Next wait']").send_keys(Keys.ENTER)
    assert page.texts("#timeline .reading")[0].startswith("MPI_Recv: late sender, 40 ms")
    page.find("#finding-1 canvas").send_keys("n")
    assert page.texts("#finding-1 .reading")[0].startswith("MPI_Recv: late sender, 40 ms")


def test_the_words_below_a_timeline_follow_its_view(page):
    page.find("#finding-1 [name='Whole run']").click()
    assert span_ms(page, "#finding-1") == (0, 128)
    assert page.texts("#finding-1 .status")[0].startswith("The whole run, 128 ms, rank 0 to rank 1.")
    assert page.texts("#finding-1 figcaption")[0].startswith(
        "The view opens on iterations 3-5, and Reset returns there."
    )


def test_no_label_runs_over_the_edge(page):
    """The view ends a hair after iteration 7 begins, at 117 ms."""
    script = """const drawn = [], pen = CanvasRenderingContext2D.prototype, fillText = pen.fillText;
        pen.fillText = function (text, x) {
          drawn.push([String(text), x + this.measureText(text).actualBoundingBoxRight]);
        };
        const options = { spanNs: [0, 117.01e6] }, data = JSON.parse(document.getElementById("timeline-data").text);
        const host = document.querySelector("main").appendChild(document.createElement("div"));
        return widgets.timeline(host, data, options).then(() => [host.clientWidth, drawn]);"""
    width, drawn = page.driver.execute_script(script)
    assert dict(drawn)["7"] <= width - RIGHT
    assert max(right for _, right in drawn) <= width


def test_the_timeline_of_an_exercise_has_no_analysis(browse, tmp_path):
    write_timeline(stalled_run(), tmp_path / "timeline.html", "Exercise 1")
    page = browse(tmp_path / "timeline.html")
    assert page.texts(".legend span") == ["solve", "MPI calls"]
    page.find("canvas").send_keys("n")
    assert page.texts(".reading") == ["solve, 50 ms\nrank 0, from 44.000 ms"]
