"""The public names are frozen once released, so each must be meant, documented and able to grow."""

import inspect
import re
import typing
from pathlib import Path

import tracetruth

REFERENCE = Path(__file__).resolve().parents[2] / "docs" / "api.md"
TOP = {name: getattr(tracetruth, name) for name in tracetruth.__all__}
PUBLIC = TOP | {
    f"{module}.{name}": getattr(value, name)
    for module, value in TOP.items()
    if inspect.ismodule(value)
    for name in value.__all__
}
FUNCTIONS = {name: inspect.signature(value) for name, value in PUBLIC.items() if inspect.isfunction(value)}
# The report hands the plots its own analysis of a trace, so that it is made once. Users give the trace.
INTERNAL = {"Run"}


def test_every_name_is_in_the_manual():
    reference = REFERENCE.read_text()
    assert [name for name in PUBLIC if f"`{name.rpartition('.')[2]}`" not in reference] == []


def test_every_function_and_class_has_a_docstring():
    documented = {name: value.__doc__ for name, value in PUBLIC.items() if name in FUNCTIONS or inspect.isclass(value)}
    # A dataclass without one gets its signature instead.
    assert [name for name, text in documented.items() if not text or re.match(r"\w+\(", text)] == []


def test_optional_arguments_are_keyword_only():
    positional = [
        f"{name}({parameter.name})"
        for name, signature in FUNCTIONS.items()
        for parameter in signature.parameters.values()
        if parameter.default is not parameter.empty and parameter.kind is not parameter.KEYWORD_ONLY
    ]
    assert positional == []


def own_types(annotation):
    if inspect.isclass(annotation) and annotation.__module__.startswith("tracetruth."):
        yield annotation
    for part in annotation if isinstance(annotation, list) else typing.get_args(annotation):
        yield from own_types(part)


def test_the_types_that_functions_take_and_return_are_public():
    public = [value for value in PUBLIC.values() if inspect.isclass(value)]
    hidden = {
        used.__name__
        for signature in FUNCTIONS.values()
        for used in own_types([signature.return_annotation, *(one.annotation for one in signature.parameters.values())])
        if used not in public
    }
    assert hidden <= INTERNAL
