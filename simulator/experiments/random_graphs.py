"""Random systems of sums, products, maxima and knees.

Names, column order, units and noise levels are all drawn, so that none of them tells a cause from its effect.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from tracetruth.simulator.experiments.system import (
    MODELS,
    Equation,
    ExperimentSettings,
    Knob,
    System,
    Values,
    log_uniform,
    looked_up,
    one_of,
)
from tracetruth.support.randomness import Stream

Shape = Callable[[Values], Values]
"""From the parents, one a row and each about 1 in size, to their effect."""

_KNOB_SHARE = 0.35
_COUNT_SHARE = 0.4
# A trial run finds each variable's usual size, so that every term of a sum or a maximum matters in some runs.
_TRIAL_ROWS = 400
# Products of products would otherwise span more orders of magnitude than any measurement does.
_WIDEST_LOG_SPREAD = 2.0


def _sum(stream: Stream, parents: int) -> Shape:
    weights = 2 ** stream.uniforms(parents, -1, 1)
    return lambda values: weights @ values


def _product(stream: Stream, parents: int) -> Shape:
    powers = np.array([stream.choice([-1, -0.5, 0.5, 1, 1, 1.5]) for _ in range(parents)])
    return lambda values: np.exp(powers @ np.log(values))


def _maximum(stream: Stream, parents: int) -> Shape:
    weights = 2 ** stream.uniforms(parents, -0.3, 0.3)
    return lambda values: np.max(weights[:, None] * values, axis=0)


def _knee(stream: Stream, parents: int) -> Shape:
    """The first parent's power changes at some value; a second parent is a factor."""
    at, before, after = 2 ** stream.uniform(-0.5, 0.5), *stream.choice([(0, 1), (0.5, 1.5), (1, 2), (1, 0.3)])
    return lambda values: (values[0] / at) ** np.where(values[0] < at, before, after) * np.prod(values[1:], axis=0)


_SHAPES = ((_sum, (2, 2, 3)), (_product, (2, 2, 3)), (_maximum, (2, 2, 3)), (_knee, (1, 2)))


@MODELS.register("random")
def random_system(settings: ExperimentSettings, seed: int) -> System:
    stream = Stream(seed, "random graph")
    names = stream.shuffled([f"v{number}" for number in range(1, settings.variables + 1)])
    knob_count = max(2, round(_KNOB_SHARE * settings.variables))
    knobs = [_knob(name, stream, is_category=position % 4 == 2) for position, name in enumerate(names[:knob_count])]
    trial = {knob.name: knob.draw(stream, _TRIAL_ROWS) for knob in knobs}
    equations = []
    for name in names[knob_count:]:
        equation = _equation(name, trial, stream) if settings.connected else _unaffected(name, stream)
        trial[name] = equation.function(*(trial[parent] for parent in equation.parents))
        equations.append(equation)
    return System(knobs, equations, columns=sorted(names, key=lambda name: int(name[1:])))


def _knob(name: str, stream: Stream, *, is_category: bool) -> Knob:
    if is_category:
        return one_of(name, list("abcd"[: stream.integer(3, 4)]))
    if stream.uniform() < 0.25:
        return one_of(name, [2**power for power in range(stream.integer(5, 7))])
    low = 10 ** stream.uniform(-3, 3)
    return log_uniform(name, low, low * 10 ** stream.uniform(1, 2))


def _equation(name: str, trial: dict[str, Values], stream: Stream) -> Equation:
    make_shape, parent_counts = stream.choice(_SHAPES)
    parents = stream.shuffled(list(trial))[: stream.choice(parent_counts)]
    scalers = [_scaler(trial[parent], stream) for parent in parents]
    shape = make_shape(stream, len(parents))

    def unscaled(columns: Sequence[Values]) -> Values:
        return shape(np.array([scale(column) for scale, column in zip(scalers, columns, strict=True)]))

    logs = np.log(unscaled([trial[parent] for parent in parents]))
    power = min(1.0, _WIDEST_LOG_SPREAD / max(float(logs.std()), 1e-9))
    size, is_count, noisiness = _unit_and_noise(stream)
    return Equation(name, tuple(parents), lambda *columns: size * unscaled(columns) ** power, is_count, noisiness)


def _unaffected(name: str, stream: Stream) -> Equation:
    size, is_count, noisiness = _unit_and_noise(stream)
    return Equation(name, (), lambda: np.array(size), is_count, noisiness)


def _unit_and_noise(stream: Stream) -> tuple[float, bool, float]:
    is_count = stream.uniform() < _COUNT_SHARE
    return 10 ** (stream.uniform(4, 7) if is_count else stream.uniform(-4, 2)), is_count, 1.5 ** stream.uniform(-1, 1)


def _scaler(trial: Values, stream: Stream) -> Callable[[Values], Values]:
    """Brings a parent to a size of about 1. Each level of a category stands for a factor."""
    if trial.dtype.kind == "U":
        levels = stream.shuffled(sorted(set(trial)))
        return partial(looked_up, table=dict(zip(levels, np.geomspace(0.4, 2.5, len(levels)), strict=True)))
    usual = float(np.exp(np.log(trial).mean()))
    return lambda values: values / usual
