"""The `say` and `advice` texts of a rule, whose `{...}` fields show regions and values."""

import math
import re
from dataclasses import dataclass

from tracetruth.analyzers.operations.formula import parse_formula
from tracetruth.analyzers.rules.terms import Term, Vocabulary, is_region, region_term
from tracetruth.support.errors import InputError
from tracetruth.support.wording import duration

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
