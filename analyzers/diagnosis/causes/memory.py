"""Memory contention: the same instructions that take longer, on some ranks or for some iterations.

More work takes more instructions, so the time per instruction tells the two apart. It is held against the region's
own better ranks and iterations; a region that is slowed everywhere and always has nothing to be held against.
"""

from collections.abc import Iterator

import numpy as np

from tracetruth.analyzers.diagnosis.claims import Claim, Unexplained
from tracetruth.analyzers.diagnosis.table import Suspect, Table
from tracetruth.analyzers.profile_causes.breakdown import Breakdown
from tracetruth.analyzers.profile_causes.remote import numa_counters, remote_costs
from tracetruth.analyzers.signals.noise import spread
from tracetruth.data.columns import Flags, Floats
from tracetruth.data.finding import Finding
from tracetruth.data.region_names import short_name
from tracetruth.data.trace import Trace
from tracetruth.model.pricing import Change
from tracetruth.model.time_profile import time_profile
from tracetruth.support.runs import best_runs
from tracetruth.support.wording import numbered

_INSTRUCTION_COUNTERS = frozenset({"papi_tot_ins", "instructions", "perf::instructions", "inst_retired"})
_USUAL_QUANTILE = 0.1
_SLOW = 1.15
"""Of the usual time per instruction. Cores and clock rates differ by less; loud noise raises it."""
_LEAST_INSTRUCTIONS = 0.7
"""Of the usual count. A much smaller piece of work is slower per instruction for its fixed costs."""
_SLOWEST_PACE_S = 200e-9
"""For one instruction, even if each misses every cache. Slower code is asleep, or blocked in I/O or on a device."""
_FEWEST_ITERATIONS = 4
"""A shorter spell is a stall."""


def remote_memory(left: Unexplained) -> Iterator[Claim]:
    """Code that stalls on another NUMA domain's memory, in a trace with counters of local and remote loads."""
    trace, work = left.run.trace, left.run.work
    if not numa_counters([counter.name for counter in trace.definitions.counters]):
        return
    for cost in remote_costs(Breakdown(time_profile(trace))):
        if cost.finding.region in work.names:
            own = np.flatnonzero(work.of_stretch == work.names.index(cost.finding.region))
            yield Claim(cost.finding, Change(own, left.cost_ns[own] * cost.lost_share[trace.events.location[own]]))


def memory_contention(left: Unexplained) -> Iterator[Claim]:
    counter = instruction_counter(left.run.trace)
    if counter is None:
        return
    gained = gains_by_stretch(left.run.trace, counter)
    for part in left.loops:
        table = left.tables[part]
        counts = {
            code: part.summed(own := part.stretches(code), gained[own]) for code in set(table.codes) - part.pooled
        }
        for group in _by_cause([found for code, each in counts.items() if (found := _suspect(table, code, each))]):
            fix = Change.joined([part.change_for(suspect, table, left.cost_ns) for suspect in group])
            yield Claim(left.placed(part, group[0].finding, np.flatnonzero(group[0].excess_s.any(axis=1))), fix)


def instruction_counter(trace: Trace) -> int | None:
    counters = enumerate(trace.definitions.counters)
    return next(
        (ref for ref, each in counters if each.accumulated and each.name.lower() in _INSTRUCTION_COUNTERS), None
    )


def gains_by_stretch(trace: Trace, counter: int) -> Floats:
    readings = trace.counters.take(trace.counters.counter == counter)
    same_location = readings.location[1:] == readings.location[:-1]
    # The gain belongs to the region that ran up to the reading, which is that of the stretch just before it.
    stretch = readings.event[1:][same_location] - 1
    gained: Floats = np.bincount(stretch, np.diff(readings.value)[same_location], len(trace.events)).astype(np.float64)
    return gained


def _suspect(table: Table, code: int, instructions: Floats) -> Suspect | None:
    work_s, region = table.work_s[code], table.names[code]
    ran = (work_s > 0) & (work_s < _SLOWEST_PACE_S * instructions)
    if not ran.any():
        return None
    pace = np.divide(work_s, instructions, out=np.zeros_like(work_s), where=ran)
    moves = np.diff(np.log(np.where(ran, pace, 1)))[ran[:, 1:] & ran[:, :-1]]
    noise = float(spread(moves)) if len(moves) else 0.0
    is_usual = ran & (pace <= max(_SLOW, np.exp(3 * noise)) * np.quantile(pace[ran], _USUAL_QUANTILE))
    usual_pace = float(np.median(pace[is_usual]))
    is_slow = pace > max(_SLOW, np.exp(2 * noise)) * usual_pace
    is_slow &= instructions >= _LEAST_INSTRUCTIONS * np.median(instructions[is_usual])
    in_spell = _longest_spells(is_slow, ran)
    if not in_spell.any():
        return None
    locations, iterations = (np.flatnonzero(in_spell.any(axis=axis)) for axis in (1, 0))
    ranks = sorted({table.locations[row].rank for row in locations.tolist()})
    slowdown = float(np.median(pace[in_spell]) / usual_pace)
    is_steady = len(iterations) == len(table.numbers)
    when = "" if is_steady else f" in {numbered('iteration', range(iterations[0], iterations[-1] + 1))}"
    finding = Finding(
        kind="contention",
        resource="memory",
        region=region,
        ranks=tuple(ranks),
        iterations=(int(iterations[0]), int(iterations[-1])),
        confidence=round(min(0.95, 1 - 1 / np.sqrt(in_spell.sum())), 2),
        explanation=(
            f"On {numbered('rank', ranks)}{when}, {short_name(region)} takes {slowdown:.2g} times as long per "
            "instruction as elsewhere: it is not more work, but most likely a wait for memory."
        ),
        advice=(
            "Spread these ranks over more sockets, or cut the memory traffic of this region."
            if is_steady
            else "Look for another job on these ranks' sockets."
        ),
        evidence={"slowdown_per_instruction": round(slowdown, 3)},
    )
    return Suspect(finding, code, np.arange(len(work_s)), np.where(in_spell, work_s - instructions * usual_pace, 0.0))


def _longest_spells(is_slow: Flags, ran: Flags) -> Flags:
    """For each location, the span in which slow iterations most outnumber the others, if they do so by enough."""
    first, last, lead = (column[:, None] for column in best_runs(np.where(is_slow, 1, -ran.astype(int))))
    iteration = np.arange(ran.shape[1])
    spells: Flags = (lead >= _FEWEST_ITERATIONS) & (first <= iteration) & (iteration <= last) & ran
    return spells


def _by_cause(suspects: list[Suspect]) -> list[list[Suspect]]:
    """A busy bus slows every region of its ranks. The one that loses most speaks for the others."""
    groups: list[list[Suspect]] = []
    for suspect in sorted(suspects, key=lambda suspect: -suspect.excess_s.sum()):
        if group := next((group for group in groups if (group[0].excess_s * suspect.excess_s).any()), None):
            group.append(suspect)
        else:
            groups.append([suspect])
    return groups
