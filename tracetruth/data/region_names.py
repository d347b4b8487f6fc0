"""Regions' names as people read and type them. Tracers give C++ functions with their whole signatures."""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

from tracetruth.support.errors import InputError, known_name

_OPERATOR = re.compile(r"\boperator\s*(\(\)|\[\]|[^\w\s(]+|\s[\w:]+)")
_BRACKETED = re.compile(r"<[^<>]*>|\[[^\[\]]*\]")
_ARGUMENTS = re.compile(r"\([^()]*\)")
_TEMPLATE = re.compile(r"(?<=\w)<[^<>]*>(?=$|::|[@+,>*]| [>(c])")
_FORTRAN = re.compile(r"^__(\w+?)_MOD_")
_SIGNATURE = re.compile(r"[\w>\]=)+*/<!-]\(.*\)( ?(const|volatile|noexcept|&+|C))*( \[.*\])?")


@cache
def short_name(name: str) -> str:
    """`Mesh::refine` for `void Mesh<3>::refine(int, double*) const`. Other names lose only their mangling."""
    found = _SIGNATURE.search(name)
    if name.startswith("!$omp") or not found or found.end() < len(name):
        return _FORTRAN.sub(r"\1::", _without_templates(name))
    operator = _OPERATOR.search(name)
    text = name[: operator.start()] + "operator" if operator else name
    text = text.replace("(anonymous namespace)::", "")
    for pattern in (_BRACKETED, _ARGUMENTS):
        while pattern.search(text):
            text = pattern.sub("", text)
    words = [word for word in re.split(r"[\s*&]+", text) if word not in ("", "const", "volatile", "noexcept", "C")]
    return words[-1] + (operator[1] if operator else "") if words else name


def _without_templates(name: str) -> str:
    """A template's arguments follow a name and end it. Other brackets, as in `a < b` or `<unknown>`, stay."""
    while "operator" not in name and (shorter := _TEMPLATE.sub("", name)) != name:
        name = shorter
    return name


def short_names(names: Iterable[str]) -> dict[str, str]:
    """The short form of each name. Overloads keep their signatures, so that no two read the same."""
    short = {name: short_name(name) for name in names}
    uses = Counter(short.values())
    return {name: form if uses[form] == 1 else name for name, form in short.items()}


def known_region(typed: str, names: Iterable[str]) -> str:
    """The region that a user means by its full or its short name, in any letter case."""
    names = list(dict.fromkeys(names))
    if typed in names:
        return typed
    wanted = typed.strip().casefold()
    meant = [name for name in names if name.casefold() == wanted]
    meant = meant or [name for name in names if f"::{short_name(name).casefold()}".endswith(f"::{wanted}")]
    if len(meant) > 1:
        raise InputError(f"{typed!r} could be any of these regions: {'; '.join(meant)}. Give its whole name.")
    by_short = {form: name for name, form in short_names(names).items()}
    return meant[0] if meant else by_short[known_name("region", typed, by_short)]
