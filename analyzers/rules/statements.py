"""The lines of a rule file: each begins with a keyword."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from tracetruth.support.errors import InputError, unknown_name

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
