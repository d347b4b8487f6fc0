"""`tracetruth fit-machine`"""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force


@app.command("fit-machine")
def fit_machine(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A trace, or ping-pong times by size in bytes.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it here instead of printing it.")] = None,
    round_trip: Annotated[
        bool | None, typer.Option("--round-trip/--one-way", help="What the times are. By default their name decides.")
    ] = None,
    force: Force = False,
) -> None:
    """Fit a machine file, for `replay --machine` or a scenario."""
    import tomli_w

    from tracetruth.support.output import write_text
    from tracetruth.whatif import fitting

    text = tomli_w.dumps(fitting.fit_machine(path, round_trip=round_trip))
    if out:
        write_text(out, text, force=force)
    else:
        print(text, end="")
