"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Force = Annotated[bool, typer.Option("--force", help="Replace existing output.")]
OutFolder = Annotated[Path, typer.Option("--out", metavar="DIR", help="The folder to write.")]
Formats = Annotated[
    list[str] | None,
    typer.Option("--format", metavar="NAME", help="A format for the data, from `tracetruth list`; may be repeated."),
]
SetValues = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a value, as in machine.speed=2; may be repeated."),
]
Where = Annotated[
    list[str] | None,
    typer.Option("--where", metavar="CONDITION", help="Only trials such as 'ranks>=16'. May be repeated."),
]
IterationRegion = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The region that begins each iteration. By default they are detected."),
]
