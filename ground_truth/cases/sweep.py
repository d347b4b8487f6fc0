"""A case that is a scaling experiment: a program's runs, or formulas, at the points of a sweep."""

from tracetruth.ground_truth.case import CASE_MAKERS, Case, CaseMaker
from tracetruth.scenarios.scenario import Scenario


def make_sweep(scenario: Scenario) -> Case:
    from tracetruth.ground_truth.sweeps.from_formulas import formula_case
    from tracetruth.ground_truth.sweeps.from_program import program_case

    return formula_case(scenario) if "formulas" in scenario.tables else program_case(scenario)


CASE_MAKERS.add("sweep", CaseMaker(make_sweep, priority=10))
CASE_MAKERS.add("formulas", CaseMaker(make_sweep, priority=10))
