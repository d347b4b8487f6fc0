"""A rule file's formulas with every name resolved, and the `say` and `advice` texts that show them."""

import ast
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

from tracetruth.analyzers.operations.formula import (
    DEEPEST,
    FUNCTIONS,
    Operator,
    not_allowed,
    number_of,
    operation_of,
    parse_formula,
)
from tracetruth.support.errors import InputError
from tracetruth.support.wording import duration

MAIN = "main"
CURRENT = "r"
"""The region that a name without one refers to."""
VARIABLE = re.compile(r"r\d?")

ACROSS_THREADS = ("mean", "median", "stddev", "min", "max", "sum")
# The arguments of each built-in function, in each of its forms: a region, a value, or a text.
SIGNATURES = {
    **dict.fromkeys((*ACROSS_THREADS, "inclusive"), ("v",)),
    **dict.fromkeys(("severity", "is_user", "is_mpi", "is_openmp"), ("r",)),
    **dict.fromkeys(("ranks", "threads"), ("",)),
    "calls": ("rr",),
    "correlation": ("rr", "rrt"),
    "matches": ("rt",),
    "metadata": ("t", "tt"),
    "first": tuple("v" * count for count in range(2, 9)),
}
YES_OR_NO = ("calls", "matches", "is_user", "is_mpi", "is_openmp")
BUILT_IN = frozenset({*SIGNATURES, *(name for name, _ in FUNCTIONS), MAIN})
_ARGUMENTS = {"r": "region", "v": "value", "t": '"text"'}


class Kind(Enum):
    NUMBER = auto()
    TEXT = auto()
    REGION = auto()
    """A variable, or the whole program."""
    OPERATOR = auto()
    FUNCTION = auto()
    METRIC = auto()
    DERIVED = auto()
    FACT = auto()


@dataclass(frozen=True, eq=False)
class Term:
    kind: Kind
    text: str
    """As it is shown to the user."""
    name: str = ""
    operands: tuple["Term", ...] = ()
    number: float = 0.0
    operator: Operator | None = None
    definition: "Term | None" = None
    """What a derived value stands for."""

    def walk(self) -> Iterator["Term"]:
        """This term and all within it, without looking into definitions."""
        yield self
        for operand in self.operands:
            yield from operand.walk()

    @cached_property
    def variables(self) -> frozenset[str]:
        return frozenset(term.name for term in self.walk() if term.kind is Kind.REGION and term.name != MAIN)

    @cached_property
    def depth(self) -> int:
        return 1 + max((term.depth for term in (*self.operands, self.definition) if term), default=0)


