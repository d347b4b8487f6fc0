"""A case that is one run of a program, simulated or replayed, perhaps as a profiler with a filter sees it."""

from dataclasses import replace
from typing import Any

from tracetruth.data.profile import Profile
from tracetruth.data.profile_edits import fold
from tracetruth.data.trace import Trace
from tracetruth.data.truth import Background, TrueCause, Truth
from tracetruth.ground_truth.case import CASE_MAKERS, Case, CaseMaker
from tracetruth.ground_truth.cases.recorded import with_intervals
from tracetruth.ground_truth.own_losses import OwnLosses, own_losses
from tracetruth.ground_truth.scoring.outcome import Weight
from tracetruth.ground_truth.scoring.rules import weigh
from tracetruth.ground_truth.twins import Twins
from tracetruth.model.time_profile import time_profile
from tracetruth.scenarios.runs import Injections, injections_of, run_tables, setup_of
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator import programs
from tracetruth.simulator.causes.real_noise import RealNoise
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.engine.survey import Survey
from tracetruth.simulator.programs import applications, random_application
from tracetruth.support.errors import InputError
from tracetruth.support.text import Settings, validate

# The other built-in programs are even, or state their problems with `by_nature`.
_BUILT_IN, _MEASURED = f"{programs.__name__}.", (applications.__name__, random_application.__name__)


def make_run(scenario: Scenario, setup: Setup | None = None) -> Case:
    """`setup` stands in for the scenario's program and machine, as for a trace that is already in memory."""
    tables, setup = run_tables(scenario), setup or setup_of(scenario)
    plain = run(setup)
    injections = injections_of(scenario, setup, plain.survey)
    own = _own_losses(setup, plain.survey, injections) if tables.program.complete else OwnLosses(complete=False)
    twins = Twins(setup, plain, injections.effects, (*injections.causes, *own.causes))
    complete = own.complete and not setup.recorded and not twins.noise_made_a_stall
    causes = twins.measured_causes()
    causes[len(injections.causes) :] = _worth_listing(causes[len(injections.causes) :], twins.run.runtime_s, complete)
    noises = [effect for effect in injections.effects if isinstance(effect, RealNoise)]
    background = [*own.background, *(entry for noise in noises for entry in noise.background(setup, plain.survey))]
    truth: dict[str, Any] = {
        "runtime_s": twins.run.runtime_s,
        "ranks": setup.ranks,
        "threads": setup.threads,
        "iterations": plain.survey.iterations or None,
        "complete": complete,
        "causes": sorted(causes, key=lambda cause: -(cause.impact_s or 0.0)),
        **({"background": background} if background else {}),
        "scenario": dict(injections.scenario.tables),
    }
    trace = twins.run.trace
    if setup.recorded:
        recorded = setup.parameters["script"].trace
        truth["recorded_runtime_s"] = recorded.runtime_s
        trace = replace(trace, skipped=recorded.skipped)
    trace = tables.flaws.apply(trace, scenario.seed)
    survey = twins.run.survey
    steps_of = {
        one.region: survey.iterations_in(one.region) for one in causes if one.region and one.region in survey.tallies
    }
    timed = with_intervals(Truth.model_validate(truth), survey.iteration_starts_s, steps_of)
    return Case(time_profile(trace) if tables.output.data == "profile" else trace, timed)


def _own_losses(setup: Setup, survey: Survey, injections: Injections) -> OwnLosses:
    module = getattr(setup.program, "__module__", "")
    if setup.recorded or (module.startswith(_BUILT_IN) and module not in _MEASURED):
        return OwnLosses()
    own = own_losses(setup, survey)
    # An imbalance that is injected on top of the program's own is one problem, which a detector may report as two.
    entries = [cause.describe(survey) for cause in injections.causes]
    injected = {entry.region for entry in entries if entry.kind == "imbalance"}
    shared = {cause.entry.region for cause in own.causes} & injected
    return OwnLosses(
        tuple(cause for cause in own.causes if cause.entry.region not in shared),
        (*own.background, *(Background(kind="imbalance", region=region) for region in sorted(filter(None, shared)))),
        own.complete,
    )


def _worth_listing(own: list[TrueCause], runtime_s: float, complete: bool) -> list[TrueCause]:
    """Where the truth is not complete, only what an injection adds can earn anything."""
    costly = [cause for cause in own if weigh(cause, Truth(causes=(), runtime_s=runtime_s)) is not Weight.DECOY]
    return costly if complete else [cause.model_copy(update={"required": False}) for cause in costly]


def fixed_twin(scenario: Scenario) -> Trace:
    """The run of a scenario whose values are drawn, with every cause fixed and under the same noise."""
    setup = setup_of(scenario)
    plain = run(setup)
    injections = injections_of(scenario, setup, plain.survey)
    causes = (*injections.causes, *_own_losses(setup, plain.survey, injections).causes)
    fixed = Twins(setup, plain, injections.effects, causes).setup(())
    return (plain if fixed == setup else run(fixed)).trace


class ProfilerTable(Settings):
    exclude: tuple[str, ...] | str = ()
    """Patterns of regions that are not instrumented, so that their time shows in their callers."""


def make_filtered_profile(scenario: Scenario) -> Case:
    profiler = validate(ProfilerTable, scenario.tables["profiler"], f"{scenario.name}, [profiler]")
    tables = {name: table for name, table in scenario.tables.items() if name != "profiler"}
    case = make_run(replace(scenario, tables=tables))
    profile = time_profile(case.data) if isinstance(case.data, Trace) else case.data
    assert isinstance(profile, Profile)
    profile = fold(profile, profiler.exclude)
    if hidden := {cause.region for cause in case.truth.causes if cause.region} - set(profile.region_names):
        raise InputError(
            f"{scenario.name}: [profiler] excludes {min(hidden)!r}, where a cause lies. Narrow the pattern."
        )
    resolved = {**(case.truth.model_extra or {}).get("scenario", tables), "profiler": scenario.tables["profiler"]}
    return Case(profile, case.truth.model_copy(update={"scenario": resolved}))


CASE_MAKERS.add("program", CaseMaker(make_run))
CASE_MAKERS.add("profiler", CaseMaker(make_filtered_profile, priority=1))
