"""Parts of a profile."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import replace

import numpy as np

from tracetruth.analyzers.operations.summaries import statistics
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
