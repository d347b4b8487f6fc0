"""Arithmetic that users write. Python's parser reads it, but nothing runs it: each node maps to a NumPy function."""

import ast
import re
import warnings
from collections.abc import Callable, Iterable
from functools import reduce
from typing import Any

import numpy as np

from tracetruth.data.columns import Flags, Floats
from tracetruth.support.errors import InputError

# Far more than a formula needs, and far less than would exhaust the stack.
DEEPEST = 100

Operator = Callable[..., Any]


def is_true(values: Floats) -> Flags:
    """A value that cannot be computed, such as a ratio to zero, makes a condition false."""
    truth: Flags = (values != 0) & ~np.isnan(values)
    return truth


_OPERATORS: dict[type, Operator] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: lambda left, right: (left < right) | (left > right),
    ast.Not: lambda operand: ~is_true(operand),
    ast.And: lambda *operands: reduce(np.logical_and, map(is_true, operands)),
    ast.Or: lambda *operands: reduce(np.logical_or, map(is_true, operands)),
}
AND, OR = _OPERATORS[ast.And], _OPERATORS[ast.Or]
FUNCTIONS: dict[tuple[str, int], Operator] = {
    ("abs", 1): np.abs,
    ("sqrt", 1): np.sqrt,
    ("log", 1): np.log,
    ("log2", 1): np.log2,
    ("log10", 1): np.log10,
    ("min", 2): np.minimum,
    ("max", 2): np.maximum,
}
"""By name and number of arguments."""

_QUOTES = str.maketrans(dict.fromkeys("\u201c\u201d\u201e", '"') | dict.fromkeys("\u2018\u2019", "'"))
_SIGNS = {"^": "**", "=": "==", "\u2264": "<=", "\u2265": ">=", "\u2260": "!=", "\u2212": "-", "\u00d7": "*"}
_THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}")
_TOKEN = re.compile(
    r"""("[^"]*"|'[^']*')|(#.*)|(\d+,\d+|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(\s*%)?|\w+|[<>!=]=|\*\*|\S"""
)


def parse_formula(text: str) -> ast.expr:
    """Also takes `AND`, `=` for `==`, `^` for a power, `5%`, and a decimal comma where it cannot part arguments."""
    python = _as_python(text)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            tree = ast.parse(python, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        problem = getattr(error, "msg", "it is too long").partition(". Perhaps")[0]
        raise InputError(f"Cannot read the formula {text.strip()[:120]!r}: {problem}.") from None
    level, depth = [tree], 0
    while level := [child for node in level for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]:
        if (depth := depth + 1) > DEEPEST:
            raise InputError(f"The formula is nested more than {DEEPEST} deep. Split it.")
    return tree


def _as_python(text: str) -> str:
    tokens: list[str] = []
    in_call: list[bool] = []
    for match in _TOKEN.finditer(text.translate(_QUOTES)):
        token, (quoted, comment, number, percent) = match[0], match.groups()
        if token == "(":
            in_call.append(bool(tokens) and tokens[-1].isidentifier() and tokens[-1] not in ("and", "or", "not"))
        elif token == ")" and in_call:
            in_call.pop()
        elif number:
            token = number if in_call and in_call[-1] else _with_point(number)
            token = repr(float(token) / 100) if percent and "," not in token else token + (percent or "")
        elif quoted:
            token = repr(quoted[1:-1])
        if not comment:
            tokens.append(token.lower() if token.lower() in ("and", "or", "not") else _SIGNS.get(token, token))
    return " ".join(tokens)


def _with_point(number: str) -> str:
    if _THOUSANDS.fullmatch(number):
        whole, decimal = number.replace(",", ""), number.replace(",", ".")
        raise InputError(f"{number} is ambiguous. Write {whole} or {decimal}.")
    return number.replace(",", ".")


def number_of(node: ast.expr) -> float | None:
    if isinstance(node, ast.Constant) and isinstance(node.value, int | float):
        return float(min(node.value, np.finfo(float).max.item()))
    return None


def operation_of(node: ast.expr) -> tuple[Operator, list[ast.expr]] | None:
    """The function that a node applies value by value, and its operands; None for any other node."""
    match node:
        case ast.BinOp(left, operator, right) | ast.Compare(left, [operator], [right]) if type(operator) in _OPERATORS:
            return _OPERATORS[type(operator)], [left, right]
        case ast.UnaryOp(unary, operand) if type(unary) in _OPERATORS:
            return _OPERATORS[type(unary)], [operand]
        case ast.BoolOp(connective, operands):
            return _OPERATORS[type(connective)], operands
        case ast.Compare(left, [first, second], [middle, right]):
            return _OPERATORS[ast.And], [ast.Compare(left, [first], [middle]), ast.Compare(middle, [second], [right])]
        case ast.Call(ast.Name(name), arguments, []) if (name.lower(), len(arguments)) in FUNCTIONS:
            return FUNCTIONS[name.lower(), len(arguments)], arguments
    return None


def applied(operator: Operator, operands: list[Floats]) -> Floats:
    """The result as floats, with NaN where there is no finite one."""
    with np.errstate(all="ignore"):
        result = np.asarray(operator(*operands), dtype=np.float64)
    return np.where(np.isfinite(result), result, np.nan)


def not_allowed(node: ast.expr) -> InputError:
    return InputError(
        f"{ast.unparse(node)[:80]!r} is not allowed: a formula has numbers, names, operators and functions."
    )


def metric_key(name: str) -> str:
    """How a formula spells a metric: in any letter case, with `_` for other signs, without TAU's `PAPI_NATIVE_`."""
    return re.sub(r"[\W_]+", "_", name.lower()).removeprefix("papi_native_").strip("_")


def first_metric(wanted: Iterable[str], present: Iterable[str]) -> str | None:
    """The first of the wanted metrics that is present, however it is spelt there."""
    by_key = {metric_key(name): name for name in reversed(list(present))}
    return next((by_key[key] for key in map(metric_key, wanted) if key in by_key), None)
