"""The switches of a simulated sweep. Each is measured against a twin in which the earlier choice still holds."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import NamedTuple

from tracetruth.data.columns import Ints
from tracetruth.data.measurements import CALLS, Measurements, lines
from tracetruth.data.truth import TrueCause
from tracetruth.ground_truth.sweeps.causes import size_in_noise, switch_cause
from tracetruth.ground_truth.sweeps.runs import Scale, SweepRuns, times_of
from tracetruth.simulator.causes.scaling import MethodSwitch
from tracetruth.simulator.setup import Setup
from tracetruth.simulator.sweeps.regimes import Choice, keeping

# From this many standard deviations of the noise, a change shows in the data; from the second, plainly.
_VISIBLE, _PLAIN = 1.0, 5.0


class _Change(NamedTuple):
    callpaths: list[str]
    what: str
    twin: Callable[[Scale], Setup]


def true_switches(runs: SweepRuns, data: Measurements, choices: list[Mapping[Choice, str]]) -> list[TrueCause]:
    """`choices` are those of the run at each point."""
    causes: dict[tuple[object, ...], TrueCause] = {}
    for column, parameter in enumerate(data.parameters):
        # The longest line through the largest values, where costs are least hidden by overheads.
        along = lines(data.points, column, shortest=2)
        longest = [line for line in along if len(line) == len(along[0])]
        for line in reversed(longest):
            points = [dict(zip(data.parameters, point, strict=True)) for point in data.points[line].tolist()]
            for first in range(1, len(line)):
                changes = [
                    *_planted(runs, data, parameter, points[first - 1], points[first]),
                    *_chosen(runs, choices[line[first - 1]], choices[line[first]]),
                ]
                is_everywhere = all(
                    _differs(choices, other, first) == _differs(choices, line, first) for other in longest
                )
                for change in changes:
                    for cause in _measured(runs, data, change, parameter, points, first, line[first], is_everywhere):
                        key = cause.callpath, cause.parameter, cause.between
                        causes[key] = max(causes.get(key, cause), cause, key=_weight)
    return list(causes.values())


def _weight(cause: TrueCause) -> tuple[bool, float]:
    extra = cause.model_extra or {}
    return extra.get("required", True) and extra["size_in_noise"] >= _PLAIN, extra["size_in_noise"]


def _differs(choices: list[Mapping[Choice, str]], line: Ints, first: int) -> set[Choice]:
    before, after = choices[line[first - 1]], choices[line[first]]
    return {choice for choice in before.keys() & after.keys() if before[choice] != after[choice]}


def _planted(runs: SweepRuns, data: Measurements, parameter: str, before: Scale, after: Scale) -> Iterator[_Change]:
    for cause in runs.causes:
        if (
            isinstance(cause, MethodSwitch)
            and cause.parameter == parameter
            and before[parameter] < cause.at <= after[parameter]
        ):
            callpaths = [name.callpath for name in data.series if name.callpath.rpartition(CALLS)[2] == cause.region]
            yield _Change(callpaths, "the application changes method", partial(runs.setup, without=[cause]))


def _chosen(runs: SweepRuns, before: Mapping[Choice, str], after: Mapping[Choice, str]) -> Iterator[_Change]:
    callpaths: dict[tuple[str, str, str], list[str]] = {}
    for choice, old in before.items():
        if after.get(choice, old) != old:
            callpaths.setdefault((choice.aspect, old, after[choice]), []).append(choice.callpath)
    for (aspect, old, new), own in callpaths.items():
        yield _Change(own, f"{aspect}: {old} to {new}", partial(_keeping, runs, aspect, old))


def _keeping(runs: SweepRuns, aspect: str, choice: str, point: Scale) -> Setup:
    return keeping(runs.setup(point), aspect, choice)


def _measured(
    runs: SweepRuns,
    data: Measurements,
    change: _Change,
    parameter: str,
    points: list[dict[str, float]],
    first: int,
    index: int,
    is_everywhere: bool,
) -> Iterator[TrueCause]:
    """The switch in the call paths that make it, and its echo in those that wait for them, which counts neither way."""
    pairs = [
        [times_of(setup) for setup in (runs.setup(point), change.twin(point))] for point in points[first : first + 2]
    ]
    for name, values in zip(data.series, data.values[:, index], strict=True):
        if name.metric != "time":
            continue
        # Waiting that noise causes is part of what is measured, and dilutes the switch.
        extra = max(values.mean() - pairs[0][0].get(name.callpath, 0.0), 0)
        noise = max(runs.sweep.noise, values.std(ddof=1) / values.mean() if len(values) > 1 and values.any() else 0)
        sizes = [size_in_noise(*(times.get(name.callpath, 0.0) + extra for times in pair), noise) for pair in pairs]
        is_own = name.callpath in change.callpaths
        if is_own or sizes[0] >= _VISIBLE:
            # Where the two methods cost about the same at first and part later, there is a bend but no exact place.
            is_bend = sizes[0] < _VISIBLE <= sizes[-1]
            levels = [point[parameter] for point in points]
            required = is_own and is_everywhere and not is_bend
            yield switch_cause(
                name.callpath, parameter, levels, first, size_in_noise=sizes[0], change=change.what, required=required
            )
