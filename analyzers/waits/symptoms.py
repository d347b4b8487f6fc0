"""The waiting that a fix would end. It is what a wait-state profile shows of the cause."""

from typing import Any

import numpy as np

from tracetruth.analyzers.stage import Change
from tracetruth.analyzers.study import Study
from tracetruth.data.columns import NONE, Ints
from tracetruth.data.definitions import Paradigm
from tracetruth.model.waits import WaitState
from tracetruth.support.wording import duration, numbered

_LEAST_SHARE_OF_SAVING = 0.2
"""With less waiting than this, the cause slows all ranks alike and has no symptom of its own."""
_LEAST_SHARE_OF_MOST = 0.25
"""Ranks that wait much less than the one that waits most are not named."""
_MOST_RANKS_NAMED = 30


def symptom_of(study: Study, fix: Change, saving_s: float) -> tuple[str, dict[str, Any]]:
    """A sentence and its evidence."""
    trace, recorded_ns, fixed_ns = study.trace, study.dependences.time_ns, study.retimed(fix)
    ends = np.flatnonzero((study.dependences.released_by != NONE) & ~study.dependences.is_first)
    ends = ends[trace.running[ends - 1] != NONE]
    calls = trace.running[ends - 1]
    ended_s = (recorded_ns[ends] - recorded_ns[ends - 1] - fixed_ns[ends] + fixed_ns[ends - 1]) / 1e9
    by_region = np.bincount(trace.visits.region[calls], ended_s, 1)
    region = int(np.argmax(by_region))
    if by_region[region] <= max(_LEAST_SHARE_OF_SAVING * saving_s, 0):
        return "", {}
    there = trace.visits.region[calls] == region
    by_rank = np.bincount(trace.rank_of[trace.visits.location[calls[there]]], ended_s[there])
    ranks = np.flatnonzero(by_rank >= _LEAST_SHARE_OF_MOST * by_rank.max()).tolist()
    state = _main_state(study, calls[there & (ended_s > 0)])
    name = trace.definitions.regions[region].name
    where = _where(ranks, trace.definitions.regions[region].paradigm, trace.ranks)
    label = "" if state is None else f" ({state.label})"
    sentence = f"It shows as {duration(by_region[region])} of waiting in {name}{label}, {where}."
    evidence = {"waits_in": name, "waiting_s": round(float(by_region[region]), 9), "waiting_ranks": len(ranks)}
    return sentence, evidence | ({} if state is None else {"shows_as": state.metric})


def _where(ranks: list[int], paradigm: Paradigm, all_ranks: int) -> str:
    who = numbered("rank", ranks) if len(ranks) <= _MOST_RANKS_NAMED else f"{len(ranks)} ranks"
    if paradigm is Paradigm.OPENMP:
        return "summed over the threads" + (f" of {who}" if all_ranks > 1 else "")
    return f"summed over {who}" if len(ranks) > 1 else f"on {who}"


def _main_state(study: Study, calls: Ints) -> WaitState | None:
    waits = study.waits.take(np.isin(study.waits.visit, calls))
    return WaitState(int(np.argmax(np.bincount(waits.state, waits.duration_ns)))) if len(waits) else None
