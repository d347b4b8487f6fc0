"""Hardware counters, consistent with the simulated time."""

from tracetruth.data.definitions import Counter
from tracetruth.simulator.machine import Machine
from tracetruth.simulator.work import Work

COUNTERS = (Counter("PAPI_TOT_INS"), Counter("PAPI_TOT_CYC"))


def counts(work: Work, elapsed_s: float, machine: Machine) -> tuple[float, ...]:
    """What a piece of work that took `elapsed_s` adds to each of `COUNTERS`."""
    instructions = work.instructions + work.seconds * machine.clock_hz * machine.instructions_per_cycle
    return instructions, elapsed_s * machine.clock_hz * machine.speed
