"""Rule files as rules, in the order in which they are tried. Every mistake is reported with its line."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from tracetruth.analyzers.operations.formula import AND, OR, parse_formula
from tracetruth.analyzers.rules.terms import (
    BUILT_IN,
    CURRENT,
    VARIABLE,
    Field,
    Kind,
    Message,
    Term,
    Vocabulary,
    parse_message,
    region_term,
)
from tracetruth.data.finding import KINDS
from tracetruth.support.errors import InputError, known_name, unknown_name
from tracetruth.support.text import as_word, check_format, read_text

IN_A_RULE = ("if", "assert", "say", "advice", "report")
KEYWORDS = ("format", "let", "rule", *IN_A_RULE)

_LINE = re.compile(r"(?:then\b:?\s*)?(\w*)\s*:?\s*(.*)", re.IGNORECASE | re.DOTALL)
_COMMENT_OR_TEXT = re.compile(r"""("[^"]*"|'[^']*')|#.*""")
_PROSE = ("rule", "say", "advice")
_CONNECTIVES = ("and", "or")


@dataclass(frozen=True)
class Statement:
    keyword: str
    text: str
    place: str
    """The file and line, for messages."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Name the place in any error from the block."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def statements_in(text: str, source: str) -> list[Statement]:
    """A formula goes on while a parenthesis is open, and on lines that begin with `and` or `or`."""
    statements: list[Statement] = []
    for number, raw in enumerate(text.split("\n"), 1):
        line, place = raw.strip(), f"{source}, line {number}"
        if not line or line.startswith("#") or line.lower().rstrip(":") == "then":
            continue
        keyword, rest = _split(line)
        last = statements[-1] if statements else None
        if last and keyword not in KEYWORDS and _goes_on(last, keyword):
            statements[-1] = replace(last, text=f"{last.text} {_uncommented(line)}")
        elif keyword in KEYWORDS:
            statements.append(Statement(keyword, rest if keyword in _PROSE else _uncommented(rest), place))
        else:
            raise InputError(f"{place}: {unknown_name('keyword', keyword or line[:20], KEYWORDS)}")
    return statements


def _split(line: str) -> tuple[str, str]:
    match = _LINE.fullmatch(line)
    assert match is not None, "every part of the pattern is optional"
    return match[1].lower(), match[2]


def _uncommented(text: str) -> str:
    return _COMMENT_OR_TEXT.sub(lambda match: match[1] or "", text).strip().rstrip(";")


def _goes_on(last: Statement, first_word: str) -> bool:
    if last.keyword not in ("if", "let"):
        return False
    code = _COMMENT_OR_TEXT.sub("", last.text).lower()
    is_open = code.count("(") > code.count(")") or code.endswith((" and", " or"))
    return is_open or first_word in _CONNECTIVES


RULES_FORMAT = 1
DEFAULT_RULES = ("load-imbalance", "memory")
MOST_REGIONS_IN_A_FACT = 3

_LET = re.compile(r"([^\W\d]\w*)\s*(?:\(\s*r\s*\))?\s*=(?!=)(.*)", re.IGNORECASE | re.DOTALL)
_REPORT = re.compile(r"(.+?)\s+in\s+(\w+)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    place: str
    conditions: tuple[Term, ...]
    """All must hold."""
    asserts: tuple[Term, ...]
    message: Message
    advice: Message
    reports: tuple[tuple[str, str], ...]
    """The kind of each finding that the rule stands for, and the variable that names its region."""

    @property
    def variables(self) -> list[str]:
        return sorted({variable for term in self.conditions for variable in term.variables})

    @property
    def formulas(self) -> list[Term]:
        return [*self.conditions, *(part.term for part in (*self.message, *self.advice) if isinstance(part, Field))]


@dataclass(frozen=True, eq=False)
class RuleSet:
    """Rules that were read and checked, ready for `apply_rules`."""

    rules: tuple[Rule, ...]
    possible_slips: tuple[tuple[str, str, frozenset[str]], ...]
    """Each name that was taken for a metric, its place, and the names that could have been meant there."""


def shipped_rules() -> dict[str, Path]:
    return {path.stem: path for path in sorted(Path(__file__).parent.glob("*.rules"))}


def load_rules(*sources: str | Path) -> RuleSet:
    """The rules in these files or shipped sets, which share their definitions and facts. By default, the paper's."""
    return rules_in(rule_texts(*sources))


