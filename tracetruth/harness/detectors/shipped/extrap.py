"""The real Extra-P, run as a program because it needs an environment of its own, with its models read as findings."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from tracetruth.data.finding import Finding
from tracetruth.data.formula import parse_formula
from tracetruth.data.measurements import CALLS, START_AND_END, Measurements
from tracetruth.formats.registry import write_into
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.harness.detectors.detector import DETECTORS, Detector
from tracetruth.support.errors import InputError

PROGRAM_VARIABLE = "TRACETRUTH_EXTRAP"
# Extra-P gives models and no verdicts. For a scalability bug it gets the bars that our own analyzer has.
LEAST_RISE, ALREADY_DOMINANT = 0.2, 0.6
# The segmented modeler also splits series that merely bend. Without this bar those would be its false alarms.
LEAST_JUMP = 0.25
# Nor would its user heed a call path that costs little. Of 12 pairs, these did best on development seeds.
LEAST_SHARE = 0.1
POINTS_FOR_SEGMENTS = 9
_SEGMENTS = re.compile(r"(.+) if .+?<=(\S+) else ?(.+?)(?: if .+?>=?(\S+) else .*)?")


def _program() -> str | None:
    found = shutil.which(os.environ.get(PROGRAM_VARIABLE, "extrap"))
    return found and str(Path(found).absolute())


def _missing() -> str | None:
    return None if _program() else f"it needs Extra-P on the PATH, or {PROGRAM_VARIABLE} set to its bin/extrap"


def extrap_findings(measurements: Measurements) -> list[Finding]:
    times = measurements.of_metric(measurements.time_metric or measurements.series[0].metric)
    formulas = _models(times)
    findings = [*_bugs(formulas, times), *_switches(formulas, times)]
    return [finding for finding in findings if finding.region not in START_AND_END]


def _models(times: Measurements) -> dict[str, str]:
    """Each call path's model, as a Python expression."""
    segmented = len(times.parameters) == 1 and len(times.points) >= POINTS_FOR_SEGMENTS
    with tempfile.TemporaryDirectory() as folder:
        write_into(times, Path(folder), "extrap-jsonl")
        command = [_program() or "extrap", "--json", str(next(Path(folder).iterdir())), "--disable-progress"]
        options = ["--modeler", "segmented" if segmented else "default", "--print", "{callpath} is {model:python}"]
        result = subprocess.run(command + options, capture_output=True, text=True, check=False)
    if result.returncode:
        raise InputError(f"Extra-P failed: {result.stderr.strip()[-400:]}")
    lines = (line.rpartition(" is ") for line in result.stdout.splitlines())
    return {callpath: formula for callpath, found, formula in lines if found}


def _value(formula: str, point: Mapping[str, float]) -> float:
    return float(parse_formula(formula.replace("+-", "-"), list(point))(point))


def _bugs(formulas: Mapping[str, str], times: Measurements) -> Iterator[Finding]:
    last = {path: split[3] if (split := _SEGMENTS.fullmatch(text)) else text for path, text in formulas.items()}
    now, then = (
        {path: max(0.0, _value(formula, point)) for path, formula in last.items()}
        for point in (times.largest, times.target_scale(None))
    )
    total_now, total_then = sum(now.values()) or 1.0, sum(then.values()) or 1.0
    for path in sorted(then, key=lambda path: -then[path]):
        before, after = now[path] / total_now, then[path] / total_then
        if before <= ALREADY_DOMINANT and after - before >= LEAST_RISE:
            impact_s = total_then * (after - before) / (1 - before)
            yield Finding(kind="scalability_bug", region=path.rpartition(CALLS)[2], impact_s=impact_s)


def _switches(formulas: Mapping[str, str], times: Measurements) -> Iterator[Finding]:
    parameter, levels = times.parameters[0], times.points[:, 0].tolist()
    paths = [name.callpath for name in times.series]
    in_loop = [path.rpartition(CALLS)[2] not in START_AND_END for path in paths]
    for path, formula in formulas.items():
        if split := _SEGMENTS.fullmatch(formula):
            low = float(split[2])
            # Where the two segments share a point, it goes to the one that fits it better.
            measured = np.nanmean(times.values[paths.index(path), levels.index(low)])
            first, second = (abs(_value(split[group], {parameter: low}) - measured) for group in (1, 3))
            if split[4] is None and second < first:
                low = levels[levels.index(low) - 1]
            high = min(level for level in levels if level > low)
            before, after = (_value(split[group], {parameter: high}) for group in (1, 3))
            total = np.nansum(np.nanmean(times.values[in_loop, levels.index(high)], axis=1))
            if abs(after - before) >= LEAST_JUMP * max(after, before) and max(after, before) >= LEAST_SHARE * total:
                region = path.rpartition(CALLS)[2]
                yield Finding(kind="algorithm_switch", region=region, parameter=parameter, between=(low, high))


DETECTORS.add(
    "extrap",
    Detector(
        extrap_findings,
        description="peer: switches and scalability bugs in Extra-P's models",
        coverage=Coverage(kinds=("algorithm_switch", "scalability_bug"), inputs=("measurements",)),
        missing=_missing,
    ),
)
