"""Two versions of a program, each run several times: a scenario with a `[pair]` table.

Only the later version has the scenario's causes. Every run has noise of its own.
"""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean, median
from typing import Annotated

from pydantic import Field

from tracetruth.data.pair import Pair
from tracetruth.data.truth import Truth, unsteady_machine
from tracetruth.ground_truth.case import CASE_MAKERS, Case, CaseMaker
from tracetruth.model.time_profile import time_profile
from tracetruth.scenarios.runs import injections_of, run_tables, setup_of
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.cause import Cause
from tracetruth.simulator.engine.running import Run, run
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import key_of
from tracetruth.support.text import Settings, validate

Count = Annotated[int, Field(ge=1, le=100)]


class PairTable(Settings):
    before: Count = 3
    """The number of runs of the earlier version."""
    after: Count = 3
    machine_slowdown: Annotated[float, Field(gt=0)] = 1.0
    """The later version runs on cores that take this many times as long. That is no cause."""


def make_pair(scenario: Scenario) -> Case:
    pair = validate(PairTable, scenario.tables["pair"], f"{scenario.name}, [pair]")
    single = replace(scenario, tables={name: table for name, table in scenario.tables.items() if name != "pair"})
    tables, setup = run_tables(single), setup_of(single)
    if setup.recorded:
        raise InputError("A [pair] needs a program, since a replayed trace has the same noise in every run.")
    survey = run(setup).survey
    injections = injections_of(single, setup, survey)
    causes = injections.causes[: len(tables.cause)]

    def repetition(number: int, present: Sequence[Cause]) -> Run:
        # Effects draw from the seed, but so may the program, which must stay the same.
        own = replace(setup, seed=key_of(f"{setup.seed}/{number}"), noise_draw=number)
        for effect in injections.effects:
            own = effect.present(own, survey)
        own = replace(own, seed=setup.seed)
        if number >= pair.before:
            speed = own.machine.speed / pair.machine_slowdown
            own = replace(own, machine=own.machine.model_copy(update={"speed": speed}))
        for cause in present:
            own = cause.present(own, survey)
        return run(own)

    later = range(pair.before, pair.before + pair.after)
    before, after = [repetition(each, ()) for each in range(pair.before)], [repetition(each, causes) for each in later]
    runtime_s, true_causes = mean(each.runtime_s for each in after), []
    for cause in causes:
        without_s = mean(repetition(each, [one for one in causes if one is not cause]).runtime_s for each in later)
        true_causes.append(cause.describe(survey).model_copy(update={"impact_s": round(runtime_s - without_s, 9)}))
    truth = {
        "runtime_s": median(each.runtime_s for each in after),
        "ranks": setup.ranks,
        "threads": setup.threads,
        "iterations": survey.iterations or None,
        "causes": sorted(true_causes, key=lambda cause: -(cause.impact_s or 0.0)),
        "background": unsteady_machine(setup.ranks),
        "scenario": {**injections.scenario.tables, "pair": scenario.tables["pair"]},
    }
    as_profile = tables.output.data == "profile"
    sides = (tuple(time_profile(each.trace) if as_profile else each.trace for each in side) for side in (before, after))
    return Case(Pair(*sides), Truth.model_validate(truth))


CASE_MAKERS.add("pair", CaseMaker(make_pair, priority=2))
