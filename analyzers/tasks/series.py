"""Phases that repeat, and the losses that hold steadily in them."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from tracetruth.analyzers.tasks.code import Code
from tracetruth.analyzers.tasks.ledger import ledger
from tracetruth.analyzers.tasks.paths import Paths
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.support.randomness import key_of

MOST_CODES_SHOWN = 5


@dataclass(frozen=True, eq=False)
class Series:
    """The phases of one rank that run the same regions in the same constructs: the executions of one loop or graph."""

    rank: int
    phases: Ints
    rows: pd.DataFrame
    """Their part of the ledger, with each code's `region`."""


@dataclass(frozen=True, eq=False)
class Loss:
    """What one series loses to one cause."""

    kind: str
    code: Code
    series: Series
    saving_ns: Floats
    """For each of the series' phases."""
    facts: dict[str, Any]
    """The finding's evidence."""
    threads: tuple[int, ...] | None = None
    blames: str | None = None


class Account:
    """The ledger of a trace, by series."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self.codes = paths.codes.all
        self.rows = ledger(paths)
        self.rows["region"] = pd.Categorical([code.region.name for code in self.codes])[self.rows["code"].to_numpy()]

    @cached_property
    def series_of_phase(self) -> Ints:
        paths = self.paths
        keys = np.array([key_of(code.region.name, code.construct) for code in self.codes], dtype=np.uint64)
        used = pd.DataFrame({"phase": self.rows["phase"], "key": keys[self.rows["code"].to_numpy()]}).drop_duplicates()
        signature = np.zeros(len(paths.phases), dtype=np.uint64)
        np.add.at(signature, used["phase"].to_numpy(), used["key"].to_numpy())
        alike = pd.DataFrame({"rank": paths.phases.rank, "threads": paths.phases.threads, "signature": signature})
        return np.asarray(alike.groupby(list(alike)).ngroup(), dtype=np.int64)

    def losing(self, saving_ns: Ints | Floats, share: float) -> Iterator[tuple[Series, Floats]]:
        """The series whose typical phase would be shorter by this share or more, each with its phases' savings.

        The median keeps out what happened once: that is a delay, and no fault of the task graph or the loop.
        """
        phases, threads = self.paths.phases, self.paths.threads
        shares = pd.Series(saving_ns / phases.wall_ns.clip(min=1))
        # In a team that forks teams of its own, those are looked at instead.
        forks = self.paths.trace.teams.instance[threads.enclosing[threads.enclosing != NONE]]
        shares[np.isin(phases.instance, forks) | (phases.threads == 1)] = 0.0
        typical = shares.groupby(self.series_of_phase).quantile(0.5, interpolation="lower")
        for number in typical.index[typical >= share]:
            members = self._phases_by_series[number]
            if number in self._rows_by_series:
                series = Series(int(phases.rank[members[0]]), members, self.rows.iloc[self._rows_by_series[number]])
                yield series, np.clip(saving_ns[members], 0, None).astype(np.float64)

    def chief(self, weights: "pd.Series[float]") -> Code | None:
        """Of weights by code: the heaviest code of the heaviest region."""
        weights = weights[weights > 0]
        if weights.empty:
            return None
        regions = np.array([self.codes[code].region.name for code in weights.index])
        heaviest = weights.groupby(regions).sum().idxmax()
        return self.codes[int(weights[regions == heaviest].idxmax())]

    def itemized(self, weights_ns: "pd.Series[float]") -> list[dict[str, Any]]:
        """The heaviest codes, as evidence."""
        heaviest = weights_ns[weights_ns > 0].nlargest(MOST_CODES_SHOWN)
        codes = (self.codes[number] for number in heaviest.index)
        return [
            {"callpath": "/".join(code.names), "parameter": code.parameter or None, "seconds": weight_ns / 1e9}
            for code, weight_ns in zip(codes, heaviest, strict=True)
        ]

    @cached_property
    def _phases_by_series(self) -> dict[Any, Any]:
        return pd.Series(self.series_of_phase).groupby(self.series_of_phase).indices

    @cached_property
    def _rows_by_series(self) -> dict[Any, Any]:
        return self.rows.groupby(self.series_of_phase[self.rows["phase"].to_numpy()]).indices


def imbalance_impact_ns(paths: Paths, rows: pd.DataFrame) -> "pd.Series[float]":
    """For rows of the ledger: their part of the time by which the longest chain outlasts the ideal time.

    It goes to the codes that have more time on the chain than the average thread spends in them.
    """
    phase = rows["phase"].to_numpy()
    by_code = rows.groupby(["phase", "code"])
    chain_ns = by_code["chain"].transform("sum")
    excess_ns = (chain_ns - by_code["execution"].transform("sum") / paths.phases.threads[phase]).clip(lower=0)
    excess_ns *= rows["chain"] / chain_ns.clip(lower=1)
    outlasts_ns = np.clip(paths.bounds.chain_ns - paths.bounds.ideal_ns, 0, None)[phase]
    impact_ns: pd.Series[float] = excess_ns * outlasts_ns / excess_ns.groupby(phase).transform("sum").clip(lower=1)
    return impact_ns
