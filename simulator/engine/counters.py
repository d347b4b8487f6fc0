"""Hardware counters under their PAPI names, consistent with the simulated time.

Instructions and cache traffic follow from the work alone. Cycles follow from the time, and whatever time the
instructions do not explain is a stall.
"""

from itertools import pairwise

import numpy as np

from tracetruth.data.columns import Floats, Ints
from tracetruth.data.definitions import Counter
from tracetruth.data.events import DETAILS_PER_EVENT, Events, Kind
from tracetruth.simulator.engine.work import Work
from tracetruth.simulator.machine.description import Machine

CYCLES = Counter("PAPI_TOT_CYC")
COUNTERS = (
    Counter("PAPI_TOT_INS"),
    CYCLES,
    Counter("PAPI_FP_OPS"),
    *(Counter(f"PAPI_{level}{event}") for level in ("L1_DC", "L2_TC", "L3_TC") for event in "AM"),
    Counter("PAPI_RES_STL"),
    Counter("PAPI_MEM_SCY"),
    Counter("PAPI_FP_STAL"),
    # PAPI has no preset for these two, so they have its names for Intel's native events.
    Counter("MEM_LOAD_L3_MISS_RETIRED:LOCAL_DRAM"),
    Counter("MEM_LOAD_L3_MISS_RETIRED:REMOTE_DRAM"),
)

LINE_BYTES = 64
_WIDEST_LOAD_BYTES = 32
# Round figures for compiled numerical code whose data fits in the caches.
_ACCESSES_PER_INSTRUCTION = 0.35
_L1_MISS_RATE = 0.02
_L2_MISS_RATE = 0.1
_CORE_STALL_SHARE = 0.2


def cycles_per_s(machine: Machine) -> float:
    return machine.clock_hz * machine.speed


def counts(work: Work, elapsed_s: float, machine: Machine) -> tuple[float, ...]:
    """What a piece of work that took `elapsed_s` adds to each of `COUNTERS`."""
    given = work.instructions + work.seconds * machine.clock_hz * machine.instructions_per_cycle
    streaming_loads, lines = work.nbytes / _WIDEST_LOAD_BYTES, work.nbytes / LINE_BYTES
    instructions = max(given, work.flops, streaming_loads)
    cached_loads = max(instructions * _ACCESSES_PER_INSTRUCTION - streaming_loads, 0.0)
    l1_misses = lines + cached_loads * _L1_MISS_RATE
    l2_misses = lines + cached_loads * _L1_MISS_RATE * _L2_MISS_RATE
    caches = (streaming_loads + cached_loads, l1_misses, l1_misses, l2_misses, l2_misses, lines)

    cycles = elapsed_s * cycles_per_s(machine)
    running = max(cycles - work.stall_s * cycles_per_s(machine), 0.0)
    executing = min(instructions / machine.instructions_per_cycle, running) if work.nbytes else running
    memory_stalls, core_stalls = running - executing, executing * _CORE_STALL_SHARE
    fp_stalls = core_stalls * work.flops / instructions if instructions else 0.0
    stalls = (memory_stalls + core_stalls, memory_stalls, fp_stalls)
    return instructions, cycles, work.flops, *caches, *stalls, lines * (1 - work.remote), lines * work.remote


def with_readings(events: Events, next_event: Ints, increments: Floats, cycles_per_s: float) -> Events:
    """The events with each counter read before every ENTER and LEAVE, as Score-P does.

    Each row of `increments` counts from its `next_event` on.
    """
    totals = np.zeros((len(events), len(COUNTERS)))
    np.add.at(totals, next_event, increments)
    for start, end in pairwise(events.starts):
        totals[start:end] = totals[start:end].cumsum(axis=0)
    counters = len(COUNTERS)
    # Cycles run on while a thread waits, since MPI and OpenMP spin.
    totals[:, COUNTERS.index(CYCLES)] = events.time_ns * (cycles_per_s / 1e9)
    is_read = events.kind <= Kind.LEAVE
    before = np.repeat(np.flatnonzero(is_read), counters)
    readings = np.zeros((len(before), DETAILS_PER_EVENT), np.int64)
    readings[:, 0] = totals[is_read].round().ravel().view(np.int64)
    starts: Ints = events.starts + np.searchsorted(before, events.starts)
    return Events(
        starts,
        np.insert(events.time_ns, before, events.time_ns[before]),
        np.insert(events.kind, before, Kind.COUNTER),
        np.insert(events.ref, before, np.arange(len(before)) % counters),
        np.insert(events.details, np.searchsorted(events.with_details, before), readings, axis=0),
    )
