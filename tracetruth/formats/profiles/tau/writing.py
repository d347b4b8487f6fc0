"""A Profile as a folder of TAU text profiles."""

import re
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np

from tracetruth.data.columns import NONE, Floats
from tracetruth.data.profile import Profile
from tracetruth.formats.profiles.profile_parts import xml_safe
from tracetruth.formats.profiles.tau.timers import CALLS, GROUPS, MICROSECONDS, UNIT_KEY, is_time, timer_name
from tracetruth.support.errors import InputError


def write_tau(profile: Profile, folder: Path) -> None:
    """A flat timer for each region, and a call path timer for each call path below a root."""
    metrics = [metric for metric in profile.values if metric != "visits"]
    if not metrics:
        raise InputError("A TAU profile needs a metric other than visits.")
    if not profile.callpaths:
        raise InputError("A TAU profile needs at least one region, and this has none.")
    table = _TimerTable(profile)
    for metric in metrics:
        name = "TIME" if metric == "time" else " ".join(metric.split())
        target = folder if len(metrics) == 1 else _metric_folder(folder, name)
        unit = MICROSECONDS if metric == "time" or profile.units.get(metric) == "s" else profile.units.get(metric, "")
        about = {"Metric Name": name}
        if unit != (MICROSECONDS if is_time(name) else ""):
            about[UNIT_KEY] = unit or "#"
        exclusive, inclusive = table.columns(metric, 1e6 if unit == MICROSECONDS else 1.0)
        for column, location in enumerate(profile.locations):
            host = {"Hostname": location.place[-1]} if location.place else {}
            lines = list(table.lines(column, exclusive, inclusive))
            header = [f"{len(lines)} templated_functions_MULTI_{name}", _legend({**about, **profile.metadata, **host})]
            text = "\n".join([*header, *lines, "0 aggregates", ""])
            (target / f"profile.{location.rank}.0.{location.thread}").write_text(text, encoding="utf-8", newline="")


def _metric_folder(folder: Path, metric: str) -> Path:
    target = folder / f"MULTI__{re.sub(r'[^A-Za-z0-9_.-]', '_', metric)}"
    while target.exists():
        target = target.with_name(target.name + "_")
    target.mkdir()
    return target


def _legend(metadata: dict[str, str]) -> str:
    attributes = (f"<name>{escape(key)}</name><value>{escape(value)}</value>" for key, value in metadata.items())
    xml = xml_safe("".join(f"<attribute>{attribute}</attribute>" for attribute in attributes))
    one_line = xml.replace("\n", "&#10;").replace("\r", "&#13;")
    return f"# Name Calls Subrs Excl Incl ProfileCalls # <metadata>{one_line}</metadata>"


class _TimerTable:
    """The rows of a TAU profile: first the flat timers, then the call paths."""

    def __init__(self, profile: Profile) -> None:
        self._profile = profile
        rows = {name: row for row, name in enumerate(profile.region_names)}
        self._flat_row = np.array([rows[path[-1]] for path in profile.callpaths])
        self._outermost = np.array([path[-1] not in path[:-1] for path in profile.callpaths])
        parents = np.array(profile.parents)
        self._called = parents != NONE
        names = {name: timer_name(profile.region(name)) for name in rows}
        paths = [(name,) for name in rows] + [path for path in profile.callpaths if len(path) > 1]
        self._names = [CALLS.join(names[name] for name in path) for path in paths]
        self._groups = [GROUPS[profile.region(path[-1]).paradigm] for path in paths]
        self._groups[len(rows) :] = [f"TAU_CALLPATH|{group}" for group in self._groups[len(rows) :]]
        # ParaProf skips a timer without calls, so one that has a value of its own, as from samples, gets one.
        has_value = np.any([values != 0 for values in profile.values.values()], axis=0)
        calls = np.maximum(np.rint(profile.values.get("visits", 0.0)), has_value)
        callees = np.zeros_like(calls)
        np.add.at(callees, parents[self._called], calls[self._called])
        self._calls, self._callees = self._rows(calls), self._rows(callees)

    def _rows(self, values: Floats, counted: Floats | None = None) -> Floats:
        flat = np.zeros((len(self._profile.region_names), values.shape[1]))
        np.add.at(flat, self._flat_row, values if counted is None else counted)
        return np.concatenate([flat, values[self._called]])

    def columns(self, metric: str, scale: float) -> tuple[Floats, Floats]:
        """Exclusive and inclusive. A recursive call is already in its outermost call's inclusive value."""
        inclusive = self._profile.inclusive(metric) * scale
        outermost = inclusive * self._outermost[:, np.newaxis]
        return self._rows(self._profile.values[metric] * scale), self._rows(inclusive, outermost)

    def lines(self, column: int, exclusive: Floats, inclusive: Floats) -> Iterator[str]:
        for row in np.flatnonzero(self._calls[:, column]):
            counts = f"{self._calls[row, column]:.0f} {self._callees[row, column]:.0f}"
            values = f"{exclusive[row, column]:.16G} {inclusive[row, column]:.16G}"
            yield f'"{self._names[row]}" {counts} {values} 0 GROUP="{self._groups[row]}" '
