"""The combinations of regions for which a rule's conditions hold."""

import numpy as np

from tracetruth.analyzers.operations.formula import is_true
from tracetruth.analyzers.rules.evaluation import Evaluator, Scope
from tracetruth.analyzers.rules.language import Rule
from tracetruth.analyzers.rules.terms import Term
from tracetruth.data.columns import Ints
from tracetruth.support.limits import Limit

COMBINATIONS = Limit("combinations of regions to try", "TRACETRUTH_MAX_RULE_COMBINATIONS", 50_000_000)
MATCHES = Limit("combinations of regions that hold", "TRACETRUTH_MAX_RULE_MATCHES", 200_000)
# Combinations times threads in one step, which bounds the memory.
_CELLS_AT_ONCE = 2_000_000


def scope_of(rule_variables: list[str], combinations: Ints) -> Scope:
    return Scope(dict(zip(rule_variables, combinations.T, strict=True)))


def matching(rule: Rule, evaluator: Evaluator) -> Ints:
    """A row for each combination, a column for each variable. Different variables are different regions."""
    source = f"{rule.place}: The rule {rule.name!r}"
    found = _kept(np.zeros((1, 0), np.int64), [], [term for term in rule.conditions if not term.variables], evaluator)
    for count, variable in enumerate(rule.variables, 1):
        bound = rule.variables[:count]
        due = [term for term in rule.conditions if variable in term.variables and term.variables <= set(bound)]
        alone = [term for term in due if len(term.variables) == 1]
        regions = _kept(np.arange(evaluator.table.main).reshape(-1, 1), [variable], alone, evaluator)
        COMBINATIONS.check(len(found) * len(regions), source)
        step = max(1, _CELLS_AT_ONCE // (max(len(regions), 1) * len(evaluator.table.profile.locations)))
        joins = [term for term in due if term not in alone]
        parts = [
            _kept(_crossed(found[start : start + step], regions), bound, joins, evaluator)
            for start in range(0, len(found), step)
        ]
        found = np.concatenate(parts) if parts else np.zeros((0, count), np.int64)
    MATCHES.check(len(found), source)
    return found


def _crossed(combinations: Ints, regions: Ints) -> Ints:
    crossed = np.hstack([combinations.repeat(len(regions), axis=0), np.tile(regions, (len(combinations), 1))])
    distinct: Ints = crossed[(crossed[:, :-1] != crossed[:, -1:]).all(axis=1)]
    return distinct


def _kept(combinations: Ints, variables: list[str], conditions: list[Term], evaluator: Evaluator) -> Ints:
    for condition in conditions:
        if len(combinations):
            holds = is_true(evaluator.value(condition, scope_of(variables, combinations)))[:, 0]
            combinations = combinations[np.broadcast_to(holds, len(combinations))]
    return combinations
