"""`tracetruth trials`."""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Json, Where
from tracetruth.cli.printing import print_json, print_table

TRIALS_FORMAT = 1


@app.command()
def trials(
    folder: Annotated[Path, typer.Argument(help="A folder with CUBE, TAU or CSV profiles in or below it.")],
    where: Where = None,
    show: Annotated[
        list[str] | None, typer.Option("--show", metavar="KEY", help="Add a column of metadata. May be repeated.")
    ] = None,
    as_json: Json = False,
) -> None:
    """List the profiles in a folder, selected by their metadata. --json shows all of it."""
    from tracetruth.data.trial import metadata_value, trial_metadata
    from tracetruth.formats.profiles.trials import read_trials

    found = read_trials(folder, where=where or ())
    if as_json:
        entries = [{"metadata": trial_metadata(trial), "metrics": list(trial.values)} for trial in found]
        print_json({"format": TRIALS_FORMAT, "trials": entries})
        return
    keys = ["trial", "ranks", "threads", *(show or ())]
    rows = [[*(metadata_value(trial, key) or "" for key in keys), len(trial.values)] for trial in found]
    print_table([*keys, "metrics"], rows)