def rule_texts(*sources: str | Path) -> dict[str, str]:
    """The text of each file or shipped set, by the name that messages give it."""
    texts = {}
    for source in dict.fromkeys(sources or DEFAULT_RULES):
        path = Path(source)
        if not path.is_file() and not path.suffix and len(path.parts) == 1:
            name = known_name("rule file or shipped set of rules", str(source), shipped_rules())
            path, source = shipped_rules()[name], f"{name}.rules"
        texts[str(source)] = read_text(path)
    return texts


def parse_rules(text: str, *, source: str = "rules") -> RuleSet:
    """The rules in a text, which messages call `source`."""
    return rules_in({source: text})


def rules_in(texts: Mapping[str, str]) -> RuleSet:
    files = [statements_in(text, source) for source, text in texts.items()]
    statements = [statement for file in files for statement in file]
    facts = _facts(statements)
    derived: dict[str, Term] = {}
    rules: dict[str, Rule] = {}
    slips = []
    defined = {_LET.sub(r"\1", each.text).lower() for each in statements if each.keyword == "let"}
    names = BUILT_IN | facts.keys() | defined
    for head, *body in (block for file in files for block in _blocks(file)):
        if head.keyword == "rule":
            rule, formulas = _rule(head, body, Vocabulary(derived, facts))
            if rules.setdefault(rule.name.lower(), rule) is not rule:
                raise InputError(f"{head.place}: There is already a rule named {rule.name!r}. Rename one of them.")
            slips += [(metric, place, names) for place, term in formulas for metric in _metrics(term)]
        elif head.keyword == "let":
            with at(head.place):
                name, derived[name] = _definition(head.text, Vocabulary(derived, facts))
            slips += [(metric, head.place, names - {name}) for metric in _metrics(derived[name])]
        else:
            _check_version(head)
    if not rules:
        raise InputError(f'{", ".join(texts)} holds no rule. One begins with a line such as "rule slow solver".')
    return RuleSet(tuple(rules.values()), tuple(slips))


def _check_version(statement: Statement) -> None:
    text = statement.text.lstrip("= ")
    check_format({"format": int(text) if re.fullmatch(r"\d{1,9}", text) else text}, RULES_FORMAT, statement.place)


def _metrics(term: Term) -> list[str]:
    return [part.name for part in term.walk() if part.kind is Kind.METRIC]


def _blocks(statements: Sequence[Statement]) -> list[list[Statement]]:
    blocks: list[list[Statement]] = []
    for statement in statements:
        if statement.keyword not in IN_A_RULE:
            blocks.append([statement])
        elif blocks and blocks[-1][0].keyword == "rule":
            blocks[-1].append(statement)
        else:
            raise InputError(f'{statement.place}: "{statement.keyword}" belongs to a rule. Put "rule NAME" above it.')
    return blocks


def _check_free(name: str, taken: bool) -> None:
    if taken or name in BUILT_IN or VARIABLE.fullmatch(name):
        raise InputError(f"The name {name} is already in use. Choose another.")


def _asserted(text: str) -> Iterator[tuple[str, ast.expr]]:
    node = parse_formula(text)
    for fact in node.elts if isinstance(node, ast.Tuple) else _conjuncts(node):
        match fact:
            case ast.Name(name) | ast.Call(ast.Name(name), _, []):
                yield name.lower(), fact
            case _:
                raise InputError(f"{ast.unparse(fact)[:80]} is not a fact. Write one such as slow(r).")


def _facts(statements: list[Statement]) -> dict[str, int]:
    """Gathered first, because a rule may use a fact that a later one asserts."""
    facts: dict[str, int] = {}
    for statement in (each for each in statements if each.keyword == "assert"):
        with at(statement.place):
            for name, node in _asserted(statement.text):
                _check_free(name, taken=False)
                count = len(node.args) if isinstance(node, ast.Call) else 0
                if count > MOST_REGIONS_IN_A_FACT:
                    raise InputError(f"A fact is about at most {MOST_REGIONS_IN_A_FACT} regions.")
                if facts.setdefault(name, count) != count:
                    raise InputError(f"{name} is asserted of {count} regions here, and of {facts[name]} above.")
    return facts


