"""Forward chaining: rules are tried until none adds a fact. It gives conclusions with their reasons, and findings."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from tracetruth.analyzers.operations.formula import OR
from tracetruth.analyzers.operations.summaries import severities
from tracetruth.analyzers.profiling import profile as as_profile
from tracetruth.analyzers.rules.evaluation import Evaluator, RegionTable, Scope, matching, scope_of
from tracetruth.analyzers.rules.language import Rule, RuleSet, facts_in, in_rounds, load_rules
from tracetruth.analyzers.rules.terms import YES_OR_NO, Kind, Message, Term, shown
from tracetruth.data.columns import Ints
from tracetruth.data.finding import Finding
from tracetruth.support.errors import InputError

CONCLUSIONS_FORMAT = 1


@dataclass(frozen=True, eq=False)
class Conclusion:
    """One rule, found true of one combination of regions."""

    rule: str
    place: str
    regions: Mapping[str, str]
    """By variable."""
    conditions: tuple[str, ...]
    values: Mapping[str, float]
    """The numbers in the conditions, by the formula that gave each."""
    facts: tuple[str, ...]
    """What it asserts."""
    message: str
    advice: str
    reports: tuple[tuple[str, str], ...]
    """The kind and region of each finding that it stands for."""
    premises: tuple["Conclusion", ...]
    """The conclusions whose facts it used."""

    def chain(self) -> list["Conclusion"]:
        """This conclusion, then all that led to it, nearest first."""
        steps, seen = [self], {self}
        for step in steps:
            steps += [premise for premise in step.premises if premise not in seen]
            seen.update(step.premises)
        return steps

    def reasoning(self) -> Iterator[str]:
        """A line for each step of the chain."""
        for step in self.chain():
            known = [*step.regions.items(), *((name, shown(value)) for name, value in step.values.items())]
            values = ", ".join(f"{name} = {value}" for name, value in known)
            yield f"{step.rule}: {' and '.join(step.conditions)}" + (f", with {values}" if values else "")


@dataclass(frozen=True)
class NotApplicable:
    rule: str
    place: str
    missing: tuple[str, ...]
    """The metrics and metadata that it needs, itself or through the rules before it."""


@dataclass(frozen=True)
class Inference:
    """What a set of rules makes of one profile."""

    conclusions: tuple[Conclusion, ...]
    silent: tuple[str, ...]
    """The rules that were tried and held for no region."""
    not_applicable: tuple[NotApplicable, ...]

    def of_rule(self, name: str) -> list[Conclusion]:
        return [conclusion for conclusion in self.conclusions if conclusion.rule.lower() == name.lower()]

    def document(self) -> dict[str, Any]:
        """As JSON. A conclusion's `premises` are positions in `conclusions`."""
        position = {conclusion: number for number, conclusion in enumerate(self.conclusions)}
        entries = [
            {
                **vars(conclusion),
                "values": {name: None if math.isnan(value) else value for name, value in conclusion.values.items()},
                "reports": [{"kind": kind, "region": region} for kind, region in conclusion.reports],
                "premises": [position[premise] for premise in conclusion.premises],
            }
            for conclusion in self.conclusions
        ]
        others = {"silent": self.silent, "not_applicable": [vars(entry) for entry in self.not_applicable]}
        return {"format": CONCLUSIONS_FORMAT, "conclusions": entries, **others}


# As alike as `severty` is to `severity`.
_LIKENESS_OF_A_SLIP = 0.85


def apply_rules(source: object, *, rules: RuleSet | str | Path | Sequence[str | Path] = ()) -> Inference:
    """What rules conclude about a profile or a trace, or a file that holds one. By default, the paper's rules.

    `rules` are files or names of shipped sets, which share their definitions and facts.

    >>> profile = tracetruth.simulate("alignment-static").data
    >>> len(apply_rules(profile, rules="load-imbalance").of_rule("new schedule"))
    1
    """
    if not isinstance(rules, RuleSet):
        rules = load_rules(rules) if isinstance(rules, str | Path) else load_rules(*rules)
    rounds = in_rounds(rules.rules)
    evaluator = Evaluator(RegionTable(as_profile(source)))
    _refuse_slips(rules, evaluator.table)
    missing = _missing(rules.rules, evaluator)
    chainer = _Chainer(evaluator)
    for group in rounds:
        chainer.run([rule for rule in group if not missing[rule]])
    fired = {conclusion.rule for conclusion in chainer.conclusions}
    return Inference(
        tuple(chainer.conclusions),
        tuple(rule.name for rule in rules.rules if not missing[rule] and rule.name not in fired),
        tuple(NotApplicable(rule.name, rule.place, tuple(needs)) for rule, needs in missing.items() if needs),
    )


def _refuse_slips(rules: RuleSet, table: RegionTable) -> None:
    """A name that is no metric here, and nearly a function or fact, is a mistake and not a missing counter."""
    for name, place, others in rules.possible_slips:
        if table.has(name):
            continue
        if name.lower() in others:
            raise InputError(f'{place}: {name} is used before its "let". Move the definition up.')
        near = get_close_matches(name.lower(), sorted(others), 1, _LIKENESS_OF_A_SLIP)
        is_like_a_counter = name.isupper()
        if near and not is_like_a_counter:
            raise InputError(f"{place}: There is no function, fact or metric {name!r}. Did you mean {near[0]!r}?")


