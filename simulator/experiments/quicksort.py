"""Quicksort on one processor, after figures 2 and 7 of Lemeire, Maes and Dirkx.

The paper gives the variables and their causes; the equations and the constants are ours.
"""

import numpy as np

from tracetruth.simulator.experiments.system import (
    MODELS,
    Equation,
    ExperimentSettings,
    System,
    Values,
    log_uniform,
    looked_up,
    one_of,
)

_OPERATIONS_PER_N_LOG_N = {"sorted": 0.9, "reversed": 1.1, "random": 1.7}
_INSTRUCTIONS = {"short": 140.0, "integer": 100.0, "float": 190.0, "double": 260.0}
_ELEMENT_BYTES = {"short": 2.0, "integer": 4.0, "float": 4.0, "double": 8.0}
_LINE_BYTES = 64

_KNOBS = (
    log_uniform("n", 1e3, 1e6, whole=True),
    one_of("order", list(_OPERATIONS_PER_N_LOG_N)),
    one_of("type", list(_INSTRUCTIONS)),
    log_uniform("clock_hz", 1e9, 4e9),
)


def _operations(n: Values, order: Values) -> Values:
    operations: Values = looked_up(order, _OPERATIONS_PER_N_LOG_N) * n * np.log2(n)
    return operations


def _cache_misses(data_bytes: Values, cache_bytes: Values) -> Values:
    """Each line is loaded once, and once more for each level of partitioning that does not fit the cache."""
    misses: Values = data_bytes / _LINE_BYTES * (1 + np.maximum(0, np.log2(data_bytes / cache_bytes)))
    return misses


_PROCESSOR = (
    Equation("operations", ("n", "order"), _operations, is_count=True),
    Equation("instructions", ("type",), lambda kind: looked_up(kind, _INSTRUCTIONS), is_count=True),
    Equation("operation_s", ("instructions", "clock_hz"), np.divide),
)


@MODELS.register("quicksort")
def quicksort(settings: ExperimentSettings, seed: int) -> System:
    return System(_KNOBS, (*_PROCESSOR, Equation("seconds", ("operations", "operation_s"), np.multiply)))


@MODELS.register("quicksort-memory")
def quicksort_with_memory(settings: ExperimentSettings, seed: int) -> System:
    knobs = (one_of("cache_bytes", [2**power for power in range(14, 21)]), log_uniform("memory_bytes_per_s", 2e6, 5e7))
    equations = (
        Equation("compute_s", ("operations", "operation_s"), np.multiply),
        Equation("data_bytes", ("n", "type"), lambda n, kind: n * looked_up(kind, _ELEMENT_BYTES), is_count=True),
        Equation("cache_misses", ("data_bytes", "cache_bytes"), _cache_misses, is_count=True),
        Equation("memory_s", ("cache_misses", "memory_bytes_per_s"), lambda misses, rate: misses * _LINE_BYTES / rate),
        Equation("seconds", ("compute_s", "memory_s"), np.add),
    )
    return System((*_KNOBS, *knobs), (*_PROCESSOR, *equations))
