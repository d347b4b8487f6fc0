"""A timeline packed small enough for a page. `templates/timeline-data.js` unpacks it."""

import zlib
from typing import Any

import numpy as np

from tracetruth.data.columns import Ints
from tracetruth.data.region_names import short_names
from tracetruth.report import colours
from tracetruth.report.figures.timeline import Segments, Timeline
from tracetruth.report.pages.page import base64_text
from tracetruth.support.wording import duration

# Together these keep a page under 10 MB, and a redraw to a fraction of a second, however large the trace.
MOST_SEGMENTS, MOST_SEGMENT_BYTES = 2_000_000, 5_000_000
MOST_MESSAGES, MOST_PATH_PIECES, MOST_ITERATIONS = 150_000, 60_000, 50_000
_MOST_TICKS = 2**31


def timeline_data(view: Timeline) -> tuple[dict[str, Any], list[str]]:
    """The data, with times in ticks of `tickNs`, and a sentence for each thing that had to be left out."""
    finest_ns = -(-view.span_ns // _MOST_TICKS)
    tick_ns, segments = _fitted(view, finest_ns)
    sent = view.messages.take(_longest(view.messages.receive_ns - view.messages.send_ns, MOST_MESSAGES))
    path = view.path.take(_longest(view.path.end_ns - view.path.begin_ns, MOST_PATH_PIECES))
    has_iterations = 1 < len(view.iteration_ns) <= MOST_ITERATIONS
    send, begin = _ticks(sent.send_ns, tick_ns), _ticks(path.begin_ns, tick_ns)
    data = {
        "rows": view.rows,
        "states": [{**state._asdict(), "label": state.label} for state in view.states],
        "legend": [(short, view.legend[name], name) for name, short in short_names(view.legend).items()],
        "waiting": colours.WAITING,
        "dark": colours.DARK,
        "tickNs": tick_ns,
        "spanNs": view.span_ns,
        "columns": {
            **segments,
            "sender": _packed(sent.sender),
            "receiver": _packed(sent.receiver),
            "send": _packed(send),
            "flight": _packed(_ticks(sent.receive_ns, tick_ns) - send, rising=False),
            "pathRow": _packed(path.location, rising=False),
            "pathBegin": _packed(begin),
            "pathLength": _packed(_ticks(path.end_ns, tick_ns) - begin, rising=False),
            "iterations": _packed(_ticks(view.iteration_ns if has_iterations else view.iteration_ns[:0], tick_ns)),
        },
    }
    notes = {
        f"times are rounded to {duration(tick_ns / 1e9)}": tick_ns > finest_ns,
        f"only the slowest {len(sent):,} of {len(view.messages):,} messages are kept": len(sent) < len(view.messages),
        f"the critical path has only its {len(path):,} longest pieces": len(path) < len(view.path),
    }
    return data, [f"To keep the page small, {note}." for note, holds in notes.items() if holds]


def _fitted(view: Timeline, tick_ns: int) -> tuple[int, dict[str, Any]]:
    """The finest tick at which the segments fit, and their columns."""
    while True:
        segments = view.segments.rounded(tick_ns)
        if len(segments) <= MOST_SEGMENTS or tick_ns > view.span_ns:
            columns = _segment_columns(segments, len(view.rows), tick_ns)
            if sum(len(each["bytes"]) for each in columns.values()) <= MOST_SEGMENT_BYTES or tick_ns > view.span_ns:
                return tick_ns, columns
        tick_ns *= 4


def _segment_columns(segments: Segments, rows: int, tick_ns: int) -> dict[str, Any]:
    return {
        "starts": _packed(np.searchsorted(segments.location, np.arange(rows + 1))),
        "begin": _packed(segments.begin_ns // tick_ns),
        "state": _packed(segments.state, rising=False),
    }


def _ticks(time_ns: Ints, tick_ns: int) -> Ints:
    return (time_ns + tick_ns // 2) // tick_ns


def _longest(lengths: Ints, most: int) -> Ints:
    return np.sort(np.argsort(-lengths, kind="stable")[:most])


def _packed(values: Ints, *, rising: bool = True) -> dict[str, Any]:
    """32-bit integers, or their differences, with all lowest bytes first and so on: the high ones compress away."""
    numbers = (np.diff(values, prepend=0) if rising else values).astype("<i4")
    planes = numbers.view(np.uint8).reshape(-1, 4).T.tobytes()
    return {"bytes": base64_text(zlib.compress(planes, 5)), "rising": rising}