@dataclass(frozen=True)
class Vocabulary:
    """The names that a formula may use, in lower case. Any other name is a metric."""

    derived: Mapping[str, Term]
    facts: Mapping[str, int]
    """With the number of regions that each is about."""

    def term(self, node: ast.expr) -> Term:
        term = self._resolved(node, ast.unparse(node))
        if term.depth > DEEPEST:
            raise InputError(f"With its definitions, the formula is nested more than {DEEPEST} deep.")
        return term

    def _resolved(self, node: ast.expr, text: str) -> Term:
        if (number := number_of(node)) is not None:
            return Term(Kind.NUMBER, text, number=number)
        if operation := operation_of(node):
            return Term(Kind.OPERATOR, text, operands=tuple(map(self.term, operation[1])), operator=operation[0])
        match node:
            case ast.Name(name) if VARIABLE.fullmatch(name.lower()) or name.lower() == MAIN:
                raise InputError(f'{name} is a region, not a number. Write time({name}), or matches({name}, "name").')
            case ast.Name(name):
                return self._call(name, None, text)
            case ast.Call(ast.Name(name), arguments, []):
                return self._call(name, arguments, text)
        raise not_allowed(node)

    def _call(self, name: str, arguments: list[ast.expr] | None, text: str) -> Term:
        key, definition = name.lower(), self.derived.get(name.lower())
        if definition is not None:
            kind, forms = Kind.DERIVED, ["r"] if definition.variables else ["", "r"]
        elif key in self.facts:
            kind, forms = Kind.FACT, ["r" * self.facts[key]]
        elif key in BUILT_IN:
            counts = [count for function, count in FUNCTIONS if function == key]
            kind, forms = Kind.FUNCTION, [*SIGNATURES.get(key, ()), *("v" * count for count in counts)]
        elif arguments is None or (len(arguments) == 1 and is_region(arguments[0])):
            kind, forms, key = Kind.METRIC, ["r"], name
        else:
            known = ", ".join(sorted(BUILT_IN - {MAIN}))
            raise InputError(f"{text[:80]} is neither a metric of a region, as in time(r), nor a function: {known}.")
        if arguments is None:
            arguments = [ast.Name(CURRENT)] if forms == ["r"] else []
        form = next((form for form in forms if len(form) == len(arguments)), None)
        if form is None:
            usages = (f"{name}({', '.join(_ARGUMENTS[letter] for letter in form)})" for form in forms[:2])
            raise InputError(f"{text[:80]} has the wrong number of arguments. Write {' or '.join(usages)}.")
        operands = tuple(self._argument(*pair) for pair in zip(form, arguments, strict=True))
        return Term(kind, text, key, operands, definition=definition)

    def _argument(self, sort: str, node: ast.expr) -> Term:
        if sort == "v":
            return self.term(node)
        if sort == "r":
            return region_term(node)
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            return Term(Kind.TEXT, ast.unparse(node), node.value)
        raise InputError(f"{ast.unparse(node)[:80]} should be a text in quotation marks.")


def is_region(node: ast.expr) -> bool:
    if isinstance(node, ast.Name):
        return node.id.lower() == MAIN or bool(VARIABLE.fullmatch(node.id.lower()))
    return isinstance(node, ast.Constant) and isinstance(node.value, str)


def region_term(node: ast.expr) -> Term:
    text = ast.unparse(node)
    if not is_region(node):
        raise InputError(f'{text[:80]} is not a region. Write r, r1 to r9, main, or a "name" in quotation marks.')
    if isinstance(node, ast.Constant):
        return Term(Kind.TEXT, text, str(node.value))
    return Term(Kind.REGION, text, text.lower())


_PIECE = re.compile(r"\{\{|\}\}|\{([^{}]*)\}|[{}]|[^{}]+")
_FIELD = re.compile(r"""(.*?)(?::([^:"')]*))?""", re.DOTALL)
_NUMBER_FORMAT = re.compile(r"\+?,?(\.\d{1,2})?[feg%]|duration|")


@dataclass(frozen=True)
class Field:
    term: Term
    number_format: str = ""


Message = tuple[str | Field, ...]


def parse_message(text: str, vocabulary: Vocabulary) -> Message:
    if len(text) > 1 and text[0] == text[-1] == '"' and text.count('"') == 2:
        text = text[1:-1]
    pieces: list[str | Field] = []
    for match in _PIECE.finditer(text):
        if match[1] is not None:
            pieces.append(_field(match[1], vocabulary))
        elif match[0] in ("{", "}"):
            raise InputError(f"A {match[0]} has no partner. To show the brace itself, write it twice.")
        else:
            pieces.append(match[0][0] if match[0] in ("{{", "}}") else match[0])
    return tuple(pieces)


def _field(text: str, vocabulary: Vocabulary) -> Field:
    match = _FIELD.fullmatch(text)
    formula, number_format = (match[1], (match[2] or "").strip().lower()) if match else (text, "")
    if not _NUMBER_FORMAT.fullmatch(number_format):
        raise InputError(f"{number_format!r} is not a number format. Write one such as .2f, .1%, .3g or duration.")
    node = parse_formula(formula)
    return Field(region_term(node) if is_region(node) else vocabulary.term(node), number_format)


def shown(number: float, number_format: str = "") -> str:
    if math.isnan(number):
        return "unknown"
    return duration(number) if number_format == "duration" else format(number, number_format or ".4g")
