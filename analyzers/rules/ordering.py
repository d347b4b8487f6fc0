"""The order in which rules are tried, so that `not slow(r)` is asked only when every `slow` is known."""

from tracetruth.analyzers.operations.formula import AND, OR
from tracetruth.analyzers.rules.language import Rule
from tracetruth.analyzers.rules.terms import Kind, Term
from tracetruth.support.errors import InputError


def facts_in(term: Term, *, negated: bool = False) -> list[tuple[Term, bool]]:
    """The facts that a term asks about, each with whether its absence may be what makes the term true."""
    if term.kind is Kind.FACT:
        return [(term, negated)]
    negated = negated or term.operator not in (AND, OR)
    return [fact for operand in term.operands for fact in facts_in(operand, negated=negated)]


def in_rounds(rules: tuple[Rule, ...]) -> list[list[Rule]]:
    """Groups of rules, each of which runs to its fixpoint before the next begins."""
    level_of_fact: dict[str, int] = {}
    levels = dict.fromkeys(rules, 0)
    changed = True
    while changed:
        changed = False
        for rule in rules:
            used = [fact for condition in rule.conditions for fact in facts_in(condition)]
            levels[rule] = max((level_of_fact.get(fact.name, 0) + negated for fact, negated in used), default=0)
            if levels[rule] > len(rules) and any(negated for _, negated in used):
                raise InputError(
                    f"{rule.place}: The rule {rule.name!r} asks for the absence of a fact that depends on such an "
                    'absence itself, so there is no one answer. Remove a "not" from the circle.'
                )
            for fact in rule.asserts:
                if level_of_fact.get(fact.name, 0) < levels[rule]:
                    level_of_fact[fact.name], changed = levels[rule], True
    return [[rule for rule in rules if levels[rule] == level] for level in sorted(set(levels.values()))]
