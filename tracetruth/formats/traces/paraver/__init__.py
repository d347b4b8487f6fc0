"""Paraver's three files: the records (`.prv`), their labels (`.pcf`), and the names of the rows (`.row`)."""

from pathlib import Path

from tracetruth.data.trace import Trace
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.formats.traces.paraver.reading import read_paraver, record_files
from tracetruth.formats.traces.paraver.writing import labels_text, record_lines, rows_text


def write_paraver(trace: Trace, folder: Path) -> None:
    with (folder / "trace.prv").open("w", encoding="ascii", newline="\n") as file:
        file.writelines(f"{line}\n" for line in record_lines(trace))
    (folder / "trace.pcf").write_text(labels_text(trace), encoding="utf-8", newline="\n")
    (folder / "trace.row").write_text(rows_text(trace), encoding="utf-8", newline="\n")


FORMATS.add(
    "paraver",
    Format(
        "Paraver trace (.prv or .prv.gz, with .pcf and .row), as from Extrae",
        Trace,
        recognises=lambda path: bool(record_files(path)),
        read=read_paraver,
        write=write_paraver,
        priority=90,
    ),
)
