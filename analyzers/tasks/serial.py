"""Code that the master thread runs between parallel regions, while its team idles."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tracetruth.analyzers.tasks.code import Code, Setting
from tracetruth.analyzers.tasks.paths import Paths
from tracetruth.data.columns import NONE, Flags, Floats, Ints

SMALL_SHARE = 0.01
"""Of a rank's time. Every program has some serial glue between its parallel regions."""
USUAL_AT_MOST = 2.0
"""In medians. What one visit takes beyond this is a delay, and not the price of being serial."""


@dataclass(frozen=True, eq=False)
class SerialCode:
    code: Code
    ranks: tuple[int, ...]
    team_size: int
    stretches: Ints
    length_ns: Floats
    saved_ns: Floats
    """By stretch, if the team shared the work."""


def serial_stretches(paths: Paths) -> pd.DataFrame:
    """The work of master threads outside any team.

    The columns are `event`, `rank`, `code`, `length` in nanoseconds, the `threads` of the rank's largest team, and
    `forks`, the number of parallel regions before it, with `between` set where there is one on either side.
    """
    trace, teams = paths.trace, paths.trace.teams
    outermost = (teams.fork_event != NONE) & (trace.events.location[teams.fork_event] == teams.location)
    outermost &= paths.threads.member[teams.fork_event] == NONE
    forks = np.sort(teams.fork_event[outermost])
    threads = np.zeros(len(trace.definitions.locations), dtype=np.int64)
    np.maximum.at(threads, teams.location[outermost], paths.threads.team_size[teams.instance[outermost]])

    event = np.flatnonzero((paths.threads.member[:-1] == NONE) & (trace.running[:-1] != NONE))
    location, code = trace.events.location[event], paths.codes.of_visit[trace.running[event]]
    length_ns = trace.events.time_ns[event + 1] - trace.events.time_ns[event]
    before = np.searchsorted(forks, event, side="right")
    first, end = np.searchsorted(forks, trace.events.starts[[location, location + 1]])
    is_work = np.array([each.setting != Setting.FOREIGN for each in paths.codes.all])[code]
    # The time between FORK and TEAM_BEGIN, or TEAM_END and JOIN, is the runtime's.
    is_work &= ~np.isin(event, forks) & ~np.isin(event, teams.end_event)
    columns = {"event": event, "rank": trace.rank_of[location], "code": code, "length": length_ns}
    columns |= {"threads": threads[location], "forks": before, "between": (first < before) & (before < end)}
    rows: pd.DataFrame = pd.DataFrame(columns)[is_work & (length_ns > 0) & (threads[location] > 1)]
    return rows


def find_serial_code(paths: Paths, in_loops: Flags, cost_ns: Ints) -> Iterator[SerialCode]:
    """Code that never runs in a loop, between two parallel regions, is start-up or shutdown.

    `in_loops` and `cost_ns` are by stretch.
    """
    rows = serial_stretches(paths)
    rows["between"] &= in_loops[rows["event"].to_numpy()]
    rows["length"] = cost_ns[rows["event"].to_numpy()].clip(min=1)
    codes = paths.codes.all
    rows["region"] = pd.Categorical([code.region.name for code in codes])[rows["code"].to_numpy()]
    for _, own in rows.groupby("region", observed=True):
        between = own[own["between"]].groupby(["rank", "forks"])["length"].sum()
        usual_ns = between.groupby("rank").median()
        gap_ns = own.groupby(["rank", "forks"])["length"].transform("sum")
        length_ns = own["length"] * (USUAL_AT_MOST * own["rank"].map(usual_ns).fillna(0) / gap_ns).clip(upper=1)
        saving_ns = length_ns * (1 - 1 / own["threads"])
        by_rank = saving_ns.groupby(own["rank"]).sum()
        ranks = by_rank.index[by_rank >= SMALL_SHARE * paths.trace.runtime_s * 1e9]
        if len(ranks):
            kept = own["rank"].isin(ranks)
            code = codes[np.bincount(own["code"][kept], saving_ns[kept]).argmax()]
            yield SerialCode(
                code,
                tuple(ranks.tolist()),
                team_size=int(own["threads"].max()),
                stretches=own["event"][kept].to_numpy(),
                length_ns=length_ns[kept].to_numpy(),
                saved_ns=saving_ns[kept].to_numpy(),
            )
