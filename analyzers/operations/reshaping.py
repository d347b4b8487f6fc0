"""New profiles from old ones: parts, derived metrics, merges and differences."""

import ast
from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

import numpy as np

from tracetruth.analyzers.operations.formula import (
    applied,
    first_metric,
    not_allowed,
    number_of,
    operation_of,
    parse_formula,
)
from tracetruth.analyzers.operations.summaries import statistics
from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location
from tracetruth.data.profile import Profile
from tracetruth.data.profile_edits import with_callpaths
from tracetruth.data.trial import matches
from tracetruth.support.errors import InputError, known_name, unknown_name
from tracetruth.support.wording import ranges

_KEYS: dict[str, Callable[[Location], Hashable]] = {
    "rank": lambda location: location.rank,
    "thread": lambda location: location.thread,
    "node": lambda location: location.place[-1] if location.place else "",
}


def flatten(profile: Profile) -> Profile:
    """One call path for each region, without callers."""
    return with_callpaths(profile, [path[-1:] for path in profile.callpaths])


def extract(
    profile: Profile,
    *,
    metrics: str | Iterable[str] | None = None,
    regions: str | Iterable[str] | None = None,
    below: str | None = None,
    ranks: Iterable[int] | None = None,
    threads: Iterable[int] | None = None,
) -> Profile:
    """The part of a profile that is asked for. Region names may hold `*` and `?`.

    `below` keeps a region and all that it calls, with the region as the root. `regions` gives a flat profile.
    """
    if metrics is not None:
        names = map(profile.metric_name, [metrics] if isinstance(metrics, str) else metrics)
        profile = replace(profile, values={name: profile.values[name] for name in names})
    if below is not None:
        roots = _named(profile, [below])
        starts = [next((at for at, name in enumerate(path) if name in roots), len(path)) for path in profile.callpaths]
        profile = _rows(profile, [path[start:] for path, start in zip(profile.callpaths, starts, strict=True)])
    if regions is not None:
        profile = _flat_rows(profile, _named(profile, [regions] if isinstance(regions, str) else regions))
    for by, numbers in (("rank", ranks), ("thread", threads)):
        if numbers is not None:
            profile = _numbered(profile, by, set(numbers))
    return profile


def top(profile: Profile, count: int, *, metric: str = "time") -> Profile:
    """A flat profile of the regions with the largest mean exclusive values."""
    if count < 1:
        raise InputError(f"The number of regions to keep is at least 1, not {count}.")
    return _flat_rows(profile, set(statistics(profile, metric=metric).index[:count]))


def split(profile: Profile, by: str | Iterable[Hashable]) -> dict[Hashable, Profile]:
    """A profile for each `rank`, `thread`, `node` or `metric`, or for each label in a list with one per thread."""
    if isinstance(by, str):
        by = known_name("way to split by", by, [*_KEYS, "metric"])
        if by == "metric":
            return {metric: extract(profile, metrics=metric) for metric in profile.values}
        by = map(_KEYS[by], profile.locations)
    labels = list(by)
    if len(labels) != len(profile.locations):
        raise InputError(f"There are {len(labels)} labels for the profile's {len(profile.locations)} threads.")
    columns: dict[Hashable, list[int]] = {}
    for column, label in enumerate(labels):
        columns.setdefault(label, []).append(column)
    return {label: _columns(profile, own) for label, own in columns.items()}


def _named(profile: Profile, patterns: Iterable[str]) -> set[str]:
    names = set()
    for pattern in patterns:
        found = {pattern} & set(profile.region_names) or {n for n in profile.region_names if matches(n, pattern)}
        if not found:
            raise unknown_name("region", pattern, profile.region_names)
        names |= found
    return names


def _flat_rows(profile: Profile, names: set[str]) -> Profile:
    return _rows(profile, [path[-1:] if path[-1] in names else () for path in profile.callpaths])


def _rows(profile: Profile, callpaths: list[tuple[str, ...]]) -> Profile:
    """As `with_callpaths`, but a row whose new path is empty is dropped."""
    kept = np.array(list(map(bool, callpaths)))
    values = {metric: table[kept] for metric, table in profile.values.items()}
    return with_callpaths(replace(profile, values=values), [path for path in callpaths if path])


def _numbered(profile: Profile, by: str, numbers: set[int]) -> Profile:
    present = [getattr(location, by) for location in profile.locations]
    if not numbers or not numbers <= set(present):
        raise InputError(
            f"The profile has the {by}s {ranges(present)}, not {ranges(numbers - set(present)) or 'none'}."
        )
    return _columns(profile, [column for column, number in enumerate(present) if number in numbers])


def _columns(profile: Profile, columns: list[int]) -> Profile:
    values = {metric: table[:, columns] for metric, table in profile.values.items()}
    locations = tuple(profile.locations[column] for column in columns)
    return replace(profile, locations=locations, values=values, longest_visit_s=None)


def derive(profile: Profile, name: str, formula: str, *, unit: str = "") -> Profile:
    """The profile with a metric such as `PAPI_TOT_INS / PAPI_TOT_CYC`; 0 where the formula has no value.

    It is worked out for each call path. Ratios cannot be summed, so `flatten` first to get them by region.

    >>> profile = derive(tracetruth.simulate("alignment-static").data, "time_ms", "1000 * time", unit="ms")
    >>> round(profile.values["time_ms"].sum() / profile.values["time"].sum())
    1000
    """
    values = np.broadcast_to(_value(parse_formula(formula), profile), (len(profile.callpaths), len(profile.locations)))
    return _with_metric(profile, name, values, unit)


