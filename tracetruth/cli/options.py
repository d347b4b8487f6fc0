"""Options that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace existing output.")]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")]
Formats = Annotated[
    list[str] | None,
    typer.Option("--format", metavar="NAME", help="A format for the data, from `tracetruth list`. May be repeated."),
]
SetValues = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a value, such as program.ranks=64 or machine.speed=2. May be repeated.",
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="CONDITION", help="Only trials such as 'ranks>=16'. May be repeated."),
]
IterationRegion = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The region that begins each iteration. By default they are detected."),
]


def settings_of(changes: Iterable[str] | None) -> dict[str, Any]:
    """What `--set` was given, by dotted key."""
    from tracetruth.scenarios.scenario import parse_setting

    return dict(map(parse_setting, changes or ()))
