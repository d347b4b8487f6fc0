"""A system under test, as knobs and the equations that follow from them, and the runs that it gives."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pydantic import Field

from tracetruth.data.causal_graph import CausalGraph, Edge
from tracetruth.data.experiment import Experiment
from tracetruth.support.errors import InputError, unknown_name
from tracetruth.support.randomness import Stream
from tracetruth.support.registry import Registry
from tracetruth.support.text import Settings

Values = NDArray[Any]


class ExperimentSettings(Settings):
    """The `[experiment]` table of a scenario."""

    model: str
    rows: int = Field(1000, ge=1, le=10_000_000)
    noise: float = Field(0.03, ge=0, le=1)
    """The relative standard deviation of a typical variable."""
    noise_mode: Literal["process", "measurement", "exact-counts"] = "process"
    """Noise is passed on to effects; or it is only in what is recorded; or it is passed on, but counts have none."""
    set: dict[str, float | str] = Field(default_factory=dict)
    """An intervention: these variables are held at these values, whatever their causes."""
    variables: int = Field(10, ge=3, le=200)
    """For a random graph: the number of columns."""
    connected: bool = True
    """For a random graph: False makes a control, in which nothing affects anything."""


@dataclass(frozen=True)
class Knob:
    name: str
    draw: Callable[[Stream, int], Values]


@dataclass(frozen=True)
class Equation:
    name: str
    parents: tuple[str, ...]
    function: Callable[..., Values]
    """Takes the parents' values, in order."""
    is_count: bool = False
    noisiness: float = 1.0
    """Its noise, as a multiple of the experiment's."""
    arguments: tuple[str, ...] = ()
    """What `function` takes instead, if it runs a simulation that needs more than the variable depends on."""


@dataclass(frozen=True)
class System:
    knobs: Sequence[Knob]
    equations: Sequence[Equation]
    """Each after its parents."""
    columns: Sequence[str] = ()
    """The order of the table's columns, if it is not that of the knobs and equations."""

    @property
    def graph(self) -> CausalGraph:
        knobs = [knob.name for knob in self.knobs]
        columns = tuple(self.columns or [*knobs, *(equation.name for equation in self.equations)])
        edges = tuple(Edge(parent, equation.name) for equation in self.equations for parent in equation.parents)
        return CausalGraph(columns, edges, tuple(name for name in columns if name in knobs))


MODELS: Registry[Callable[[ExperimentSettings, int], System]] = Registry(
    "experiment model", "tracetruth.simulator.experiments", group="tracetruth.experiments"
)


def log_uniform(name: str, low: float, high: float, *, whole: bool = False) -> Knob:
    def draw(stream: Stream, rows: int) -> Values:
        values = low * (high / low) ** stream.uniforms(rows)
        return np.round(values) if whole else _recorded(values, digits=4)

    return Knob(name, draw)


def one_of(name: str, levels: Sequence[float] | Sequence[str]) -> Knob:
    return Knob(name, lambda stream, rows: np.array(levels)[stream.integers(rows, 0, len(levels) - 1)])


def looked_up(levels: Values, table: Mapping[str, float]) -> Values:
    return np.array([table[level] for level in levels])


def run_experiment(system: System, settings: ExperimentSettings, seed: int) -> Experiment:
    """Draws are keyed by variable, so that an intervention changes its effects and nothing else."""
    graph = system.graph
    for name in settings.set.keys() - set(graph.variables):
        raise unknown_name("variable to set named", name, graph.variables)
    actual: dict[str, Values] = {}
    for knob in system.knobs:
        drawn = knob.draw(Stream(seed, "knob", knob.name), settings.rows)
        actual[knob.name] = _held(knob.name, drawn, settings) if knob.name in settings.set else drawn
    recorded = dict(actual)
    for equation in system.equations:
        arguments = (actual[name] for name in equation.arguments or equation.parents)
        ideal = np.broadcast_to(equation.function(*arguments), settings.rows)
        if equation.name in settings.set:
            actual[equation.name] = recorded[equation.name] = _held(equation.name, ideal, settings)
            continue
        is_exact = equation.is_count and settings.noise_mode == "exact-counts"
        spread = 0.0 if is_exact else settings.noise * equation.noisiness
        noisy = ideal * np.exp(spread * Stream(seed, "noise", equation.name).normals(settings.rows))
        recorded[equation.name] = np.round(noisy) if equation.is_count else _recorded(noisy, digits=7)
        actual[equation.name] = ideal if settings.noise_mode == "measurement" else recorded[equation.name]
    return Experiment(pd.DataFrame({name: _tidy(recorded[name]) for name in graph.variables}), graph.knobs)


def _held(name: str, natural: Values, settings: ExperimentSettings) -> Values:
    value = settings.set[name]
    if natural.dtype.kind == "U":
        if value not in natural:
            raise unknown_name(f"level of {name} named", str(value), map(str, natural))
    elif isinstance(value, str) or value <= 0:
        raise InputError(f"{name} can only be set to a positive number, not {value!r}.")
    return np.full(settings.rows, value)


def _recorded(values: Values, digits: int) -> Values:
    """To a fixed number of digits, so that the last bits of a machine's `exp` do not show in the table."""
    return np.array([float(f"{value:.{digits}g}") for value in values])


def _tidy(values: Values) -> Values:
    is_whole = values.dtype.kind == "f" and np.all((values == np.round(values)) & (np.abs(values) < 2**53))
    return values.astype(np.int64) if is_whole else values
