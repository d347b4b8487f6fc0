"""A folder of runs at several scales, with the target scale in `target.json`.

They are CUBE profiles as Extra-P takes them, `NAME.p64.n1000.r1/profile.cubex`, or Caliper files, whose parameters
are in their names or their metadata.
"""

import re
import warnings
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location
from tracetruth.data.measurements import CALLS, Measurements, Record
from tracetruth.data.models import Measure
from tracetruth.data.profile import Profile, summed_profile
from tracetruth.formats.profiles.caliper import WORLD_SIZE, caliper_files, read_caliper
from tracetruth.formats.profiles.cube import read_cube, write_cube
from tracetruth.formats.sweeps.common import fields, named_numbers, plain
from tracetruth.formats.sweeps.csv_table import is_parameter_name
from tracetruth.formats.tables import require_column
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.output import json_text
from tracetruth.support.text import check_format, read_json

Scaling = Literal["weak", "weak_threaded", "strong"]
Run = dict[str, dict[str, float]]
"""A value by metric and call path."""
TARGET_FORMAT = 1

_REPETITION = re.compile(r"[._-](?:r|rep|run|trial)\d+$", re.I)
_PAIR = re.compile(r"([^\d.,]+)(\d+(?:[.,]\d+)?)[.,]?")
_COUNTS_RUNS = re.compile(r"run|rep|job|trial|test|exp|slurm", re.I)
_EXAMPLE = "Name each run like app.p64.r1 or app.p64.n1000.r1."
# Caliper's metadata for the number of ranks.
_RANK_KEYS = (WORLD_SIZE, "jobsize")
_SETTING = re.compile(r"size|threads|iterations|steps|cells|elements|particles|^n[xyz]?$", re.I)


def _cube_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*/*.cubex") if "." not in (file.name[0], file.parent.name[0]))


def _caliper_files(folder: Path) -> list[Path]:
    """Those in the folder, or else those in a folder each."""
    nested = (file for run in sorted(folder.glob("[!.]*/")) for file in caliper_files(run))
    return caliper_files(folder) or list(nested) if folder.is_dir() else []


def recognises_cube(path: Path) -> bool:
    is_one_run = any(path.glob("*.cubex")) or any(path.glob("*.otf2"))
    return not is_one_run and len({file.parent for file in _cube_files(path)}) > 1


def recognises_caliper(path: Path) -> bool:
    return len(_caliper_files(path)) > 1


def read_cube_runs(path: Path, scaling: Scaling = "weak", measure: Measure = "mean") -> Measurements:
    files = _cube_files(path)
    if not files:
        raise InputError(f"{path} has no folders with a .cubex file in them. {_EXAMPLE}")
    points = _points_in_names([file.parent for file in files])
    return _measurements(path, points, [_per_run(read_cube(file), scaling, measure) for file in files], scaling)


def read_caliper_runs(
    path: Path, scaling: Scaling = "weak", measure: Measure = "mean", parameters: Sequence[str] = ()
) -> Measurements:
    """`parameters` are keys of the metadata. By default they come from the names, or else they are the ranks."""
    files, runs, metadata = _caliper_files(path), [], []
    for file in files:
        profile = read_caliper(file)
        ranks = next((profile.metadata[key] for key in _RANK_KEYS if key in profile.metadata), None)
        recorded = len({location.rank for location in profile.locations})
        metadata.append({**profile.metadata, "p": ranks or str(recorded)})
        # A file that Caliper has reduced holds the mean of a rank.
        runs.append(_per_run(profile, scaling, measure, float(metadata[-1]["p"]) / recorded))
    names = [file.with_suffix("") if file.parent == path else file.parent for file in files]
    is_named = all(any(map(is_parameter_name, _pairs(_REPETITION.sub("", name.name).split(".")[-1]))) for name in names)
    if is_named and not parameters:
        return _measurements(path, _points_in_names(names), runs, scaling)
    return _measurements(path, _points_in_metadata(files, metadata, parameters), runs, scaling)


def _points_in_metadata(
    files: list[Path], metadata: list[dict[str, str]], parameters: Sequence[str]
) -> list[dict[str, float]]:
    table = pd.DataFrame(metadata)
    chosen = [require_column(table.columns, name, "The runs' metadata") for name in parameters] or ["p"]
    numbers = table.apply(pd.to_numeric, errors="coerce")
    for row, column in np.argwhere(numbers[chosen].isna().to_numpy()).tolist():
        raise InputError(f"{files[row]} has no number for {chosen[column]!r} in its metadata.")
    # Runs of another size are no repetitions. A size that follows from the ranks, as in weak scaling, is harmless.
    settings = [key for key in numbers.dropna(axis=1) if _SETTING.search(key) and key not in chosen]
    if free := [key for key in settings if numbers.groupby(chosen)[key].nunique().max() > 1]:
        problem = f"Runs with the same {', '.join(chosen)} in {files[0].parent} differ in {', '.join(free)}."
        if not parameters:
            raise InputError(f"{problem} Name what was varied, as in --parameters p,{free[0]}.")
        warnings.warn(f"{problem} They count as repetitions.", TracetruthWarning, stacklevel=2)
    return [dict(zip(chosen, point, strict=True)) for point in numbers[chosen].to_numpy(float).tolist()]


def _pairs(text: str) -> dict[str, float]:
    """Empty unless the text is nothing but names with their numbers."""
    pairs = [] if _PAIR.sub("", text) else _PAIR.findall(text)
    return {key.strip("_-="): float(value.replace(",", ".")) for key, value in pairs}


