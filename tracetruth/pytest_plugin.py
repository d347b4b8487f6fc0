"""The pytest plug-in. It imports nothing heavy until a test uses it.

Every run of pytest loads it, whatever its version, so annotations that name newer classes are strings.
"""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from tracetruth.harness.results.summary import Results

MOST_MISSES_SHOWN = 20


def pytest_addoption(parser: "pytest.Parser") -> None:
    parser.getgroup("tracetruth").addoption(
        "--tracetruth-update", action="store_true", help="store the baselines that check_detector is given"
    )


@pytest.fixture
def check_detector(request: "pytest.FixtureRequest") -> Callable[..., "Results"]:
    """`check_detector(detector, suite, ...)` fails the test unless the detector is right on every case.

    With `baseline`, a path from the test's own folder, it must instead be no worse than that. With `min_f1` or
    `max_false_alarm_rate` it must reach those. Other arguments go to `tracetruth.bench`, whose results are returned.
    """

    def check(
        detector: Any,
        suite: Any = "smoke",
        *,
        baseline: str | Path | None = None,
        paired: bool = False,
        min_f1: float | None = None,
        max_false_alarm_rate: float | None = None,
        **options: Any,
    ) -> "Results":
        __tracebackhide__ = True
        from tracetruth.harness.benchmark import bench
        from tracetruth.harness.gate.baseline import write_baseline

        results = bench(suite, detectors=[detector], **{"resume": False, **options})
        if baseline is None or (min_f1, max_false_alarm_rate) != (None, None):
            _require_figures(results, min_f1, max_false_alarm_rate)
        if baseline is not None:
            path = request.path.parent / baseline
            if request.config.getoption("tracetruth_update"):
                write_baseline(results, path)
            elif complaint := _against_baseline(results, path, paired):
                pytest.fail(complaint, pytrace=False)
        return results

    return check


def _against_baseline(results: "Results", path: Path, paired: bool) -> str | None:
    from tracetruth.harness.gate.verdict import check_baseline
    from tracetruth.support.errors import InputError

    try:
        verdict = check_baseline(results, path, paired=paired)
    except InputError as error:
        return str(error).replace("--update-baseline", "pytest --tracetruth-update")
    return None if verdict.passed else str(verdict)


def _require_figures(results: "Results", min_f1: float | None, max_false_alarm_rate: float | None) -> None:
    from tracetruth.harness.results.tables import miss_lines

    figures = results.summary["detectors"][results.detectors[0]]
    complaints = []
    if min_f1 is not None and not figures["required"]:
        complaints.append("No case has a cause that must be found, so F1 proves nothing.")
    if max_false_alarm_rate is not None and not figures["controls"]:
        complaints.append("No case is a control, so the false alarm rate proves nothing.")
    if min_f1 is not None and figures["f1"] < min_f1:
        complaints.append(f"F1 is {figures['f1']:.3f}, below {min_f1:g}.")
    if max_false_alarm_rate is not None and figures["false_alarm_rate"] > max_false_alarm_rate:
        complaints.append(f"The false alarm rate is {figures['false_alarm_rate']:.3f}, above {max_false_alarm_rate:g}.")
    if complaints or (min_f1 is None and max_false_alarm_rate is None and results.misses()):
        lines = miss_lines(results, results.detectors[0], MOST_MISSES_SHOWN)
        pytest.fail("\n".join([*complaints, *lines]), pytrace=False)
