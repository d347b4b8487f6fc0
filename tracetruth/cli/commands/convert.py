"""`tracetruth convert`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force


@app.command()
def convert(
    path: Annotated[Path, typer.Argument(help="A trace, profile, sweep or series, in any format that is read.")],
    out: Annotated[Path, typer.Option("--out", help="The folder to write, or a file such as run.cubex or run.csv.")],
    format: Annotated[
        str | None, typer.Option("--format", "--to", metavar="FORMAT", help="Such as cube, tau, csv or otf2.")
    ] = None,
    force: Force = False,
) -> None:
    """Write data in another format. A trace becomes a profile with its wait states."""
    from tracetruth.analyzers.conversion import convert

    print(f"Wrote {out} as {convert(path, out, format=format, force=force)}.", file=sys.stderr)
