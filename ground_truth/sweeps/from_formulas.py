"""A sweep whose times come straight from formulas."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from tracetruth.data.formula import parse_formula
from tracetruth.data.measurements import Measurements, Point
from tracetruth.data.truth import TrueCause, Truth
from tracetruth.ground_truth.case import Case
from tracetruth.ground_truth.sweeps.causes import bug_causes, size_in_noise, switch_cause
from tracetruth.scenarios.scenario import Scenario
from tracetruth.scenarios.sweeps import FormulaTables
from tracetruth.simulator.sweeps.formulas import Planted, measure, random_series
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream
from tracetruth.support.text import validate


def formula_case(scenario: Scenario) -> Case:
    tables = validate(FormulaTables, scenario.tables, scenario.name)
    sweep, parameters = tables.sweep, tuple(tables.sweep.levels)
    points = sweep.points(tables.formulas.random + len(tables.formulas.regions))
    try:
        planted = _planted(tables, parameters, points)
        data = measure(
            planted,
            parameters,
            points,
            seed=scenario.seed,
            repetitions=sweep.repetitions,
            noise=sweep.noise,
            distribution=sweep.distribution,
        )
    except InputError as error:
        raise InputError(f"{scenario.name}: {error}") from error
    data = replace(data, target=sweep.stated_target)
    target = data.target_scale()
    times = [
        {name: float(series(at)) for name, series in planted.items()} for at in (data.smallest, data.largest, target)
    ]
    deviation = sweep.noise / (np.sqrt(3) if sweep.distribution == "uniform" else 1)
    switches = [cause for name, series in planted.items() for cause in _switches(name, series, data, deviation)]
    truth = {
        "causes": [*bug_causes(times, target, {}), *switches],
        "target": target,
        "models": [_model(name, series, times[-1][name]) for name, series in planted.items()],
    }
    return Case(data, Truth.model_validate(truth))


def _planted(tables: FormulaTables, parameters: tuple[str, ...], points: list[Point]) -> dict[str, Planted]:
    table = tables.formulas
    if tables.sweep.scaling == "strong":
        raise InputError("A formula says itself how it scales. Divide by p in it, and leave out scaling.")
    planted = {name: Planted((parse_formula(str(text).lower(), parameters),)) for name, text in table.regions.items()}
    for number in range(1, table.random + 1):
        stream = Stream(tables.seed, "formula", number)
        planted.setdefault(f"kernel_{number}", random_series(stream, parameters, points, table.switches, table.shape))
    if not planted:
        raise InputError('[formulas] needs random = N, or regions such as {solve = "2 + 0.1 * p * log2(p)"}.')
    return planted


def _switches(callpath: str, series: Planted, data: Measurements, deviation: float) -> Iterator[TrueCause]:
    parameter, levels = data.parameters[0], np.unique(data.points[:, 0]).tolist()
    for start, before, after in zip(series.starts, series.formulas, series.formulas[1:], strict=False):
        at = {**data.smallest, parameter: start}
        size = size_in_noise(float(after(at)), float(before(at)), deviation)
        yield switch_cause(callpath, parameter, levels, levels.index(start), size_in_noise=size)


def _model(callpath: str, series: Planted, at_target: float) -> dict[str, Any]:
    return {
        "callpath": callpath,
        "formulas": [formula.text(10) for formula in series.formulas],
        "starts": list(series.starts),
        "lead": {name: list(factor) for name, factor in series.formulas[-1].lead.items()},
        "at_target": at_target,
    }
