"""A sweep whose times come from simulated runs. Its truth comes from twins, and from a run at the target scale."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tracetruth.data.measurements import CALLS, Measurements, Record, scale_to_weigh_at
from tracetruth.data.profile import Profile
from tracetruth.data.truth import TrueCause, Truth
from tracetruth.ground_truth.case import Case
from tracetruth.ground_truth.sweeps.causes import bug_causes
from tracetruth.ground_truth.sweeps.runs import Scale, SweepRuns, mean_times, plain_setup, times_of
from tracetruth.ground_truth.sweeps.switches import SwitchFinder
from tracetruth.model.time_profile import time_profile
from tracetruth.scenarios.runs import injections_of, run_tables
from tracetruth.scenarios.scenario import Scenario
from tracetruth.scenarios.sweeps import SweepTable, parameter_name
from tracetruth.simulator.cause import Cause
from tracetruth.simulator.causes.scaling import MethodSwitch, ScalabilityBug, SweepCause
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.sweeps.regimes import Choice, choices_of
from tracetruth.support.errors import InputError, unknown_name
from tracetruth.support.text import validate


def program_case(scenario: Scenario) -> Case:
    sweep = validate(SweepTable, scenario.tables["sweep"], f"{scenario.name}, [sweep]")
    one_run = replace(scenario, tables={key: table for key, table in scenario.tables.items() if key != "sweep"})
    if "program" not in one_run.tables or run_tables(one_run).program.trace or "flaws" in one_run.tables:
        raise InputError(f"{scenario.name}: a [sweep] needs [formulas], or a [program] with a name and no [flaws].")
    points = [dict(zip(sweep.levels, point, strict=True)) for point in sweep.points()]
    smallest = plain_setup(one_run, points[0])
    survey = run(smallest).survey
    injections = injections_of(one_run, smallest, survey)
    listed = injections.causes[: len(run_tables(one_run).cause)]
    runs = SweepRuns(
        one_run, sweep, survey, injections.effects, tuple(_checked(cause, sweep, scenario.name) for cause in listed)
    )
    largest = {name: values[-1] for name, values in sweep.levels.items()}
    target = scale_to_weigh_at(largest, sweep.stated_target)
    runs, bugs = _with_bugs_sized(runs, [points[0], largest], target)
    data, choices = _measure(runs, points)
    truth = {
        "causes": [*bugs, *SwitchFinder(runs, data, choices).causes()],
        "target": target,
        "complete": run_tables(one_run).program.complete,
        "scenario": {**injections.scenario.tables, "sweep": scenario.tables["sweep"]},
    }
    return Case(data, Truth.model_validate(truth))


def _checked(cause: Cause, sweep: SweepTable, source: str) -> SweepCause:
    if not isinstance(cause, SweepCause):
        raise InputError(f"{source}: a sweep takes the causes algorithm_switch and scalability_bug, not {cause.kind}.")
    if not isinstance(cause, MethodSwitch):
        return cause
    name = parameter_name(cause.parameter) if "parameter" in cause.model_fields_set else next(iter(sweep.levels))
    if name not in sweep.levels:
        raise InputError(f"{source}: {unknown_name('swept parameter', name, sweep.levels)}")
    low, *_, high = sweep.levels[name]
    if not low < cause.at <= high:
        raise InputError(f"{source}: a switch at {name}={cause.at:g} is outside the sweep, {low:g} to {high:g}.")
    return cause.model_copy(update={"parameter": name})


def _with_bugs_sized(runs: SweepRuns, ends: list[Scale], target: Scale) -> tuple[SweepRuns, list[TrueCause]]:
    """The runs with each planted term's coefficient set, and all that dominates at the target scale."""
    bugs = [cause for cause in runs.causes if isinstance(cause, ScalabilityBug)]
    at_target = without_bugs = times_of(runs.setup(target, without=bugs))
    sized = [bug.sized(target, sum(without_bugs.values())) for bug in bugs]
    runs = replace(runs, causes=(*(cause for cause in runs.causes if cause not in bugs), *sized))
    planted: dict[str, dict[str, Any]] = {}
    if sized:
        at_target = times_of(runs.setup(target))
    for bug in sized:
        twin = without_bugs if len(sized) == 1 else times_of(runs.setup(target, without=[bug]))
        formula = bug.formula(tuple(target))
        own = [callpath for callpath in at_target if callpath.rpartition(CALLS)[2] == bug.region]
        planted[max(own, key=lambda callpath: at_target[callpath] - twin[callpath])] = {
            "impact_s": sum(at_target.values()) - sum(twin.values()),
            "term": formula.text(10).removeprefix("0 + "),
            "lead": {name: list(factor) for name, factor in formula.lead.items()},
        }
    measured = [times_of(runs.setup(point)) for point in ends]
    return runs, bug_causes([*measured, at_target], target, planted)


def _measure(runs: SweepRuns, points: list[dict[str, float]]) -> tuple[Measurements, list[Mapping[Choice, str]]]:
    profiles: dict[tuple[int, int], Profile] = {}
    choices: list[Mapping[Choice, str]] = []
    for index, point in enumerate(points):
        for number in range(runs.sweep.repetitions):
            setup = runs.repetition(point, number)
            trace = run(setup).trace
            profiles[index, number] = runs.disturbed(time_profile(trace), point, number)
        choices.append(choices_of(trace, setup.machine))
    times = {key: mean_times(profile) for key, profile in profiles.items()}
    callpaths = dict.fromkeys(callpath for one in times.values() for callpath in one)
    records = [
        Record(callpath, "time", tuple(points[index].values()), [one.get(callpath, 0.0)])
        for callpath in callpaths
        for (index, _), one in times.items()
    ]
    data = Measurements.from_records(tuple(points[0]), records, runs.sweep.stated_target)
    return replace(data, runs=profiles), choices
