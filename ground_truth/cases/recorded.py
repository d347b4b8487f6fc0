"""The truth of a real run whose folder says when each of its time steps began."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.truth import TrueCause, Truth
from tracetruth.formats.findings import read_truth
from tracetruth.support.errors import InputError
from tracetruth.support.text import Settings, read_json, validate

STEPS = "steps.json"
Timed = TypeVar("Timed", bound=TrueCause)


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
    return with_intervals(truth, np.array(begins_ns) / 1e9 - _clock_start_s(anchor))


def with_intervals(truth: Truth, starts_s: Floats, steps_of: Mapping[str, Sequence[int]] | None = None) -> Truth:
    """The truth with the time of each cause on its own ranks.

    `starts_s` has a row for each rank: when it began each iteration, and when it ended the last. `steps_of` has the
    iterations in which each region runs, since a cause acts only in those.
    """

    def timed(cause: Timed) -> Timed:
        if cause.iterations is None or cause.interval_s is not None or cause.iterations[1] + 1 >= starts_s.shape[1]:
            return cause
        own = starts_s[[rank for rank in cause.ranks or () if rank < len(starts_s)] or slice(None)]
        first, last = cause.iterations
        steps = [step for step in (steps_of or {}).get(cause.region or "", ()) if first <= step <= last] or [
            first,
            last,
        ]
        start_s, end_s = np.nanmin(own[:, steps[0]]), np.nanmax(own[:, steps[-1] + 1])
        return cause.model_copy(update={"interval_s": (round(float(start_s), 6), round(float(end_s), 6))})

    lists = {"causes": truth.causes, "background": truth.background}
    return truth.model_copy(update={name: tuple(map(timed, entries)) for name, entries in lists.items() if entries})


def _clock_start_s(anchor: Path) -> float:
    import otf2

    with otf2.reader.open(str(anchor)) as archive:
        clock = archive.definitions.clock_properties
    return float(clock.global_offset / clock.timer_resolution)