def scale(profile: Profile, metric: str, factor: float, *, name: str | None = None, unit: str = "") -> Profile:
    """The profile with a metric multiplied by `factor`, in its place or under a new name."""
    return _with_metric(profile, name or profile.metric_name(metric), profile.metric(metric) * factor, unit)


def log_transform(profile: Profile, *, metric: str = "time", base: float = 10.0, name: str | None = None) -> Profile:
    """The profile with a metric's logarithm, by default as `log_METRIC`; 0 where the metric is not above zero."""
    if base <= 0 or base == 1:
        raise InputError(f"The base of a logarithm is above 0 and is not 1, unlike {base}.")
    values = applied(np.log, [profile.metric(metric)]) / np.log(base)
    return _with_metric(profile, name or f"log_{profile.metric_name(metric)}", values, "")


def _with_metric(profile: Profile, name: str, values: Floats, unit: str) -> Profile:
    units = {metric: known for metric, known in {**profile.units, name: unit}.items() if known}
    longest = None if name == "time" else profile.longest_visit_s
    return replace(
        profile, values={**profile.values, name: np.nan_to_num(values)}, units=units, longest_visit_s=longest
    )


def _value(node: ast.expr, profile: Profile) -> Floats:
    if (number := number_of(node)) is not None:
        return np.array(number)
    if operation := operation_of(node):
        return applied(operation[0], [_value(operand, profile) for operand in operation[1]])
    if not isinstance(node, ast.Name):
        raise not_allowed(node)
    if (metric := first_metric([node.id], profile.values)) is None:
        raise unknown_name("metric", node.id, profile.values)
    return profile.values[metric]


_WAYS: dict[str, Callable[..., Floats]] = {
    "mean": np.nanmean,
    "median": np.nanmedian,
    "sum": np.nansum,
    "min": np.nanmin,
    "max": np.nanmax,
}


def merge(trials: Iterable[Profile], *, how: str = "mean") -> Profile:
    """All the trials' metrics, call paths and threads: repetitions, runs with different counters, or parts of one.

    Where several trials have a metric on a thread, `how` combines them: mean, median, sum, min or max.
    """
    trials, combine = list(trials), _WAYS[known_name("way to merge", how, _WAYS)]
    if not trials:
        raise InputError("There are no trials to merge.")
    frame = _frame(trials)
    values = {}
    for metric in dict.fromkeys(metric for trial in trials for metric in trial.values):
        stack = np.stack([_placed(trial, metric, frame) for trial in trials if metric in trial.values])
        stack[:, np.isnan(stack).all(axis=0)] = 0.0
        values[metric] = combine(stack, axis=0)
    return replace(frame, values=values)


def difference(profile: Profile, baseline: Profile) -> Profile:
    """`profile` less `baseline`, in the metrics that both have.

    Runs on different threads are compared by their means across threads, and the result has one thread.
    """
    metrics = [metric for metric in profile.values if metric in baseline.values]
    if not metrics:
        raise InputError("The two profiles have no metric in common.")
    if _column_of_thread(profile).keys() != _column_of_thread(baseline).keys():
        profile, baseline = _mean_thread(profile), _mean_thread(baseline)
    frame = _frame([profile, baseline])
    return replace(frame, values={m: _placed(profile, m, frame) - _placed(baseline, m, frame) for m in metrics})


def _column_of_thread(profile: Profile) -> dict[tuple[int, int], int]:
    return {(location.rank, location.thread): column for column, location in enumerate(profile.locations)}


def _mean_thread(profile: Profile) -> Profile:
    values = {metric: table.mean(axis=1, keepdims=True) for metric, table in profile.values.items()}
    return replace(profile, locations=(Location(0),), values=values, longest_visit_s=None)


def _frame(trials: list[Profile]) -> Profile:
    """A profile without values that has room for all of theirs, and the metadata that they agree on."""
    locations = {(at.rank, at.thread): at for trial in trials for at in trial.locations}
    return Profile(
        tuple(dict.fromkeys(path for trial in trials for path in trial.callpaths)),
        tuple(locations[key] for key in sorted(locations)),
        {},
        {name: region for trial in trials for name, region in trial.regions.items()},
        {metric: unit for trial in trials for metric, unit in trial.units.items()},
        {key: text for key, text in trials[0].metadata.items() if all(t.metadata.get(key) == text for t in trials)},
    )


def _placed(trial: Profile, metric: str, frame: Profile) -> Floats:
    """A call path that the trial lacks took no time. A thread that it lacks was not measured, and is NaN."""
    row_of, column_of = {path: row for row, path in enumerate(frame.callpaths)}, _column_of_thread(frame)
    columns = [column_of[key] for key in _column_of_thread(trial)]
    table = np.full((len(row_of), len(column_of)), np.nan)
    table[:, columns] = 0.0
    table[np.ix_([row_of[path] for path in trial.callpaths], columns)] = trial.values[metric]
    return table
