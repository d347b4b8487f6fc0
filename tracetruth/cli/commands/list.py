"""`tracetruth list`"""

from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Json

_FORMAT = 1
_TOPICS = "One of scenarios, suites, programs, causes, effects, machines, recordings, formats and detectors."


@app.command("list")
def list_names(
    topic: Annotated[str | None, typer.Argument(metavar="[TOPIC]", help=_TOPICS)] = None, json: Json = False
) -> None:
    """List the scenarios, suites, programs, causes, detectors and more."""
    from tracetruth.cli.printing import print_json, print_table
    from tracetruth.harness.catalogue import catalogue

    topics = catalogue(topic=topic)
    if json:
        print_json({"format": _FORMAT, **topics})
        return
    for name, entries in topics.items():
        print_table((name.capitalize(), ""), entries.items())
        print()
