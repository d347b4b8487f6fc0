"""Scaling experiments in Extra-P's formats and as CSV, and saved models."""

from tracetruth.data.measurements import Measurements
from tracetruth.data.models import Models
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.formats.sweeps import (
    csv_table,
    extrap_experiment,
    extrap_json,
    extrap_text,
    json_lines,
    run_folders,
    saved_models,
)

# Above the readers of general tables, series and single profiles, which would take these files too.
_SPECIFIC = 5

for _name, _description, _recognises, _read, _write in (
    ("extrap-text", "Extra-P's text input", extrap_text.recognises, extrap_text.read, extrap_text.write),
    ("extrap-json", "Extra-P's JSON input", extrap_json.recognises, extrap_json.read, extrap_json.write),
    ("extrap-jsonl", "Extra-P's JSON Lines input", json_lines.recognises, json_lines.read, json_lines.write),
    ("talpas", "Talpas measurements", json_lines.recognises_talpas, json_lines.read, None),
    (
        "extrap-cube",
        "a folder of CUBE runs",
        run_folders.recognises_cube,
        run_folders.read_cube_runs,
        run_folders.write,
    ),
    ("caliper-runs", "a folder of Caliper runs", run_folders.recognises_caliper, run_folders.read_caliper_runs, None),
    ("extrap-binary", "Extra-P's experiments (refused)", extrap_experiment.recognises, extrap_experiment.refuse, None),
    ("scaling-csv", "scaling measurements as CSV", csv_table.recognises, csv_table.read, csv_table.write),
):
    FORMATS.add(
        _name,
        Format(_description, Measurements, _recognises, _read, _write, _SPECIFIC, default=_name == "extrap-jsonl"),
    )

FORMATS.add(
    "models",
    Format(
        "saved scaling models",
        Models,
        saved_models.recognises,
        saved_models.load_models,
        saved_models.write,
        _SPECIFIC + 1,
        default=True,
    ),
)
