"""A profile's time, sorted into the work of each user region and waiting."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tracetruth.analyzers.profile_causes.uses import WORKING, Use, stated_uses, with_hidden_waits
from tracetruth.data.columns import NONE, Flags, Floats, Ints
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.finding import Finding
from tracetruth.data.profile import SUMMED_THREADS, Profile

# A region that runs once, in a program whose main regions run this often, is outside the main loop.
_VISITS_OF_A_LOOP = 4
# Unless it takes this share of the run: then it is a phase in its own right.
_SHARE_OF_A_PHASE = 0.3


@dataclass(frozen=True, eq=False)
class Breakdown:
    profile: Profile
    clock: str = "time"

    @cached_property
    def time(self) -> Floats:
        return np.maximum(self.profile.values[self.clock], 0.0)

    @cached_property
    def teams(self) -> list[Ints]:
        """Each rank's columns: its first thread, and those that work in a region with it. Helper threads do not."""
        columns: dict[int, list[int]] = {}
        for column, location in enumerate(self.profile.locations):
            columns.setdefault(location.rank, []).append(column)
        works = self.time[[use in WORKING for use in self._stated_uses]] > 0
        in_openmp = self.time[[self._region(row).paradigm is Paradigm.OPENMP for row in range(len(self.time))]] > 0
        teams = []
        for own in map(np.array, columns.values()):
            is_member = works[works[:, own[0]]][:, own].any(axis=0) | in_openmp[:, own].any(axis=0)
            teams.append(own[is_member | (own == own[0])])
        return teams

    @cached_property
    def ranks(self) -> Ints:
        return np.array([self.profile.locations[team[0]].rank for team in self.teams])

    @cached_property
    def _stated_uses(self) -> list[Use]:
        return stated_uses(self.profile)

    @cached_property
    def _uses(self) -> list[Use]:
        return with_hidden_waits(self.profile, self.clock, self._stated_uses, max(self.teams, key=len))

    def rows(self, *uses: Use) -> Flags:
        return np.array([use in uses for use in self._uses])

    @cached_property
    def is_work(self) -> Flags:
        return self.rows(*WORKING)

    @cached_property
    def is_serial(self) -> Flags:
        """Whether a call path's work is done by one thread of a team at a time, outside tasks and locks."""
        teams = [team for team in self.teams if len(team) > 1]
        if not teams:
            return np.zeros(len(self.time), dtype=bool)
        busy = np.max([(self.time[:, team] > 0).sum(axis=1) for team in teams], axis=0)
        serial: Flags = self.rows(Use.ONE_THREAD) | (self.rows(Use.WORK) & (busy == 1))
        return serial

    @cached_property
    def runtime(self) -> float:
        """The longest thread's time, without MPI's start and end."""
        return float(self.time[~self.rows(Use.START_OR_END)].sum(axis=0).max())

    @cached_property
    def owners(self) -> list[int]:
        """The row of each call path's innermost user region. A construct outside all of them stands for itself."""
        owners: list[int] = []
        for row, parent in enumerate(self.profile.parents):
            is_own = self._region(row).paradigm is Paradigm.USER or parent == NONE
            is_top = is_own or self._region(owners[parent]).role is Role.PROGRAM
            owners.append(row if is_top else owners[parent])
        return owners

    def regions(self, among: Flags) -> dict[str, Ints]:
        """The rows of each user region, among those that belong to the program's main part."""
        rows: dict[str, list[int]] = {}
        for row in np.flatnonzero(among & ~self._is_set_up).tolist():
            rows.setdefault(self.profile.callpaths[self.owners[row]][-1], []).append(row)
        return {name: np.array(own) for name, own in rows.items()}

    def visits(self, rows: Ints) -> float:
        """The most calls on one thread; infinite if the profile does not say."""
        return float(self.profile.values["visits"][rows].max()) if "visits" in self.profile.values else np.inf

    @cached_property
    def _is_set_up(self) -> Flags:
        """Call paths that ran once, beside a main loop. Start-up and shutdown are never findings."""
        if "visits" not in self.profile.values:
            return np.zeros(len(self.time), dtype=bool)
        visits = self.profile.values["visits"].max(axis=1)
        # The callees count too: a region that is entered once may hold the loop.
        most = visits.copy()
        for row, parent in reversed(list(enumerate(self.profile.parents))):
            if parent != NONE:
                most[parent] = max(most[parent], most[row])
        is_flat = not any(parent != NONE for parent in self.profile.parents)
        longest = self.time.max(axis=1)
        has_loop = self.time[visits >= _VISITS_OF_A_LOOP].sum(axis=0).max() >= _SHARE_OF_A_PHASE * self.runtime
        set_up: Flags = (most == 1) & (longest < _SHARE_OF_A_PHASE * self.runtime) & (has_loop and not is_flat)
        return set_up

    def _region(self, row: int) -> Region:
        return self.profile.region(self.profile.callpaths[row][-1])

    def finding(self, kind: str, rows: Ints, impact: float, **fields: Any) -> Finding:
        """A finding in the user region of `rows`, at the call path that has most of their time."""
        owner = self.owners[rows[self.time[rows].sum(axis=1).argmax()]]
        region = self._region(owner)
        evidence = {"share_of_runtime": round(impact / self.runtime, 4), **fields.pop("evidence", {})}
        return Finding(
            kind=kind,
            region=region.name,
            callpath="/".join(self.profile.callpaths[owner]),
            file=region.file or None,
            line=region.line or None,
            impact_s=round(impact, 9) if self.clock == "time" else None,
            evidence=evidence,
            **fields,
        )

    def place(self, columns: Ints) -> dict[str, tuple[int, ...] | None]:
        """The `ranks` and `threads` of a finding about these columns."""
        locations = [self.profile.locations[column] for column in columns]
        threads = tuple(sorted({location.thread for location in locations}))
        are_named = len(threads) < max(map(len, self.teams)) and SUMMED_THREADS not in self.profile.metadata
        return {"ranks": tuple(sorted({at.rank for at in locations})), "threads": threads if are_named else None}
