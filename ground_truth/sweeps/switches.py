"""The switches of a simulated sweep. Each is measured against a twin in which the earlier choice still holds."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from tracetruth.data.measurements import CALLS, Measurements, lines
from tracetruth.data.truth import TrueCause
from tracetruth.ground_truth.sweeps.causes import size_in_noise, switch_cause
from tracetruth.ground_truth.sweeps.runs import Scale, SweepRuns, times_of
from tracetruth.simulator.causes.scaling import MethodSwitch
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.sweeps.regimes import Choice, keeping

# From this many standard deviations of the noise, a change shows in the data.
_VISIBLE = 1.0


class _Step(NamedTuple):
    """From one point of a line to the next."""

    parameter: str
    line: list[int]
    """Indices of the sweep's points."""
    first: int
    """The later point's position in the line."""


class _Change(NamedTuple):
    callpaths: list[str]
    what: str
    twin: Callable[[Scale], Setup]


class SwitchFinder(NamedTuple):
    runs: SweepRuns
    data: Measurements
    choices: list[Mapping[Choice, str]]
    """Those of the run at each point."""

    def causes(self) -> list[TrueCause]:
        """A switch must be found only if it lies between the same values on every line along its parameter."""
        causes: dict[tuple[object, ...], TrueCause] = {}
        for column, parameter in enumerate(self.data.parameters):
            along = [line.tolist() for line in lines(self.data.points, column, shortest=2)]
            longest = [line for line in along if len(line) == len(along[0])]
            for first in range(1, len(along[0])):
                steps = [_Step(parameter, line, first) for line in longest]
                changes = [[*self._planted(step), *self._chosen(step)] for step in steps]
                for step, own in zip(steps, changes, strict=True):
                    for change in own:
                        is_everywhere = all(change.what in (other.what for other in others) for others in changes)
                        for cause in self._measured(step, change, is_everywhere):
                            key = cause.callpath, parameter, first
                            causes[key] = max(causes.get(key, cause), cause, key=_importance)
        return list(causes.values())

    def _point(self, index: int) -> Scale:
        return dict(zip(self.data.parameters, self.data.points[index].tolist(), strict=True))

    def _planted(self, step: _Step) -> Iterator[_Change]:
        before, after = (self._point(index)[step.parameter] for index in step.line[step.first - 1 : step.first + 1])
        for cause in self.runs.causes:
            if isinstance(cause, MethodSwitch) and cause.parameter == step.parameter and before < cause.at <= after:
                own = [name.callpath for name in self.data.series if name.callpath.rpartition(CALLS)[2] == cause.region]
                yield _Change(own, f"{cause.region} changes method", partial(self.runs.setup, without=[cause]))

    def _chosen(self, step: _Step) -> Iterator[_Change]:
        before, after = (self.choices[index] for index in step.line[step.first - 1 : step.first + 1])
        callpaths: dict[tuple[str, str, str], list[str]] = {}
        for choice, old in before.items():
            if after.get(choice, old) != old:
                callpaths.setdefault((choice.aspect, old, after[choice]), []).append(choice.callpath)
        for (aspect, old, new), own in callpaths.items():
            yield _Change(own, f"{aspect}: {old} to {new}", partial(self._keeping, aspect, old))

    def _keeping(self, aspect: str, choice: str, point: Scale) -> Setup:
        return keeping(self.runs.setup(point), aspect, choice)

    def _measured(self, step: _Step, change: _Change, is_everywhere: bool) -> Iterator[TrueCause]:
        """The switch in the call paths that make it, and its echo in those that wait for them."""
        points = [self._point(index) for index in step.line]
        levels = [point[step.parameter] for point in points]
        pairs = [
            (times_of(self.runs.setup(point)), times_of(change.twin(point)))
            for point in points[step.first : step.first + 2]
        ]
        for (callpath, _), values in zip(self.data.series, self.data.values[:, step.line[step.first]], strict=True):
            # Waiting that noise causes is part of what is measured, and dilutes the switch.
            waiting = max(values.mean() - pairs[0][0].get(callpath, 0.0), 0)
            scatter = values.std(ddof=1) / values.mean() if len(values) > 1 and values.any() else 0
            noise = max(self.runs.sweep.noise, scatter)
            sizes = [
                size_in_noise(actual.get(callpath, 0.0) + waiting, twin.get(callpath, 0.0) + waiting, noise)
                for actual, twin in pairs
            ]
            is_own = callpath in change.callpaths
            if is_own or sizes[0] >= _VISIBLE:
                # Where two methods cost about the same at first and part later, there is a bend but no exact place.
                required = is_own and is_everywhere and not sizes[0] < _VISIBLE <= sizes[-1]
                fields = {"size_in_noise": sizes[0], "change": change.what, "required": required}
                yield switch_cause(callpath, step.parameter, levels, step.first, **fields)


def _importance(cause: TrueCause) -> float:
    """Of several changes in one place, the largest stands for all."""
    size: float = (cause.model_extra or {})["size_in_noise"]
    return size