def _missing(rules: tuple[Rule, ...], evaluator: Evaluator) -> dict[Rule, list[str]]:
    """What each rule lacks. A rule also lacks what keeps a fact that it asks about from ever being asserted."""
    missing = {rule: [name for term in rule.formulas for name in evaluator.missing(term)] for rule in rules}
    asserting: dict[str, list[Rule]] = {}
    for rule in rules:
        for fact in rule.asserts:
            asserting.setdefault(fact.name, []).append(rule)

    def lacks(term: Term) -> list[str]:
        if term.kind is Kind.FACT:
            return min((missing[rule] for rule in asserting[term.name]), key=len)
        parts = [lacks(operand) for operand in term.operands]
        return min(parts, key=len) if term.operator is OR else [name for part in parts for name in part]

    before = None
    while before != missing:
        before = dict(missing)
        for rule in rules:
            needs = [*missing[rule], *(name for condition in rule.conditions for name in lacks(condition))]
            missing[rule] = list(dict.fromkeys(needs))
    return missing


class _Chainer:
    def __init__(self, evaluator: Evaluator) -> None:
        self.conclusions: list[Conclusion] = []
        self._evaluator = evaluator
        self._fired: dict[Rule, set[tuple[int, ...]]] = {}
        self._support: dict[tuple[str, int], Conclusion] = {}

    def run(self, rules: list[Rule]) -> None:
        due = rules
        while due:
            grown = {fact.name for rule in due if self._fire(rule) for fact in rule.asserts}
            due = [rule for rule in rules if grown & {fact.name for fact in _facts_asked(rule)}]

    def _fire(self, rule: Rule) -> bool:
        fired = self._fired.setdefault(rule, set())
        new = [
            combination
            for combination in map(tuple, matching(rule, self._evaluator).tolist())
            if combination not in fired
        ]
        if not new:
            return False
        fired.update(new)
        combinations = np.array(new, dtype=np.int64).reshape(len(new), len(rule.variables))
        conclusions = list(self._conclude(rule, combinations))
        self.conclusions += conclusions
        for fact in rule.asserts:
            keys = self._keys(fact, scope_of(rule.variables, combinations), len(new))
            self._evaluator.facts.setdefault(fact.name, set()).update(keys)
            for key, conclusion in zip(keys, conclusions, strict=True):
                self._support.setdefault((fact.name, key), conclusion)
        return True

    def _conclude(self, rule: Rule, combinations: Ints) -> Iterator[Conclusion]:
        scope, count = scope_of(rule.variables, combinations), len(combinations)
        numbers = {term.text: self._numbers(term, scope, count) for each in rule.conditions for term in _shown(each)}
        asked = [(fact.name, self._keys(fact, scope, count)) for fact in _facts_asked(rule)]
        messages, advice = (self._texts(text, scope, count) for text in (rule.message, rule.advice))
        for row, combination in enumerate(combinations.tolist()):
            regions = dict(zip(rule.variables, map(self._evaluator.table.name, combination), strict=True))
            premises = (self._support.get((name, keys[row])) for name, keys in asked)
            yield Conclusion(
                rule.name,
                rule.place,
                regions,
                tuple(f"({term.text})" if term.operator is OR else term.text for term in rule.conditions),
                {text: values[row] for text, values in numbers.items()},
                tuple(f"{f.name}({', '.join(regions.get(r.name, r.name) for r in f.operands)})" for f in rule.asserts),
                messages[row],
                advice[row],
                tuple((kind, regions[variable]) for kind, variable in rule.reports),
                tuple(dict.fromkeys(premise for premise in premises if premise)),
            )

    def _keys(self, fact: Term, scope: Scope, count: int) -> list[int]:
        return list(np.broadcast_to(self._evaluator.keys(fact, scope), count).tolist())

    def _numbers(self, term: Term, scope: Scope, count: int) -> list[float]:
        return list(np.broadcast_to(self._evaluator.value(term, scope)[:, 0], count).tolist())

    def _texts(self, message: Message, scope: Scope, count: int) -> list[str]:
        columns = [[""] * count]
        for part in message:
            if isinstance(part, str):
                columns.append([part] * count)
            elif part.term.kind is Kind.TEXT:
                columns.append([part.term.name] * count)
            elif part.term.kind is Kind.REGION:
                rows = np.broadcast_to(self._evaluator.rows(part.term, scope), count)
                columns.append([self._evaluator.table.name(row) for row in rows])
            else:
                columns.append([shown(value, part.number_format) for value in self._numbers(part.term, scope, count)])
        return ["".join(pieces) for pieces in zip(*columns, strict=True)]


def _facts_asked(rule: Rule) -> list[Term]:
    return [fact for condition in rule.conditions for fact, _ in facts_in(condition)]


def _shown(term: Term) -> Iterator[Term]:
    """The parts of a condition whose values a reader would ask for."""
    if term.operator:
        for operand in term.operands:
            yield from _shown(operand)
    elif term.kind in (Kind.METRIC, Kind.DERIVED) or (term.kind is Kind.FUNCTION and term.name not in YES_OR_NO):
        yield term


def rule_findings(source: object, rules: RuleSet) -> list[Finding]:
    """Each has a kind and a region. The longest region comes first."""
    profile = as_profile(source)
    findings: dict[tuple[str, str], Finding] = {}
    for conclusion in apply_rules(profile, rules=rules).conclusions:
        chain = conclusion.chain()
        for kind, region in conclusion.reports:
            finding = Finding(
                kind=kind,
                region=region,
                explanation=next((step.message for step in chain if step.message), conclusion.rule),
                advice=next((step.advice for step in chain if step.advice), ""),
                evidence={"rules": list(conclusion.reasoning())},
            )
            findings.setdefault((kind, region), finding)
    severity = severities(profile)
    return [findings[key] for key in sorted(findings, key=lambda key: -severity.get(key[1], 0.0))]
