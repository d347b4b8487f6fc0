"""Refusing a run that is past a limit before it starts, whatever the program and whichever parameter makes it large.

Small trial runs raise the ranks, the threads and every whole-number parameter together, each geometrically from
`_START` towards its value. Along that path the logarithm of a polynomial size is convex, so a straight line through
the first and last trial does not overestimate it. That line can be far too low, so the size is also extended from the
last trial by its degree in each parameter, which halving that parameter shows.
"""

import inspect
import io
import math
from collections.abc import Mapping
from contextlib import redirect_stdout
from dataclasses import replace
from typing import Any, Self

from tracetruth.simulator.engine.running import simulated
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.simulation import Simulation, WholeRunError
from tracetruth.simulator.machine.description import Machine
from tracetruth.simulator.machine.noise import QUIET
from tracetruth.simulator.openmp.plan import STEPS
from tracetruth.simulator.openmp.runtime import Runtime
from tracetruth.support import limits
from tracetruth.support.errors import InputError

_START = 4
_MOST_UNCHANGED = 16
_MOST_TRIAL_BYTES = 1 << 20
# An estimate this far below a limit needs no further trial.
_SAFE_SHARE = 1e-3
# Lower terms make a measured degree too low, by up to this much.
_DEGREE_SLACK = 0.3
_LIMITS = limits.EVENTS, STEPS


class _TrialRecords(bytearray):
    def __iadd__(self, record: Any) -> Self:  # type: ignore[misc]
        if len(self) > _MOST_TRIAL_BYTES:
            self.clear()  # The other ranks still leave their regions.
            raise WholeRunError("The trial is too large.")
        return super().__iadd__(record)


def check_size(setup: Setup) -> None:
    """Raise an InputError if the run would have too many ranks, events, or steps in one parallel region."""
    limits.RANKS.check(setup.ranks * setup.threads, "The program")
    given = {"ranks": setup.ranks, "threads": setup.threads, **setup.parameters}
    if not (large := _large(given)):
        return
    defaults = {name: each.default for name, each in inspect.signature(setup.program).parameters.items()}
    causes = ", ".join(f"{name} = {value:,}" for name, value in large.items())
    for limit, size in zip(_LIMITS, _estimated_sizes(setup, _large(defaults | given)), strict=False):
        limit.check(size, f"With {causes}, this run by estimate")


def _large(values: Mapping[str, Any]) -> dict[str, int]:
    return {name: value for name, value in values.items() if type(value) is int and value > _MOST_UNCHANGED}


def _estimated_sizes(setup: Setup, values: dict[str, int]) -> list[int]:
    """One for each of `_LIMITS`; none if the program does not run at a small size."""
    doublings = math.ceil(math.log2(max(values.values())) - math.log2(_START))
    point = dict.fromkeys(values, _START)
    if not (first := _trial(setup, point)):
        return []
    last, estimates = first, first
    for step in range(1, doublings + 1):
        way = step / doublings
        larger = {name: int(_START ** (1 - way) * math.exp(math.log(value) * way)) for name, value in values.items()}
        if not (sizes := _trial(setup, values if way == 1 else larger)):
            break
        if way == 1:
            return sizes
        point, last, estimates = larger, sizes, [_on_the_line(*pair, way) for pair in zip(first, sizes, strict=True)]
        if all(size < _SAFE_SHARE * limit.value for limit, size in zip(_LIMITS, estimates, strict=True)):
            return estimates
    return list(map(max, estimates, _by_degrees(setup, values, point, last)))


def _on_the_line(first: int, last: int, way: float) -> int:
    """The size at the end of the path."""
    return _one_digit(math.log10(first) + math.log10(last / first) / way) if first and last else last


def _by_degrees(setup: Setup, values: dict[str, int], point: dict[str, int], sizes: list[int]) -> list[int]:
    """The sizes at `values`, from those at `point`."""
    digits = [math.log10(size or 1) for size in sizes]
    for name, own in point.items():
        for place, smaller in enumerate(_trial(setup, {**point, name: own // 2})):
            degree = math.log((sizes[place] or 1) / (smaller or sizes[place] or 1), own / (own // 2))
            digits[place] += math.floor(degree + _DEGREE_SLACK) * (math.log10(values[name]) - math.log10(own))
    return list(map(_one_digit, digits))


def _one_digit(logarithm: float) -> int:
    whole, fraction = divmod(logarithm, 1)
    size: int = int(10**fraction) * 10 ** max(int(whole), 0)
    return size


def _trial(setup: Setup, values: dict[str, int]) -> list[int]:
    parameters = dict(values)
    ranks, threads = parameters.pop("ranks", setup.ranks), parameters.pop("threads", setup.threads)
    machine = Machine(eager_limit_bytes=setup.machine.eager_limit_bytes)
    small = replace(setup.with_parameters(**parameters), ranks=ranks, threads=threads, machine=machine, noise=QUIET)
    simulation = Simulation(replace(small, counters=False), _TrialRecords())
    try:
        with redirect_stdout(io.StringIO()):
            simulated(simulation)
    except InputError:
        return []
    return [simulation.recorder.events, simulation.part(Runtime).most_steps]
