"""TAU's timers as a Profile."""

import warnings
from dataclasses import replace

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location
from tracetruth.data.profile import Profile, summed_profile
from tracetruth.formats.profiles.profile_parts import check_size, checked, warn_of_missing_ranks
from tracetruth.formats.profiles.tau.call_tree import Chain, call_tree
from tracetruth.formats.profiles.tau.timers import CALLS, MICROSECONDS, WALL_CLOCKS, Thread, Timers, is_time, regions_of
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.limits import NESTING

# Timers of these groups repeat a part of another timer's time, by argument value or by call site.
_REPEATS = {"TAU_PARAM", "TAU_CALLSITE"}


def profile_of(timers: Timers, source: str) -> Profile:
    threads = sorted(timers.calls)
    repeats = {name for name, groups in timers.groups.items() if groups & _REPEATS}
    check_size(len(timers.values) + 1, len(timers.groups), len(threads), source)
    with np.errstate(all="ignore"):
        tree = call_tree(_by_chain(timers, threads, repeats, source))
    if not tree or not threads:
        raise InputError(f"{source} holds no measurements.")
    NESTING.check(max(map(len, tree)), source)
    groups = {name.strip(): stated for name, stated in timers.groups.items()}
    regions = regions_of(dict.fromkeys(name for path in tree for name in path), groups)
    tables = np.stack(list(tree.values()), axis=1)
    values, units = _metrics(timers, tables)
    paths = [tuple(regions[name].name for name in path) for path in tree]
    profile = replace(
        summed_profile(paths, _locations(threads, timers), values),
        regions={region.name: region for region in regions.values()},
        units=units,
        metadata=timers.metadata,
    )
    if len(threads) > 1:
        warn_of_missing_ranks(profile, source, first=0)
    _report_left_out(len(timers.user_events), len(repeats), source)
    return checked(profile, source)


def _by_chain(timers: Timers, threads: list[Thread], left_out: set[str], source: str) -> dict[Chain, Floats]:
    names = [name for name in timers.groups if name not in left_out]
    sources = [*timers.values.values(), timers.calls]
    chains: dict[Chain, Floats] = {}
    for name in names:
        chain = tuple(part.strip() for part in name.split(CALLS))
        NESTING.check(len(chain), source)
        table = np.array([[by_thread[thread].get(name, 0.0) for thread in threads] for by_thread in sources])
        chains[chain] = chains.get(chain, 0.0) + table
    return chains


def _metrics(timers: Timers, tables: Floats) -> tuple[dict[str, Floats], dict[str, str]]:
    by_upper_case = {metric.upper(): metric for metric in timers.values}
    clock = next((by_upper_case[name] for name in WALL_CLOCKS if name in by_upper_case), None)
    values, units = {}, {}
    for metric, table in sorted(zip(timers.values, tables, strict=False), key=lambda pair: pair[0] != clock):
        name = "time" if metric == clock else metric
        unit = timers.units.get(metric, MICROSECONDS if is_time(metric) else "")
        values[name], units[name] = (table / 1e6, "s") if unit == MICROSECONDS else (table, unit)
    return values | {"visits": tables[-1]}, {name: unit for name, unit in units.items() if unit not in ("", "#")}


def _locations(threads: list[Thread], timers: Timers) -> list[Location]:
    """A node is a rank. TAU leaves it at -1 without MPI, and the threads of further contexts are numbered on."""
    locations: list[Location] = []
    for node, context, number in threads:
        rank, host = max(node, 0), timers.hosts.get((node, context, number))
        least = locations[-1].thread + 1 if locations and locations[-1].rank == rank else 0
        locations.append(Location(rank, max(number, least), (host,) if host else ()))
    return locations


def _report_left_out(user_events: int, repeats: int, source: str) -> None:
    counts = {"user events, which belong to no call path": user_events, "timers by argument or call site": repeats}
    if left_out := [f"{count:,} {what}" for what, count in counts.items() if count]:
        warnings.warn(f"{source}: left out {', and '.join(left_out)}.", TracetruthWarning, stacklevel=2)
