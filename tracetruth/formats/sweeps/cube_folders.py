"""Extra-P's folders of CUBE profiles: `NAME.p64.n1000.r1/profile.cubex`, with the target scale in `target.json`."""

import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location
from tracetruth.data.measurements import CALLS, Measurements, Point, Record
from tracetruth.data.profile import Profile, summed_profile
from tracetruth.formats.profiles.cube import read_cube, write_cube
from tracetruth.formats.sweeps.common import fields, named_numbers, plain
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.output import json_text
from tracetruth.support.text import check_format, read_json

Scaling = Literal["weak", "weak_threaded", "strong"]
TARGET_FORMAT = 1

_REPETITION = re.compile(r"[._-]r(?:ep)?\d+$", re.I)
_PAIR = re.compile(r"([^\d.,]+)(\d+(?:[.,]\d+)?)[.,]?")
_EXAMPLE = "Name each run's folder like app.p64.r1 or app.p64.n1000.r1."


def _profiles(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*/*.cubex") if "." not in (file.name[0], file.parent.name[0]))


def recognises(path: Path) -> bool:
    is_one_run = any(path.glob("*.cubex")) or any(path.glob("*.otf2"))
    return not is_one_run and len({file.parent for file in _profiles(path)}) > 1


def _point_in(name: str) -> dict[str, float]:
    """The parameters in a folder's name. The part before the first dot is only a prefix."""
    stem = _REPETITION.sub("", name)
    for text in (stem.partition(".")[2], stem):
        if text and not _PAIR.sub("", text):
            return {key.strip("_-="): float(value.replace(",", ".")) for key, value in _PAIR.findall(text)}
    return {}


def _points(folder: Path, files: list[Path]) -> tuple[list[str], list[Point]]:
    named = [_point_in(file.parent.name) for file in files]
    for file, point in zip(files, named, strict=True):
        if not point:
            raise InputError(f"{file.parent} has no parameter in its name. {_EXAMPLE}")
        if point.keys() != named[0].keys():
            raise InputError(
                f"{file.parent} has the parameters {', '.join(point)}, and {files[0].parent.name} has "
                f"{', '.join(named[0])}. Every run needs the same ones."
            )
    varying = [name for name in named[0] if len({point[name] for point in named}) > 1]
    if not varying:
        raise InputError(f"No parameter varies between the runs in {folder}. {_EXAMPLE}")
    return varying, [tuple(point[name] for name in varying) for point in named]


def _over_locations(values: Floats, scaling: Scaling) -> Floats:
    counts = {"weak": values.shape[1], "weak_threaded": np.maximum(np.count_nonzero(values, axis=1), 1), "strong": 1}
    per_run: Floats = values.sum(axis=1) / np.asarray(counts[scaling])
    return per_run


def read(path: Path, scaling: Scaling = "weak") -> Measurements:
    """One value per run: the mean over its locations, over those that ran the call path, or (strong) their sum."""
    files = _profiles(path)
    if not files:
        raise InputError(f"{path} has no folders with a .cubex file in them. {_EXAMPLE}")
    parameters, points = _points(path, files)
    runs: list[dict[str, dict[str, float]]] = []
    for file in files:
        profile = read_cube(file)
        names = [CALLS.join(callpath) for callpath in profile.callpaths]
        per_metric = {metric: _over_locations(values, scaling).tolist() for metric, values in profile.values.items()}
        runs.append({metric: dict(zip(names, values, strict=True)) for metric, values in per_metric.items()})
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
