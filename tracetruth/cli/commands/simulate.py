"""`tracetruth simulate`"""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Formats, SetValues, settings_of
from tracetruth.support.errors import InputError


@app.command()
def simulate(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help="A name from `tracetruth list`, or a file.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write DIR/data and DIR/truth.json.")] = None,
    seed: Annotated[int | None, typer.Option(help="In place of the scenario's own.")] = None,
    settings: SetValues = None,
    formats: Formats = None,
    stream: Annotated[
        bool, typer.Option("--stream", help="Print a CSV row per region, rank and iteration, for `dynamics -`.")
    ] = False,
    force: Force = False,
) -> None:
    """Run a scenario; write its data and its ground truth."""
    from tracetruth.cli.cases import checked_formats, print_case
    from tracetruth.cli.skipped import warn_about_skipped
    from tracetruth.ground_truth import case

    if out is None and not stream:
        raise InputError("Say where the result goes: --out DIR, or --stream.")
    names = checked_formats(formats, out, force)
    made = case.simulate(scenario, seed=seed, settings=settings_of(settings))
    warn_about_skipped(made.data)
    if out:
        made.write(out, formats=names, force=force)
    if stream:
        _stream(made.data)
    else:
        print_case(made, out)


def _stream(data: object) -> None:
    from tracetruth.analyzers.dynamics.phases import phase_profile
    from tracetruth.formats.series.writing import series_text

    for text in series_text(phase_profile(data)):
        print(text, end="", flush=True)
