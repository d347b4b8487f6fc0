"""An experiment: any plain table, or a folder with `table.csv` and the names of its knobs in `knobs.txt`."""

from pathlib import Path

from tracetruth.data.experiment import Experiment
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.formats.tables import column_names, read_table, require_column, table_text
from tracetruth.support.text import read_text

TABLE_FILE = "table.csv"
KNOBS_FILE = "knobs.txt"


def read_experiment(path: str | Path) -> Experiment:
    """A table, with the knobs that a `knobs.txt` beside a `table.csv` names, one a line."""
    path = Path(path)
    if path.is_dir():
        path = path / "data" / TABLE_FILE if (path / "data" / TABLE_FILE).is_file() else path / TABLE_FILE
    table = read_table(path, summaries=False)
    knobs_path = path.with_name(KNOBS_FILE)
    names = read_text(knobs_path).splitlines() if path.name == TABLE_FILE and knobs_path.is_file() else []
    return Experiment(
        table, tuple(require_column(table.columns, name.strip(), knobs_path) for name in names if name.strip())
    )


def write_experiment(experiment: Experiment, folder: Path) -> None:
    (folder / TABLE_FILE).write_text(table_text(experiment.table), encoding="utf-8", newline="")
    (folder / KNOBS_FILE).write_text("".join(f"{knob}\n" for knob in experiment.knobs), encoding="utf-8", newline="")


def _is_table(path: Path) -> bool:
    return len(column_names(path / TABLE_FILE if path.is_dir() else path)) > 1


FORMATS.add(
    "table",
    Format(
        "a CSV table of runs, one column per variable",
        Experiment,
        recognises=_is_table,
        read=read_experiment,
        write=write_experiment,
        priority=-100,
        default=True,
    ),
)
