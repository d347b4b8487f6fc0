"""Finding a program by name, and checking the parameters that a scenario gives it."""

import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import ConfigDict, create_model

from tracetruth.simulator.engine.clock import Program
from tracetruth.support.errors import InputError, unknown_name
from tracetruth.support.registry import Registry, import_object
from tracetruth.support.text import validate, with_fixed_words

ProgramFunction = Callable[..., Program]
Function = TypeVar("Function", bound=ProgramFunction)

PROGRAMS: Registry[ProgramFunction] = Registry("program", "tracetruth.simulator.programs", group="tracetruth.programs")


def find_program(name: str, folder: Path) -> ProgramFunction:
    """A built-in program, or `module:function`, which runs that module's code."""
    program: ProgramFunction = import_object(name, folder) if ":" in name else PROGRAMS.find(name)
    if not callable(program):
        raise InputError(f"{name} is not a function.")
    return program


def checked_parameters(program: ProgramFunction, given: Mapping[str, Any]) -> dict[str, Any]:
    """`given`, checked against the program's keyword arguments and their annotations."""
    name = getattr(program, "__name__", "the program")
    try:
        signature = inspect.signature(program, eval_str=True)
    except NameError:
        signature = inspect.signature(program)
    accepted = list(signature.parameters.values())[1:]
    named = {each.name.lower(): each for each in accepted if each.kind not in (each.VAR_KEYWORD, each.VAR_POSITIONAL)}
    others = {key: value for key, value in given.items() if key not in named}
    if others and not any(each.kind is each.VAR_KEYWORD for each in accepted):
        raise unknown_name(f"parameter of {name} named", next(iter(others)), [*named, "ranks", "threads"])
    fields: dict[str, Any] = {
        key: (Any if each.annotation is each.empty or isinstance(each.annotation, str) else each.annotation, ...)
        for key, each in named.items()
        if key in given or each.default is each.empty
    }
    model = create_model(name, __config__=ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False), **fields)
    checked = validate(model, with_fixed_words(model, given), "[program]")
    return {**others, **{named[key].name: value for key, value in checked}}
