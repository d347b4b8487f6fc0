"""Per-iteration values as a CSV table, long or wide."""

from pathlib import Path

from tracetruth.data.phase_profile import PhaseProfile
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.formats.series.columns import EXPECTED, TEXT, has_iterations, plan_columns
from tracetruth.formats.series.reading import profile_from, read_large
from tracetruth.formats.series.writing import series_text
from tracetruth.formats.tables import column_names, read_table

USUAL_NAME = "iterations.csv"


def _file(path: Path) -> Path:
    return path / USUAL_NAME if path.is_dir() else path


def is_table(path: Path) -> bool:
    return bool(column_names(_file(path), expected=EXPECTED))


def read_series(path: Path) -> PhaseProfile:
    """Without a column for the iteration, the rows of each region and location are its iterations in order."""
    if profile := read_large(_file(path)):
        return profile
    table = read_table(_file(path), expected=EXPECTED, text=TEXT, summaries=False)
    return profile_from(table, plan_columns(table, str(_file(path))), str(_file(path)))


def write_series(profile: PhaseProfile, folder: Path) -> None:
    with (folder / USUAL_NAME).open("w", encoding="utf-8", newline="") as file:
        file.writelines(series_text(profile))


FORMATS.add(
    "iterations-csv",
    Format(
        "per-iteration values as a CSV table",
        PhaseProfile,
        lambda path: has_iterations(column_names(_file(path), expected=EXPECTED)),
        read_series,
        write_series,
        priority=10,
        default=True,
    ),
)
