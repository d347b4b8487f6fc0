"""Paraver's three files: the records, their labels, and the names of the rows."""

from pathlib import Path

from tracetruth.data.trace import Trace
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.formats.traces.paraver.labels import labels_text, rows_text
from tracetruth.formats.traces.paraver.records import record_lines


def write_paraver(trace: Trace, folder: Path) -> None:
    with (folder / "trace.prv").open("w", encoding="ascii", newline="\n") as file:
        file.writelines(f"{line}\n" for line in record_lines(trace))
    (folder / "trace.pcf").write_text(labels_text(trace), encoding="utf-8", newline="\n")
    (folder / "trace.row").write_text(rows_text(trace), encoding="utf-8", newline="\n")


FORMATS.add("paraver", Format("Paraver trace (.prv, .pcf and .row)", Trace, write=write_paraver))
