"""The stored answer key of every shipped scenario. They guard against drift, and prove nothing else.

`make keys` writes them anew, and names the suites whose version must then rise.
"""

import json
from pathlib import Path
from typing import Any

from tracetruth import ground_truth
from tracetruth.formats.findings import truth_document
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.fingerprint import DIGITS, fingerprint
from tracetruth.scenarios.scenario import shipped_scenarios
from tracetruth.scenarios.suite import Generated, load_suite, shipped_suites
from tracetruth.support.output import json_text, write_text
from tracetruth.support.text import read_json

FOLDER = Path(ground_truth.__path__[0]) / "answer_keys"


def answer_key(scenario: str) -> dict[str, Any]:
    """The truth at the scenario's own seed, with a hash of the case in place of what reproduces it."""
    case = simulate(scenario)
    truth = {key: value for key, value in truth_document(case.truth).items() if key not in ("scenario", "version")}
    # An interval repeats `iterations` in the trace's time, and the fingerprint covers both.
    for entry in (*truth["causes"], *truth.get("background", ())):
        entry.pop("interval_s", None)
    rounded: dict[str, Any] = json.loads(json_text(truth), parse_float=lambda text: float(f"{float(text):.{DIGITS}g}"))
    return rounded | {"fingerprint": fingerprint(case)}


def stored_key(scenario: str) -> dict[str, Any] | None:
    path = FOLDER / f"{scenario}.json"
    return read_json(path) if path.exists() else None


def refresh() -> None:
    for path in FOLDER.glob("*.json"):
        if path.stem not in shipped_scenarios():
            path.unlink()
    moved = set()
    for name in shipped_scenarios():
        stored, key = stored_key(name), answer_key(name)
        if key != stored:
            write_text(FOLDER / f"{name}.json", json_text(key), force=True)
            moved |= {name} if stored else set()
    for suite in map(load_suite, shipped_suites()):
        if changed := moved & {entry.scenario.name for entry in suite.entries if isinstance(entry, Generated)}:
            print(f"Raise the version of the suite {suite.name}: {', '.join(sorted(changed))} changed.")


if __name__ == "__main__":
    refresh()