def _definition(text: str, vocabulary: Vocabulary) -> tuple[str, Term]:
    if (match := _LET.fullmatch(text)) is None:
        raise InputError('A definition reads "let NAME = FORMULA", such as let ipc = PAPI_TOT_INS / PAPI_TOT_CYC.')
    name, term = match[1].lower(), vocabulary.term(parse_formula(match[2]))
    _check_free(name, taken=name in vocabulary.derived or name in vocabulary.facts)
    if term.variables - {CURRENT} or any(part.kind is Kind.FACT for part in term.walk()):
        raise InputError("A definition is about one region, r, and uses no facts. Move the rest into a rule.")
    return name, term


def _conjuncts(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BoolOp) and isinstance(node.op, ast.And):
        return [part for value in node.values for part in _conjuncts(value)]
    return [node]


def _rule(head: Statement, body: list[Statement], vocabulary: Vocabulary) -> tuple[Rule, list[tuple[str, Term]]]:
    """The rule, and each of its formulas with its place."""
    terms: dict[str, list[Term]] = {"if": [], "assert": []}
    texts: dict[str, Message] = {"say": (), "advice": ()}
    reports, formulas = [], []
    for statement in body:
        keyword = statement.keyword
        with at(statement.place):
            if keyword in texts:
                message = parse_message(statement.text, vocabulary)
                texts[keyword] += (" ", *message) if texts[keyword] else message
                used = [part.term for part in message if isinstance(part, Field)]
            elif keyword == "report":
                kind, region = _report(statement.text)
                reports.append((kind, region.name))
                used = [region]
            else:
                used = _terms(statement, vocabulary)
                terms[keyword] += used
        formulas += [(statement.place, term) for term in used]
    name = head.text.partition(" #")[0].strip(" \t:\"'")
    rule = Rule(
        name, head.place, tuple(terms["if"]), tuple(terms["assert"]), texts["say"], texts["advice"], tuple(reports)
    )
    _check_whole(rule, formulas)
    return rule, formulas


def _terms(statement: Statement, vocabulary: Vocabulary) -> list[Term]:
    if statement.keyword == "if":
        return [vocabulary.term(node) for node in _conjuncts(parse_formula(statement.text))]
    facts = [vocabulary.term(node) for _, node in _asserted(statement.text)]
    if any(operand.kind is Kind.TEXT for fact in facts for operand in fact.operands):
        raise InputError(
            'A fact is asserted of r, r1 to r9, or main. To name a region, add matches(r, "name") to "if".'
        )
    return facts


def _report(text: str) -> tuple[str, Term]:
    if (match := _REPORT.fullmatch(text)) is None or not VARIABLE.fullmatch(match[2].lower()):
        raise InputError('A report reads "report KIND in r", such as report imbalance in r.')
    return known_name("kind of finding", as_word(match[1]), KINDS), region_term(ast.Name(match[2]))


def _check_whole(rule: Rule, formulas: list[tuple[str, Term]]) -> None:
    if not rule.name:
        raise InputError(f'{rule.place}: The rule needs a name, as in "rule slow solver".')
    if not rule.conditions:
        raise InputError(f'{rule.place}: The rule {rule.name!r} has no condition. Add a line that begins with "if".')
    if not (rule.asserts or rule.message or rule.advice or rule.reports):
        raise InputError(f'{rule.place}: The rule {rule.name!r} concludes nothing. Add a "say" or an "assert" line.')
    for place, term in formulas:
        if CURRENT in term.variables and len(rule.variables) > 1:
            raise InputError(
                f"{place}: In a rule about several regions, say which {term.text} means: r1, r2 and so on."
            )
        if unbound := term.variables - set(rule.variables):
            raise InputError(f"{place}: No condition of the rule {rule.name!r} says which region {min(unbound)} is.")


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
