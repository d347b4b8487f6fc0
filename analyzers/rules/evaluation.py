"""The value of a term for many regions at once, and the combinations of regions for which a rule holds."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from tracetruth.analyzers.operations.formula import Operator, applied, is_true, metric_key
from tracetruth.analyzers.operations.summaries import clock_of, flat_values, standardised
from tracetruth.analyzers.rules.language import Rule
from tracetruth.analyzers.rules.terms import ACROSS_THREADS, CURRENT, MAIN, Kind, Term
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.profile import Profile
from tracetruth.data.trial import as_number, matches, metadata_value
from tracetruth.support.limits import Limit


class RegionTable:
    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self.names = profile.region_names
        self.main = len(self.names)
        """The row of the whole program. The one after it, all unknown, stands for a region that is not there."""
        self.size = self.main + 2
        self.clock = clock_of(profile)
        self._metrics = {metric_key(name): name for name in reversed(list(profile.values))}
        self._tables: dict[tuple[str, bool], Floats] = {}
        self._rows = {name.lower(): row for row, name in enumerate(self.names)}
        self._rows |= {name: row for row, name in enumerate(self.names)}
        edges = {(self._rows[path[-2]], self._rows[path[-1]]) for path in profile.callpaths if len(path) > 1}
        self.calls: Ints = np.array([caller * self.size + callee for caller, callee in edges], dtype=np.int64)

    def has(self, metric: str) -> bool:
        return metric_key(metric) in self._metrics

    def row(self, name: str) -> int:
        return self._rows.get(name, self._rows.get(name.lower(), self.main + 1))

    def name(self, row: int) -> str:
        return self.names[row] if row < self.main else "the whole program"

    def values(self, metric: str, *, inclusive: bool = False) -> Floats:
        name = self._metrics[metric_key(metric)]
        if (name, inclusive) not in self._tables:
            whole = self.profile.values[name].sum(axis=0)
            rows = [flat_values(self.profile, name, inclusive=inclusive), whole, np.full_like(whole, np.nan)]
            self._tables[name, inclusive] = np.vstack(rows)
        return self._tables[name, inclusive]


# Masked, so that a ratio is taken over the threads on which it has a value.
_ACROSS: dict[str, Operator] = dict(
    zip(ACROSS_THREADS, (np.ma.mean, np.ma.median, np.ma.std, np.ma.min, np.ma.max, np.ma.sum), strict=True)
)


@dataclass(frozen=True)
class Scope:
    bindings: Mapping[str, Ints]
    """For each variable, its region in each of the combinations being tried."""
    per_thread: bool = False
    """Within `max(...)` and its like, a metric is each thread's value. Elsewhere it is their mean."""
    inclusive: bool = False


class Evaluator:
    """Values have a row per combination of regions and a column per thread; either may be one that stands for all."""

    def __init__(self, table: RegionTable) -> None:
        self.table = table
        self.facts: dict[str, set[int]] = {}
        self._known: dict[object, Floats] = {}
        self._needs: dict[Term, list[str]] = {}

    def missing(self, term: Term) -> list[str]:
        """The metrics and metadata that the term needs and the profile lacks."""
        if term not in self._needs:
            parts = [self.missing(part) for part in (*term.operands, term.definition) if part]
            if term.kind is Kind.FUNCTION and term.name == "first":
                parts = [min(parts, key=bool)]
            self._needs[term] = list(dict.fromkeys([*self._lacking(term), *(name for part in parts for name in part)]))
        return self._needs[term]

    def _lacking(self, term: Term) -> list[str]:
        if term.kind is Kind.FUNCTION and term.name == "metadata":
            key = term.operands[0]
            return [f"the metadata {key.text}"] if metadata_value(self.table.profile, key.name) is None else []
        if term.kind is Kind.FUNCTION and term.name in ("severity", "correlation"):
            metric = self._measure(term)
            return [] if self.table.has(metric) else [metric]
        return [term.name] if term.kind is Kind.METRIC and not self.table.has(term.name) else []

    def _measure(self, term: Term) -> str:
        return term.operands[2].name if len(term.operands) > 2 else self.table.clock or "time"

    def rows(self, region: Term, scope: Scope) -> Ints:
        if region.kind is Kind.TEXT:
            return np.array([self.table.row(region.name)])
        return np.array([self.table.main]) if region.name == MAIN else scope.bindings[region.name]

    def keys(self, fact: Term, scope: Scope) -> Ints:
        """One number for each combination of the regions that a fact, or `calls`, is about."""
        keys = np.zeros(1, np.int64)
        for operand in fact.operands:
            keys = keys * self.table.size + self.rows(operand, scope)
        return keys

    def value(self, term: Term, scope: Scope) -> Floats:
        if term.operator:
            return applied(term.operator, [self.value(operand, scope) for operand in term.operands])
        if term.kind is Kind.NUMBER:
            return np.full((1, 1), term.number)
        if term.kind is Kind.FACT:
            return _column(np.isin(self.keys(term, scope), list(self.facts.get(term.name, ()))))
        if term.kind is Kind.FUNCTION:
            return self._function(term, scope)
        values = self._of_every_region(term, scope)
        return values[self.rows(term.operands[0], scope)] if len(values) > 1 else values

    def _of_every_region(self, term: Term, scope: Scope) -> Floats:
        key = (term.definition or term.name, scope.per_thread, scope.inclusive)
        if key not in self._known:
            if term.definition:
                values = self.value(term.definition, replace(scope, bindings={CURRENT: np.arange(self.table.size)}))
            else:
                values = self.table.values(term.name, inclusive=scope.inclusive)
            self._known[key] = values if scope.per_thread else values.mean(axis=1, keepdims=True)
        return self._known[key]

    def _function(self, term: Term, scope: Scope) -> Floats:
        name, operands, locations = term.name, term.operands, self.table.profile.locations
        if name in _ACROSS:
            values = self.value(operands[0], replace(scope, per_thread=True))
            by_thread = np.ma.masked_invalid(np.broadcast_to(values, (len(values), len(locations))))
            return _column(applied(lambda table: np.ma.filled(_ACROSS[name](table, axis=1), np.nan), [by_thread]))
        if name == "inclusive":
            return self.value(operands[0], replace(scope, inclusive=True))
        if name == "first":
            return self.value(next(operand for operand in operands if not self.missing(operand)), scope)
        if name in ("ranks", "threads"):
            return _column(len({location.rank for location in locations} if name == "ranks" else locations))
        if name == "metadata":
            text = metadata_value(self.table.profile, operands[0].name) or ""
            return _column(matches(text, operands[1].name) if len(operands) > 1 else as_number(text))
        return self._about_regions(term, scope)

    def _about_regions(self, term: Term, scope: Scope) -> Floats:
        table, rows = self.table, self.rows(term.operands[0], scope)
        if term.name == "calls":
            return _column(np.isin(self.keys(term, scope), table.calls))
        if term.name == "correlation":
            scores = standardised(table.values(self._measure(term), inclusive=scope.inclusive))
            return _column((scores[rows] * scores[self.rows(term.operands[1], scope)]).mean(axis=1))
        if term.name == "severity":
            means = table.values(self._measure(term), inclusive=scope.inclusive).mean(axis=1)
            return _column(applied(np.divide, [means[rows], means[table.main]]))
        if term.name == "matches":
            holds = [matches(name, term.operands[1].name) for name in table.names]
        else:
            holds = [f"is_{table.profile.region(name).paradigm}" == term.name for name in table.names]
        return _column(np.array([*holds, False, False])[rows])


def _column(values: object) -> Floats:
    return np.asarray(values, dtype=np.float64).reshape(-1, 1)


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
