"""Options of the commands that look into a trace."""

from typing import Annotated

import typer

IterationRegion = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The region that begins each iteration. By default they are detected."),
]
