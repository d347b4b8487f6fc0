"""A phase profile as a long table, one iteration after the other."""

from collections.abc import Iterator
from dataclasses import replace

from tracetruth.data.phase_profile import TIME, PhaseProfile
from tracetruth.formats.tables import table_text

_TIME_DIGITS = 9


def series_text(profile: PhaseProfile) -> Iterator[str]:
    """The header and the rows of the first iteration, and then the rows of each further one."""
    times = [metric for metric in profile.values if profile.units.get(metric) == "s" or metric == TIME]
    for index, number in enumerate(profile.iterations):
        values = {metric: amounts[:, :, index : index + 1] for metric, amounts in profile.values.items()}
        frame = replace(profile, values=values, numbers=(number,)).to_frame()
        frame = frame.round(dict.fromkeys(times, _TIME_DIGITS))
        text = table_text(frame.rename(columns={metric: f"{metric}_s" for metric in times}))
        yield text.partition("\n")[2] if index else text
