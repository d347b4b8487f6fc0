"""A case that is one run of a program, simulated or replayed."""

from dataclasses import replace
from typing import Any

from tracetruth.data.trace import Trace
from tracetruth.data.truth import Truth
from tracetruth.ground_truth.case import CASE_MAKERS, Case, CaseMaker
from tracetruth.ground_truth.twins import Twins
from tracetruth.model.time_profile import time_profile
from tracetruth.scenarios.runs import injections_of, run_tables, setup_of
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup


def make_run(scenario: Scenario, setup: Setup | None = None) -> Case:
    """`setup` stands in for the scenario's program and machine, as for a trace that is already in memory."""
    tables, setup = run_tables(scenario), setup or setup_of(scenario)
    plain = run(setup)
    injections = injections_of(scenario, setup, plain.survey)
    twins = Twins(setup, plain, injections.effects, injections.causes)
    truth: dict[str, Any] = {
        "runtime_s": twins.run.runtime_s,
        "ranks": setup.ranks,
        "threads": setup.threads,
        "iterations": plain.survey.iterations or None,
        "complete": tables.program.complete and not setup.recorded and not twins.noise_made_a_stall,
        "causes": sorted(twins.measured_causes(), key=lambda cause: -(cause.impact_s or 0.0)),
        "scenario": dict(injections.scenario.tables),
    }
    trace = twins.run.trace
    if setup.recorded:
        recorded = setup.parameters["script"].trace
        truth["recorded_runtime_s"] = recorded.runtime_s
        trace = replace(trace, skipped=recorded.skipped)
    trace = tables.flaws.apply(trace, scenario.seed)
    return Case(time_profile(trace) if tables.output.data == "profile" else trace, Truth.model_validate(truth))


def fixed_twin(scenario: Scenario) -> Trace:
    """The run of a scenario whose values are drawn, with every cause fixed and under the same noise."""
    setup = setup_of(scenario)
    plain = run(setup)
    injections = injections_of(scenario, setup, plain.survey)
    fixed = Twins(setup, plain, injections.effects, injections.causes).setup(())
    return (plain if fixed == setup else run(fixed)).trace


CASE_MAKERS.add("program", CaseMaker(make_run))
