"""The truth of a real run whose folder says when each of its time steps began."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from tracetruth.data.truth import Truth
from tracetruth.formats.findings import read_truth
from tracetruth.support.errors import InputError
from tracetruth.support.text import Settings, read_json, validate

STEPS = "steps.json"


class _Steps(Settings):
    step_begins_ns: list[list[int]]
    """By rank, on the trace's own clock: when each step began, and when the last ended."""


def recorded_truth(folder: Path) -> Truth:
    """The folder's `truth.json`. Where a `steps.json` lies beside an OTF2 trace, its causes gain `interval_s`."""
    truth = read_truth(folder)
    anchor = next((path for place in (folder, folder / "data") for path in sorted(place.glob("*.otf2"))), None)
    if anchor is None or not (folder / STEPS).is_file():
        return truth
    begins_ns = validate(_Steps, read_json(folder / STEPS), str(folder / STEPS)).step_begins_ns
    needed = max((cause.iterations[1] + 2 for cause in truth.causes if cause.iterations), default=1)
    if len({len(own) for own in begins_ns}) != 1 or len(begins_ns[0]) < needed:
        raise InputError(f"{folder / STEPS} needs the same number of times for each rank, and {needed} or more.")
    return with_intervals(truth, (np.min(begins_ns, axis=0) / 1e9 - _clock_start_s(anchor)).tolist())


def with_intervals(truth: Truth, starts_s: Sequence[float]) -> Truth:
    """The truth with the time of each cause. `starts_s` are when each iteration began, and when the last ended."""
    causes = [
        cause.model_copy(update={"interval_s": (round(starts_s[span[0]], 6), round(starts_s[span[1] + 1], 6))})
        if (span := cause.iterations) and cause.interval_s is None
        else cause
        for cause in truth.causes
    ]
    return truth.model_copy(update={"causes": tuple(causes)})


def _clock_start_s(anchor: Path) -> float:
    import otf2

    with otf2.reader.open(str(anchor)) as archive:
        clock = archive.definitions.clock_properties
    return float(clock.global_offset / clock.timer_resolution)
