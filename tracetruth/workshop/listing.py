"""The source that a trace's line numbers point to, without what its author wrote about it."""

import ast
import inspect
import io
import tokenize
from dataclasses import dataclass
from pathlib import Path

from tracetruth.scenarios.runs import run_tables
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.program import find_program

_DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Listing:
    name: str
    lines: tuple[str, ...]


def listing_of(scenario: Scenario) -> Listing | None:
    """None where there is no source: for a replayed trace, a table or formulas."""
    name = run_tables(_one_run(scenario)).program.name if "program" in scenario.tables else None
    program = inspect.unwrap(find_program(name, scenario.folder)) if name else None
    file = inspect.getsourcefile(program) if inspect.isfunction(program) else None
    if program is None or file is None:
        return None
    with tokenize.open(file) as source:
        return Listing(Path(file).name, bare_lines(source.read(), program.__name__))


def _one_run(scenario: Scenario) -> Scenario:
    return Scenario({"program": scenario.tables["program"]}, scenario.name)


def bare_lines(source: str, function: str) -> tuple[str, ...]:
    """The function and what it uses from its module. All else, and comments, docstrings and decorators, is blank."""
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            lines[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]].rstrip()
    kept: set[int] = set()
    for statement in _used(ast.parse(source), function):
        # A definition's first line is the one after its decorators.
        kept |= _line_numbers(statement)
        for node in ast.walk(statement):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                kept -= _line_numbers(node)
    return tuple(line if number in kept else "" for number, line in enumerate(lines[: max(kept, default=0)], 1))


def _line_numbers(statement: ast.stmt) -> set[int]:
    return set(range(statement.lineno, (statement.end_lineno or statement.lineno) + 1))


def _used(module: ast.Module, function: str) -> list[ast.stmt]:
    defined: dict[str, ast.stmt] = {}
    for statement in module.body:
        if isinstance(statement, _DEFINITIONS):
            defined[statement.name] = statement
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            targets = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            defined |= {node.id: statement for node in targets if isinstance(node.ctx, ast.Store)}
    used, wanted = [], [function]
    while wanted:
        if (found := defined.pop(wanted.pop(), None)) is not None:
            used.append(found)
            parts = found.body if isinstance(found, _DEFINITIONS) else [found]
            wanted += [node.id for part in parts for node in ast.walk(part) if isinstance(node, ast.Name)]
    return used
