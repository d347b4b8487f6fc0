"""The options that the causal commands share."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracetruth.support.assignments import assignments
from tracetruth.support.errors import InputError

if TYPE_CHECKING:
    from tracetruth.analyzers.causal.advice import Upgrade
    from tracetruth.analyzers.causal.model import CausalModel


Table = Annotated[Path, typer.Argument(help="A CSV file with one row per run, or a simulated experiment's folder.")]
Knobs = Annotated[list[str] | None, typer.Option(metavar="A,B", help="The columns that were set rather than measured.")]


def names(options: list[str] | None) -> list[str]:
    """From options that may be repeated or hold a list. A name with a comma goes in double quotes."""
    found = (name.strip().strip('"') for option in options or () for name in re.findall(r'\s*"[^"]*"|[^,]+', option))
    return [name for name in found if name]


def arrows(options: list[str] | None, flag: str) -> list[tuple[str, str]]:
    """An edge without a direction, `a--b`, stands for both arrows."""
    from tracetruth.formats.graphs import parse_edges

    found = []
    for option in options or ():
        for part in re.split("[,;]", option) if re.search(">.*[,;].*>", option) else [option]:
            edges = parse_edges(part, flag)
            if not edges:
                raise InputError(f"{flag} {part!r} is not an edge. Write it in quotes, such as {flag} 'n->seconds'.")
            found += [(edge.cause, edge.effect) for edge in edges]
            found += [(edge.effect, edge.cause) for edge in edges if not edge.directed]
    return found


def values(options: list[str] | None) -> dict[str, str]:
    wanted = "NAME=VALUE, such as n=5000"
    return {name: value for option in options or () for name, value in assignments(option, wanted).items()}


def upgrade(option: str) -> "Upgrade":
    from tracetruth.analyzers.causal.advice import Upgrade
    from tracetruth.analyzers.causal.model import Scaled

    number = r"\s*(\d*\.?\d+(?:[eE][+-]?\d+)?)\s*"
    match = re.fullmatch(rf"([^=]+?)(?:\*{number}|=([^@]+))(?:@{number})?", option)
    if match is None:
        raise InputError(f"{option!r} is not an upgrade. Write it like 'bandwidth*2', type=float or 'bandwidth*2@500'.")
    name, factor, value, cost = match.groups()
    return Upgrade(name.strip(), Scaled(float(factor)) if factor else value.strip(), float(cost or 1))


def model_in(path: Path, knobs: list[str] | None) -> "CausalModel":
    from tracetruth.analyzers.causal.model import fit_model
    from tracetruth.analyzers.causal.model_files import load_model
    from tracetruth.support.text import first_text

    if not first_text(path).lstrip().startswith("{"):
        return fit_model(path, knobs=names(knobs))
    if knobs:
        raise InputError(f"--knobs is for a table, and {path} is a saved model, which knows its knobs.")
    return load_model(path)
