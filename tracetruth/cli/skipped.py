"""Telling the user which records of a trace had no part in a result."""

import warnings

from tracetruth.data.trace import Trace
from tracetruth.support.errors import TracetruthWarning


def warn_about_skipped(data: object) -> None:
    if isinstance(data, Trace) and data.skipped:
        counts = ", ".join(f"{sort} ({count:,})" for sort, count in data.skipped.items())
        warnings.warn(f"These records are not modelled or are incomplete: {counts}.", TracetruthWarning, stacklevel=2)
