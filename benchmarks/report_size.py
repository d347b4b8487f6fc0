"""The size of the page for a large trace, and how fast Chromium opens and redraws it.

python benchmarks/report_size.py [--ranks 1024] [--iterations 21] [--out FOLDER]

It needs chromium and chromedriver on the PATH.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import tracetruth
from tracetruth.report.writing import write_report

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests" / "helpers"))
from report_helpers import Browser

REDRAWS = 5
# Each click asks for a frame. The time is from the click until the frame after that one.
CLICK = """
const [name, done] = arguments, start = performance.now();
document.querySelector(`#timeline [name="${name}"]`).click();
requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now() - start)));
"""


def write(page, ranks, iterations):
    settings = {"program.ranks": ranks, "program.iterations": iterations}
    case = tracetruth.simulate("halo-imbalance", seed=10000, settings=settings)
    findings = tracetruth.diagnose(case.data)
    start = time.process_time()
    write_report(case.data, page, findings=findings, truth=case.truth, title="halo-imbalance", force=True)
    print(f"{ranks:,} ranks, {len(case.data.events):,} events")
    print(f"page: {page.stat().st_size / 1e6:.2f} MB, written in {time.process_time() - start:.1f} s of CPU")
    print(f"thinned out: {'yes' if 'To keep the page small' in page.read_text(encoding='utf-8') else 'no'}")


def use(page, browser):
    start = time.perf_counter()
    browser.open(page)
    print(f"open: {time.perf_counter() - start:.2f} s")
    browser.find("#timeline canvas")
    for name in ("Whole run", "Zoom in"):
        times_ms = [browser.driver.execute_async_script(CLICK, name) for _ in range(REDRAWS)]
        print(f"{name.lower()}: {median(times_ms):.0f} ms a redraw, at most {max(times_ms):.0f} ms")
    print(f"console: {browser.complaints() or 'empty'}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--iterations", type=int, default=21)
    parser.add_argument("--out", type=Path, help="keep the page in this folder")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        page = (arguments.out or Path(scratch)) / "report.html"
        write(page, arguments.ranks, arguments.iterations)
        browser = Browser(Path(scratch) / "browser")
        try:
            use(page, browser)
        finally:
            browser.driver.quit()


if __name__ == "__main__":
    main()
