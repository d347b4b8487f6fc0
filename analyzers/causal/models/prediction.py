"""What a model expects of a variable, which factor matters most to it, and which upgrade pays best."""

import math
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from tracetruth.analyzers.causal.fitting.variables import Variable
from tracetruth.analyzers.causal.models.model import CausalModel, Mechanism, Runs, Scaled, Setting
from tracetruth.data.columns import Floats
from tracetruth.formats.tables import find_column, require_column
from tracetruth.support.errors import InputError, TracetruthWarning, unknown_name

SIMULATED_RUNS = 4000
# Evidence rules most simulated runs out, so it takes more of them, and a few must be left.
_RUNS_WITH_EVIDENCE = 40_000
_FEWEST_LIKELY_RUNS = 10
# Noise alone takes a few runs a little past the measured range, or the measured combinations.
_MOST_RUNS_OUTSIDE = 0.2
_RANGE_MARGIN = 0.05
_DISTANCE_MARGIN = 1.5
# A value this many standard deviations from its mechanism is no longer believed to have come from it.
_FARTHEST_EVIDENCE = 6.0


@dataclass(frozen=True)
class Prediction:
    """What a model expects of one variable."""

    variable: str
    value: float | str
    """The median; for a category, the likeliest level."""
    mean: float | None = None
    low: float | None = None
    high: float | None = None
    """Nine runs in ten lie between `low` and `high`, given the noise and whatever was left unknown."""
    chances: dict[str, float] = field(default_factory=dict)
    """For a category: each level's."""
    warnings: tuple[str, ...] = ()
    """Where the answer rests on values that were never measured."""


def predict(
    model: CausalModel,
    target: str,
    *,
    set: Mapping[str, Setting] | None = None,
    given: Mapping[str, float | str] | None = None,
) -> Prediction:
    """The `target` if some variables are `set`, and others are seen to have the `given` values.

    Setting a variable changes its effects alone, while seeing it also says something about its causes. Variables in
    neither vary as they did in the measurements.
    """
    target = variable_named(model, target)
    settings, seen = checked_settings(model, set or {}), checked_settings(model, given or {})
    for name in settings.keys() & seen.keys():
        raise InputError(f"{name} is both set and given. Choose one.")
    evidence = {name: value for name, value in seen.items() if name in model.mechanisms}
    settings |= {name: value for name, value in seen.items() if name not in evidence}
    # The effects of noise in a measurement follow from its causes, and not from the value that was seen.
    held = settings | {name: value for name, value in evidence.items() if model.mechanisms[name].passes_noise_on}
    recorded, actual = model.simulate(_RUNS_WITH_EVIDENCE if evidence else SIMULATED_RUNS, held, [target, *evidence])
    weights = np.ones(len(recorded[target]))
    for name, value in evidence.items():
        weights *= _likelihood(model.mechanisms[name], actual, value)
    if not weights.any():
        raise InputError("The model finds the given values impossible. Check them, or use `set` to force them.")
    doubts = extrapolations(model, target, settings | evidence, actual, weights)
    if weights.sum() ** 2 < _FEWEST_LIKELY_RUNS * np.sum(weights**2):
        doubts.append("Hardly any run fits the given values, so the answer is rough.")
    for doubt in doubts:
        warnings.warn(doubt, TracetruthWarning, stacklevel=2)
    return _summary(target, recorded[target], weights / weights.sum(), tuple(doubts))


def variable_named(model: CausalModel, name: str) -> str:
    return require_column(model.graph.variables, name, "The model")


def checked_settings(model: CausalModel, settings: Mapping[str, Setting]) -> dict[str, Setting]:
    """In the model's own spelling, and with numbers as numbers."""
    checked = {}
    for written, value in settings.items():
        name = variable_named(model, written)
        for definition in model.graph.definitions:
            if definition.variable == name:
                raise InputError(f"{name} is only a definition, {definition}. Use the variables on the right.")
        checked[name] = _checked_value(model.variable(name), value)
    return checked


