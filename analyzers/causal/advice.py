"""Which factor matters most, and which upgrade pays best."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.causal.model import CausalModel, Scaled, Setting
from tracetruth.analyzers.causal.prediction import SIMULATED_RUNS, checked_settings, extrapolations, variable_named
from tracetruth.data.columns import Floats
from tracetruth.support.errors import InputError, TracetruthWarning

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
