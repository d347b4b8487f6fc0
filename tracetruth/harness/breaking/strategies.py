"""Hypothesis strategies for scenarios and cases, which shrink towards few ranks, iterations and causes."""

from collections.abc import Mapping
from dataclasses import replace
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from tracetruth.ground_truth.case import Case, simulate
from tracetruth.harness import defaults
from tracetruth.scenarios.draws import WAYS, drawn
from tracetruth.scenarios.scenario import Scenario
from tracetruth.scenarios.suite import Generated, SuiteSource, load_suite
from tracetruth.support.errors import InputError

if TYPE_CHECKING:
    from hypothesis.strategies import DrawFn, SearchStrategy

SEEDS = 1000
_STEPS = 32


def scenario_strategy(
    suite: SuiteSource,
    *,
    fewest_ranks: int = defaults.FEWEST_RANKS,
    fewest_iterations: int = defaults.FEWEST_ITERATIONS,
) -> "SearchStrategy[Scenario]":
    """The scenarios of a suite, or one scenario, with each drawn value left to Hypothesis and at any smaller size.

    A smaller one may be invalid, as when its cause names a rank that is gone; `case_strategy` rejects those.
    Sizes shrink as far as `fewest_ranks` and `fewest_iterations`.

    >>> from hypothesis import find
    >>> find(scenario_strategy("any-delay", fewest_ranks=3), lambda scenario: True).tables["program"]["ranks"]
    3
    """
    if find_spec("hypothesis") is None:
        raise InputError("This needs Hypothesis. Install it with: pip install 'tracetruth[search]'")
    from hypothesis import strategies as st

    exam = load_suite(suite)
    templates = [entry.scenario.changed(entry.settings) for entry in exam.entries if isinstance(entry, Generated)]
    if not templates:
        raise InputError(f"{exam.name} has only recorded runs, which cannot be varied.")
    for template in templates:
        drawn(template)  # A draw that is written wrongly gets its usual message.
    floors = {"ranks": fewest_ranks, "threads": fewest_ranks, "iterations": fewest_iterations}
    return st.sampled_from(range(len(templates))).flatmap(
        lambda index: st.composite(_variation)(templates[index], floors)
    )


def case_strategy(
    suite: SuiteSource,
    *,
    fewest_ranks: int = defaults.FEWEST_RANKS,
    fewest_iterations: int = defaults.FEWEST_ITERATIONS,
) -> "SearchStrategy[Case]":
    """The simulated cases of `scenario_strategy(suite, ...)`.

    >>> from hypothesis import given, settings
    >>> @settings(max_examples=2, deadline=None, database=None)
    ... @given(case_strategy("any-slight-delay"))
    ... def test_no_cause_costs_more_than_the_run(case):
    ...     assert all(cause.impact_s <= case.truth.runtime_s for cause in case.truth.causes)
    >>> test_no_cause_costs_more_than_the_run()
    """
    return scenario_strategy(suite, fewest_ranks=fewest_ranks, fewest_iterations=fewest_iterations).map(_simulated)


def _simulated(scenario: Scenario) -> Case:
    from hypothesis import reject

    try:
        return simulate(scenario)
    except InputError:
        reject()


def _variation(draw: "DrawFn", template: Scenario, floors: Mapping[str, int]) -> Scenario:
    from hypothesis import strategies as st

    # Hypothesis makes its earliest choices simplest, so the sizes come first.
    table = template.tables.get("program")
    program = dict(table) if isinstance(table, Mapping) else {}
    before = dict(program)
    for key in (key for key in floors if key in program):
        size = max(_sizes(program[key]), default=0)
        if size > floors[key]:
            program[key] = draw(st.integers(floors[key], size))
    tables = _drawn(draw, {**template.tables, **({"program": program} if program else {})})
    if isinstance(causes := tables.get("cause"), list):
        kept = [cause for cause in causes if len(causes) == 1 or draw(st.integers(0, 3))]
        tables["cause"] = [_fitted(cause, before, program) if isinstance(cause, Mapping) else cause for cause in kept]
    return replace(template, tables={**tables, "seed": draw(st.integers(1, SEEDS))})


def _sizes(value: Any) -> list[int]:
    if isinstance(value, Mapping):
        return [size for way in WAYS for option in value.get(way, ()) for size in _sizes(option)]
    return [value] if isinstance(value, int) else []


def _drawn(draw: "DrawFn", value: Any) -> Any:
    from hypothesis import strategies as st

    if isinstance(value, list):
        return [_drawn(draw, item) for item in value]
    if not isinstance(value, Mapping):
        return value
    way = next(iter(value), None)
    if len(value) != 1 or way not in WAYS:
        return {key: _drawn(draw, item) for key, item in value.items()}
    if way == "choose":
        return _drawn(draw, draw(st.sampled_from(value[way])))
    low, high = _drawn(draw, value[way])
    if isinstance(low, int) and isinstance(high, int):
        return draw(st.integers(low, high))
    # Steps and not floats, which would take hundreds of simulations to shrink digit by digit.
    position = draw(st.integers(0, _STEPS)) / _STEPS
    return float(f"{low + (high - low) * position if way == 'between' else low * (high / low) ** position:.4g}")


def _fitted(cause: Mapping[str, Any], before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Any]:
    """A cause with the ranks, threads and iterations that it lists moved to the same places in the smaller run."""
    fitted = dict(cause)
    for key in ("ranks", "threads", "iterations"):
        listed, old, new = cause.get(key), before.get(key), after.get(key)
        if isinstance(listed, list) and isinstance(old, int) and isinstance(new, int):
            moved = [index * new // old for index in listed]
            fitted[key] = moved if key == "iterations" else sorted(set(moved))
    return fitted
