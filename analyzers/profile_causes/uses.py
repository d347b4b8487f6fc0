"""What each call path's time is spent on: work of some sort, or waiting of some sort."""

from enum import Enum, auto

import numpy as np

from tracetruth.analyzers.operations.summaries import standardised
from tracetruth.data.columns import NONE, Floats, Ints
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.profile import Profile
from tracetruth.data.region_kinds import works_for_caller

_START_AND_END = ("mpi_init", "mpi_init_thread", "mpi_finalize")
_LOCK_CALLS = ("omp_set_lock", "omp_set_nest_lock", "pthread_mutex_lock")
_POLLS = ("mpi_test", "mpi_iprobe", "mpi_improbe")
_TAU_THREAD_ROOT = ".TAU application"
# Time that follows another series this closely across threads has the same origin.
_LOCKSTEP = 0.9
# Any two threads are in lockstep.
_FEWEST_TO_CORRELATE = 3


class Use(Enum):
    WORK = auto()
    ONE_THREAD = auto()
    """Work in a `single` or `master` block."""
    LOCKED = auto()
    TASK = auto()
    LOCK_WAIT = auto()
    TEAM_WAIT = auto()
    OTHER_WAIT = auto()
    IDLE = auto()
    START_OR_END = auto()


WORKING = (Use.WORK, Use.ONE_THREAD, Use.LOCKED, Use.TASK)

_USE_OF_ROLE = {
    **dict.fromkeys((Role.PARALLEL, Role.LOOP, Role.SECTIONS, Role.SECTION), Use.WORK),
    **dict.fromkeys((Role.SINGLE_SBLOCK, Role.MASTER), Use.ONE_THREAD),
    **dict.fromkeys((Role.TASK, Role.TASK_UNTIED, Role.TASK_CREATE), Use.TASK),
    Role.CRITICAL_SBLOCK: Use.LOCKED,
    Role.CRITICAL: Use.LOCK_WAIT,
}


def stated_uses(profile: Profile) -> list[Use]:
    """From the regions' paradigms and roles alone."""
    uses: list[Use] = []
    for path, parent in zip(profile.callpaths, profile.parents, strict=True):
        uses.append(_use(profile.region(path[-1]), Use.WORK if parent == NONE else uses[parent]))
    has_workers = any(location.thread for location in profile.locations)
    return [
        Use.IDLE if has_workers and _is_tau_idle(path) else use
        for path, use in zip(profile.callpaths, uses, strict=True)
    ]


def _use(region: Region, of_caller: Use) -> Use:
    if region.name.lower() in _START_AND_END or of_caller is Use.START_OR_END:
        return Use.START_OR_END
    if region.name in _LOCK_CALLS:
        return Use.LOCK_WAIT
    if region.paradigm is Paradigm.OPENMP:
        return _USE_OF_ROLE.get(region.role, Use.TEAM_WAIT)
    if region.paradigm is Paradigm.USER or region.role is Role.ARTIFICIAL or works_for_caller(region):
        # What a sample finds inside a barrier or an MPI call is that call's time.
        return of_caller
    return Use.OTHER_WAIT


def _is_tau_idle(path: tuple[str, ...]) -> bool:
    """TAU gives a worker thread's idle time to the thread's top timer."""
    return path[0] == _TAU_THREAD_ROOT and all(name.endswith("(sampled)") for name in path[1:])


def with_hidden_waits(profile: Profile, clock: str, uses: list[Use], team: Ints) -> list[Use]:
    """The uses, corrected where user code waits: in a loop that holds its own barrier, or by polling MPI."""
    time, uses = profile.values[clock], list(uses)
    for row in _holding_barriers(time[:, team], profile.inclusive(clock)[:, team]):
        uses[row] = Use.TEAM_WAIT if uses[row] is Use.WORK else uses[row]
    for row in _polling(profile, time):
        uses[row] = Use.OTHER_WAIT if uses[row] is Use.WORK else uses[row]
    return uses


def _holding_barriers(exclusive: Floats, inclusive: Floats) -> list[int]:
    """Callers whose own time mirrors their callees' across a team, and all but vanishes on the busiest thread."""
    callees = inclusive - exclusive
    mirrors = (standardised(exclusive) * standardised(callees)).mean(axis=1) < -_LOCKSTEP
    vanishes = 2 * exclusive.min(axis=1) < exclusive.mean(axis=1)
    return list(np.flatnonzero(mirrors & vanishes & (callees > 0).all(axis=1)))


def _polling(profile: Profile, time: Floats) -> list[int]:
    """Code whose time goes with the number of polls. Real work goes against it: a busy rank polls least."""
    masters = [column for column, location in enumerate(profile.locations) if location.thread == 0]
    polls = [row for row, path in enumerate(profile.callpaths) if path[-1].lower().startswith(_POLLS)]
    if "visits" not in profile.values or len(masters) < _FEWEST_TO_CORRELATE:
        return []
    counts = profile.values["visits"][polls][:, masters].sum(axis=0, keepdims=True)
    return list(np.flatnonzero((standardised(time[:, masters]) * standardised(counts)).mean(axis=1) > _LOCKSTEP))