def _points_in_names(runs: list[Path]) -> list[dict[str, float]]:
    """The part before the first dot is a prefix, unless it is a parameter of every run, as in p2.n10.r1."""
    stems = [_REPETITION.sub("", run.name) for run in runs]
    whole = [_pairs(stem) for stem in stems]
    points = [_pairs(stem.partition(".")[2]) or own for stem, own in zip(stems, whole, strict=True)]
    if whole[0] and all(own.keys() == whole[0].keys() for own in whole):
        first = next(iter(whole[0]))
        is_id = _COUNTS_RUNS.match(first) or len({own[first] for own in whole}) == len(runs)
        points = points if is_id and not is_parameter_name(first) else whole
    seen: dict[tuple[object, ...], Path] = {}
    for run, stem, point in zip(runs, stems, points, strict=True):
        if not point:
            raise InputError(f"{run} has no parameter in its name. {_EXAMPLE}")
        if point.keys() != points[0].keys():
            raise InputError(
                f"{run} has the parameters {', '.join(point)}, and {runs[0].name} has "
                f"{', '.join(points[0])}. Every run needs the same ones."
            )
        twin = seen.setdefault((*sorted(point.items()), run.name.removeprefix(stem)), run)
        if twin != run and stem != run.name and not _COUNTS_RUNS.match(stem):
            raise InputError(f"{run} and {twin.name} are the same repetition of one point. Keep each series apart.")
    return points


def _per_run(profile: Profile, scaling: Scaling, measure: Measure, ranks_each: float = 1) -> Run:
    """The mean or an extreme over the locations, or over those that ran the call path; or (strong) their sum."""

    def over_locations(values: Floats) -> list[float]:
        table = pd.DataFrame(np.where(values != 0, values, np.nan) if scaling == "weak_threaded" else values)
        how = {"minimum": "min", "maximum": "max"}.get(measure, "mean")
        return (table.sum(axis=1) * ranks_each if scaling == "strong" else table.agg(how, axis=1)).fillna(0).tolist()

    names = [CALLS.join(callpath) for callpath in profile.callpaths]
    return {metric: dict(zip(names, over_locations(values), strict=True)) for metric, values in profile.values.items()}


def _measurements(path: Path, named: list[dict[str, float]], runs: list[Run], scaling: Scaling) -> Measurements:
    parameters = [name for name in named[0] if len({point[name] for point in named}) > 1]
    if not parameters:
        raise InputError(f"No parameter varies between the runs in {path}. {_EXAMPLE}")
    points = [tuple(point[name] for name in parameters) for point in named]
    callpaths = dict.fromkeys(callpath for run in runs for values in run.values() for callpath in values)
    metrics = dict.fromkeys(metric for run in runs for metric in run)
    if partial := [metric for metric in metrics if not all(metric in run for run in runs)]:
        warnings.warn(f"{path}: not every run measured {', '.join(partial)}.", TracetruthWarning, stacklevel=2)
    # A call path that a run never entered cost it nothing.
    records = [
        Record(callpath, metric, point, [run[metric].get(callpath, 0.0)])
        for callpath in callpaths
        for metric in metrics
        for point, run in zip(points, runs, strict=True)
        if metric in run
    ]
    measurements = Measurements.from_records(parameters, records, _read_target(path / "target.json"), str(path))
    return replace(measurements, is_summed=scaling == "strong")


def _read_target(file: Path) -> dict[str, float]:
    if not file.is_file():
        return {}
    document = fields(read_json(file), str(file), "target")
    check_format(document, TARGET_FORMAT, str(file))
    return named_numbers(document["target"], f'{file}: "target"')


def write(measurements: Measurements, folder: Path) -> None:
    names = {name: _in_folder_name(name) for name in measurements.parameters}
    if (measurements.points < 0).any():
        raise InputError("The name of a CUBE folder cannot hold a negative parameter value. Choose another format.")
    for point, repetition in np.argwhere(~np.isnan(measurements.values).all(axis=0)).tolist():
        values = (np.format_float_positional(value, trim="-") for value in measurements.points[point])
        pairs = ".".join(name + value for name, value in zip(names.values(), values, strict=True))
        run = folder / f"run.{pairs}.r{repetition + 1}"
        run.mkdir()
        write_cube(measurements.runs.get((point, repetition)) or _as_profile(measurements, point, repetition), run)
    if measurements.target:
        target = {names[name]: plain(value) for name, value in measurements.target.items()}
        (folder / "target.json").write_text(json_text({"format": TARGET_FORMAT, "target": target}), encoding="utf-8")


def _in_folder_name(parameter: str) -> str:
    if not re.fullmatch(r"[^\W\d]+", parameter):
        raise InputError(f"The parameter {parameter!r} cannot be part of a CUBE folder's name. Use letters only.")
    # Extra-P takes the first ".r" for the repetition.
    return parameter.capitalize() if parameter.startswith("r") else parameter


def _as_profile(measurements: Measurements, point: int, repetition: int) -> Profile:
    """One run on one location. Extra-P needs a single root, so several get a common one."""
    callpaths = [tuple(name.callpath.split(CALLS)) for name in measurements.series]
    if len({callpath[0] for callpath in callpaths}) > 1:
        callpaths = [("program", *callpath) for callpath in callpaths]
    measured = measurements.values[:, point]
    if np.isnan(measured[:, repetition]).any():
        missing = measurements.series[int(np.isnan(measured[:, repetition]).argmax())]
        raise InputError(
            f"A CUBE profile has a value for every call path, and {missing.callpath!r} has fewer measurements of "
            f"{missing.metric!r} than the others. Choose another format, such as extrap-jsonl."
        )
    metrics = np.array([name.metric or "time" for name in measurements.series])
    column = measured[:, repetition]
    values = {metric: np.where(metrics == metric, column, 0)[:, None] for metric in dict.fromkeys(metrics.tolist())}
    return replace(summed_profile(callpaths, (Location(0),), values), units={"time": "s"})
