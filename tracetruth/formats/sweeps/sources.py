"""Measurements from any file or folder that holds them."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import get_args

from tracetruth.data.measurements import Measurements
from tracetruth.data.models import Measure, Models
from tracetruth.formats.registry import FORMATS, data_path
from tracetruth.formats.sweeps import csv_table, run_folders
from tracetruth.formats.sweeps.run_folders import Scaling
from tracetruth.formats.tables import column_names
from tracetruth.support.errors import InputError, unknown_name
from tracetruth.support.text import first_text


def read_measurements(
    path: str | Path,
    *,
    format: str | None = None,
    scaling: Scaling = "weak",
    parameters: Sequence[str] = (),
    measure: Measure = "mean",
) -> Measurements:
    """The experiment in a file or folder, in any of its formats.

    With `scaling="strong"` the values are summed over the ranks, so that ideal scaling gives a constant.
    `parameters` names the columns of a CSV table that were varied.

    `format` overrides what the content suggests. In a folder of runs, a `measure` of minimum or maximum is taken over
    the ranks too.

    >>> import pandas as pd
    >>> pd.DataFrame({"p": [2, 4, 8, 16, 32], "time": [7, 13, 25, 49, 97]}).to_csv("runs.csv", index=False)
    >>> read_measurements("runs.csv").parameters
    ('p',)
    """
    if scaling not in get_args(Scaling):
        raise unknown_name("scaling", scaling, get_args(Scaling))
    path = data_path(Path(path))
    format = format or _recognise(path, parameters)
    if format == "extrap-cube":
        return run_folders.read_cube_runs(path, scaling, measure)
    if format == "caliper-runs":
        return run_folders.read_caliper_runs(path, scaling, measure, parameters)
    reader = FORMATS.find(format).read
    data = csv_table.read(path, parameters) if format == "scaling-csv" else reader and reader(path)
    measurements = data.measurements if isinstance(data, Models) else data
    if not isinstance(measurements, Measurements):
        raise InputError(f"The format {format!r} holds no scaling experiment.")
    return measurements.summed_over_ranks() if scaling == "strong" else measurements


def _recognise(path: Path, parameters: Sequence[str]) -> str:
    ours = {name: entry for name, entry in FORMATS.items() if entry.holds in (Measurements, Models)}
    for name, entry in sorted(ours.items(), key=lambda item: -item[1].priority):
        if entry.recognises(path):
            if parameters and name not in ("scaling-csv", "caliper-runs"):
                raise InputError(f"{path} names its own parameters. Only a CSV table and Caliper runs need them named.")
            return name
    # JSON with a flaw near its start: its own reader can say where.
    if key := re.search(r'"(params|measurements)"\s*:', first_text(path)):
        return "extrap-jsonl" if key[1] == "params" else "extrap-json"
    if path.is_file() and len(column_names(path)) > 1:
        return "scaling-csv"
    if path.is_file() and not first_text(path).strip():
        raise InputError(f"{path} is empty, or not a text file.")
    raise InputError(
        f"{path} holds no scaling experiment. That is measurements at several sizes: Extra-P's text, JSON or "
        "JSON Lines, Talpas, a CSV table, a folder of Caliper runs, or one of CUBE runs such as "
        "app.p64.r1/profile.cubex."
    )
