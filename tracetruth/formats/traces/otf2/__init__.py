"""OTF2, the trace format of Score-P, Scalasca, Vampir and EZTrace, read and written through its own C library."""

from pathlib import Path

from tracetruth.data.trace import Trace
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.formats.traces.otf2.anchor import anchors_at


def _read(path: Path) -> Trace:
    from tracetruth.formats.traces.otf2.reader import read_otf2

    return read_otf2(path)


def _write(trace: Trace, folder: Path) -> None:
    from tracetruth.formats.traces.otf2.writer import write_otf2

    write_otf2(trace, folder)


FORMATS.add(
    "otf2",
    Format(
        "OTF2 trace, as from Score-P or EZTrace",
        Trace,
        recognises=lambda path: bool(anchors_at(path)),
        read=_read,
        write=_write,
        priority=100,
        default=True,
    ),
)