def extrapolations(
    model: CausalModel, target: str, settings: Mapping[str, Setting], runs: Runs, weights: Floats
) -> list[str]:
    """A sentence for each place where these runs leave what was measured."""
    doubts = {
        name: f"{name} = {value:g} is outside the measured range, {_range(variable)}; the answer is an extrapolation."
        for name, value in settings.items()
        if isinstance(value, float) and not (variable := model.variable(name)).low <= value <= variable.high
    }
    for effect in sorted(model.upstream([target]) & model.mechanisms.keys()):
        if effect in settings and not isinstance(settings[effect], Scaled):
            continue
        mechanism = model.mechanisms[effect]
        for variable in (variable for variable in mechanism.inputs if not variable.levels):
            coded, (low, high) = variable.coded(runs[variable.name]), variable.coded([variable.low, variable.high])
            share = np.average((coded < low - _RANGE_MARGIN) | (coded > high + _RANGE_MARGIN), weights=weights)
            if share > _MOST_RUNS_OUTSIDE:
                message = f"{variable.name} would leave its measured range, {_range(variable)}, in {share:.0%} of runs."
                doubts.setdefault(variable.name, message)
        names = [variable.name for variable in mechanism.inputs]
        unlike = np.average(mechanism.distances(runs) > _DISTANCE_MARGIN, weights=weights)
        if unlike > _MOST_RUNS_OUTSIDE and not doubts.keys() & names:
            doubts[f"causes of {effect}"] = f"{effect} was never measured at such a combination of {', '.join(names)}."
    return list(doubts.values())


def _range(variable: Variable) -> str:
    return f"{variable.low:g} to {variable.high:g}"


def _checked_value(variable: Variable, value: Setting) -> Setting:
    if variable.levels and isinstance(value, Scaled):
        raise InputError(f"{variable.name} is a category. Set it to one of {', '.join(variable.levels)}.")
    if variable.levels:
        level = find_column(variable.levels, f"{value:g}" if isinstance(value, float) else str(value))
        if level is None:
            raise unknown_name(f"measured value of {variable.name} named", str(value), variable.levels)
        return level
    try:
        number = value.factor if isinstance(value, Scaled) else float(value)
    except ValueError:
        raise InputError(f"{variable.name} is a number, and {value!r} is not. Write it like 1500 or 2.5e-3.") from None
    if not math.isfinite(number) or (variable.shift is not None and number + variable.shift <= 0):
        raise InputError(
            f"{variable.name} was measured from {_range(variable)}, and the model cannot reach {number:g}."
        )
    return value if isinstance(value, Scaled) else number


def _likelihood(mechanism: Mechanism, runs: Runs, value: Setting) -> Floats:
    centre, coded = mechanism.centre(runs), mechanism.output.coded([value])[0]
    if mechanism.output.levels:
        return np.asarray(centre[int(coded)])
    scatter = np.hypot(mechanism.scatter(runs), mechanism.output.noise_floor)
    deviations = (coded - centre) / scatter
    return np.where(np.abs(deviations) < _FARTHEST_EVIDENCE, np.exp(-(deviations**2) / 2) / scatter, 0.0)


def _summary(name: str, values: NDArray[Any], weights: Floats, doubts: tuple[str, ...]) -> Prediction:
    if values.dtype.kind != "f":
        chances = pd.Series(weights).groupby(values).sum().sort_values(ascending=False)
        by_level = {str(level): float(chance) for level, chance in chances.items()}
        return Prediction(name, next(iter(by_level)), chances=by_level, warnings=doubts)
    low, median, high = np.quantile(values, [0.05, 0.5, 0.95], weights=weights, method="inverted_cdf").tolist()
    return Prediction(name, median, float(weights @ values), low, high, warnings=doubts)


_GRID_POINTS = 9
# Doubling a variable whose range is narrower would take most runs out of it, so it goes to an end instead.
_RANGE_TO_DOUBLE = 4


@dataclass(frozen=True)
class Factor:
    """How much a variable without causes matters to the target."""

    variable: str
    share: float
    """Of the variance of the target's log that holding this variable still would remove, interactions included."""
    least_at: float | str
    most_at: float | str
    ratio: float | None
    """The target's mean at `most_at` over that at `least_at`; None unless both are positive."""


@dataclass(frozen=True)
class Upgrade:
    """A change to one variable, and its price in any unit."""

    variable: str
    to: Setting
    cost: float = 1.0

    def __str__(self) -> str:
        if isinstance(self.to, Scaled):
            return f"{self.variable}*{self.to.factor:g}"
        return f"{self.variable}={self.to if isinstance(self.to, str) else format(self.to, 'g')}"


@dataclass(frozen=True)
class Payoff:
    """What an upgrade does to the target."""

    upgrade: Upgrade
    mean: float
    """The target's mean after the upgrade."""
    gain: float
    """How much better that is, as a share of the mean before."""
    warnings: tuple[str, ...] = ()

    @property
    def gain_per_cost(self) -> float:
        return self.gain / self.upgrade.cost


