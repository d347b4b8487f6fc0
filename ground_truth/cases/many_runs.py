"""Cases of many runs: a table whose truth is its causal graph, and a scaling sweep."""

from tracetruth.data.truth import Truth
from tracetruth.ground_truth.case import CASE_MAKERS, Case, CaseMaker
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.experiments.system import MODELS, ExperimentSettings, run_experiment
from tracetruth.support.errors import unknown_name
from tracetruth.support.text import validate

_KEYS = ("format", "description", "seed", "experiment")


def make_experiment(scenario: Scenario) -> Case:
    for key in sorted(scenario.tables.keys() - set(_KEYS)):
        raise unknown_name(f"place in an experiment ({scenario.name}) for", key, _KEYS)
    settings = validate(ExperimentSettings, scenario.tables["experiment"], f"{scenario.name}, [experiment]")
    system = MODELS.find(settings.model)(settings, scenario.seed)
    experiment = run_experiment(system, settings, scenario.seed)
    graph = system.graph
    # A variable that is held constant is cut off from its causes, and its effects cannot be seen.
    edges = [edge for edge in graph.edges if not settings.set.keys() & {edge.cause, edge.effect}]
    truth = {
        "causes": [],
        "variables": list(graph.variables),
        "knobs": list(graph.knobs),
        "edges": [{"from": edge.cause, "to": edge.effect} for edge in edges],
    }
    return Case(experiment, Truth.model_validate(truth))


CASE_MAKERS.add("experiment", CaseMaker(make_experiment))


def make_sweep(scenario: Scenario) -> Case:
    from tracetruth.ground_truth.sweeps.from_formulas import formula_case
    from tracetruth.ground_truth.sweeps.from_program import program_case

    return formula_case(scenario) if "formulas" in scenario.tables else program_case(scenario)


CASE_MAKERS.add("sweep", CaseMaker(make_sweep, priority=10))
CASE_MAKERS.add("formulas", CaseMaker(make_sweep, priority=10))
