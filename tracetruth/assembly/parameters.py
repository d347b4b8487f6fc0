"""Parameters as call paths of their own, as in a Score-P profile."""

from collections import Counter
from dataclasses import replace

import numpy as np

from tracetruth.assembly.assemble import assemble
from tracetruth.assembly.editing import inserted
from tracetruth.data.columns import NONE
from tracetruth.data.definitions import Region
from tracetruth.data.events import Kind
from tracetruth.data.trace import Trace

MOST_VALUES = 100
"""A parameter with more values numbers its instances rather than sorting them, and would drown the profile."""


def with_parameter_regions(trace: Trace) -> Trace:
    """The trace with a region such as `size=large` from each parameter's record to the end of its visit."""
    events, definitions = trace.events, trace.definitions
    values = Counter(name for name, _ in definitions.parameters)
    is_shown = np.array([values[name] <= MOST_VALUES for name, _ in definitions.parameters], dtype=bool)
    given = events.of_kind(Kind.PARAMETER)
    given = given[is_shown[events.ref[given]] & (trace.running[given] != NONE)]
    if not len(given):
        return trace
    region = len(definitions.regions) + events.ref[given]
    # The last parameter of a visit is the innermost region, so it is left first.
    leaves = trace.visits.leave_event[trace.running[given]][::-1]
    marked = inserted(
        events,
        after=np.concatenate([given, leaves - 1]),
        time_ns=events.time_ns[np.concatenate([given, leaves])],
        kind=np.repeat([Kind.ENTER, Kind.LEAVE], len(given)),
        ref=np.concatenate([region, region[::-1]]),
    )
    regions = (*definitions.regions, *(Region("=".join(pair)) for pair in definitions.parameters))
    return assemble(replace(definitions, regions=regions), marked, trace.skipped)