def rank_factors(model: CausalModel, target: str) -> list[Factor]:
    """The knobs, and other variables without causes, that affect `target`; by Sobol's total effect, largest first."""
    target = _numeric_target(model, target)
    factors = []
    for name in _root_causes(model, target):
        measured = next(sample[name] for sample in model.samples if name in sample)
        if model.variable(name).levels or measured.nunique() <= _GRID_POINTS:
            counts = measured.value_counts()
            grid, weights = counts.index.tolist(), np.asarray(counts, dtype=np.float64)
        else:
            grid = np.quantile(measured, (np.arange(_GRID_POINTS) + 0.5) / _GRID_POINTS).tolist()
            weights = np.ones(_GRID_POINTS)
        outcomes = np.array([_outcomes(model, target, {name: value}) for value in grid])
        scaled = np.log(outcomes) if outcomes.min() > 0 else outcomes
        centres = np.average(scaled, axis=0, weights=weights)
        own = np.average((scaled - centres) ** 2, axis=0, weights=weights).mean()
        means = outcomes.mean(axis=1)
        ratio = float(means.max() / means.min()) if means.min() > 0 else None
        share = float(own / (own + centres.var())) if own else 0.0
        factors.append(Factor(name, share, grid[means.argmin()], grid[means.argmax()], ratio))
    return sorted(factors, key=lambda factor: -factor.share)


def rank_upgrades(
    model: CausalModel,
    target: str,
    *,
    upgrades: Iterable[Upgrade] = (),
    set: Mapping[str, Setting] | None = None,
    maximise: bool = False,
) -> list[Payoff]:
    """Each upgrade's gain in `target`, best per cost first, starting from the runs in which `set` holds.

    Without `upgrades`, each root cause gets the best of being doubled, being halved, or taking one of its levels.
    """
    target, start = _numeric_target(model, target), checked_settings(model, set or {})
    before = float(_outcomes(model, target, start).mean())

    def payoff(upgrade: Upgrade) -> Payoff:
        if not upgrade.cost > 0:
            raise InputError(f"The cost of {upgrade} must be positive, not {upgrade.cost:g}.")
        ((name, to),) = checked_settings(model, {upgrade.variable: upgrade.to}).items()
        settings = start | {name: _on_top_of(start.get(name), to)}
        recorded, actual = model.simulate(SIMULATED_RUNS, settings, [target])
        after = float(recorded[target].mean())
        gain = (after - before if maximise else before - after) / (abs(before) or 1.0)
        doubts = extrapolations(model, target, settings, actual, np.ones(SIMULATED_RUNS))
        return Payoff(Upgrade(name, to, upgrade.cost), after, gain, tuple(doubts))

    payoffs = [payoff(upgrade) for upgrade in upgrades] or [
        max((payoff(Upgrade(name, to)) for to in _usual_changes(model, name)), key=lambda found: found.gain)
        for name in _root_causes(model, target)
    ]
    for found in payoffs:
        for doubt in found.warnings[:1]:
            warnings.warn(f"With {found.upgrade}: {doubt}", TracetruthWarning, stacklevel=2)
    return sorted(payoffs, key=lambda found: -found.gain_per_cost)


def _on_top_of(held: Setting | None, change: Setting) -> Setting:
    if isinstance(change, Scaled) and isinstance(held, Scaled):
        return Scaled(held.factor * change.factor)
    return held * change.factor if isinstance(change, Scaled) and isinstance(held, float) else change


def _usual_changes(model: CausalModel, name: str) -> list[Setting]:
    variable = model.variable(name)
    if variable.levels:
        return list(variable.levels)
    can_double = variable.knots and variable.high >= _RANGE_TO_DOUBLE * variable.low >= 0
    return [Scaled(2), Scaled(0.5)] if can_double else [variable.low, variable.high]


def _numeric_target(model: CausalModel, target: str) -> str:
    target = variable_named(model, target)
    if model.simulate(1, {}, [target])[0][target].dtype.kind != "f":
        raise InputError(f"{target} is a category. Choose a number as the target.")
    return target


def _root_causes(model: CausalModel, target: str) -> list[str]:
    upstream = model.upstream([target]) - {target}
    return [name for sample in model.samples for name in sample.columns if name in upstream]


def _outcomes(model: CausalModel, target: str, settings: Mapping[str, Setting]) -> Floats:
    return model.simulate(SIMULATED_RUNS, settings, [target])[0][target]
