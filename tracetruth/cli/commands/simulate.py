"""`tracetruth simulate`"""

from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Formats, OutFolder, SetValues


@app.command()
def simulate(
    scenario: Annotated[str, typer.Argument(metavar="SCENARIO", help="A name from `tracetruth list`, or a file.")],
    out: OutFolder,
    seed: Annotated[int | None, typer.Option(help="In place of the scenario's own.")] = None,
    settings: SetValues = None,
    formats: Formats = None,
    force: Force = False,
) -> None:
    """Run a scenario; write its data and its ground truth."""
    from tracetruth.cli.cases import checked_formats, print_case
    from tracetruth.ground_truth import case
    from tracetruth.scenarios.scenario import parse_setting

    names = checked_formats(formats, out, force)
    made = case.simulate(scenario, seed=seed, settings=dict(map(parse_setting, settings or ())))
    made.write(out, names, force=force)
    print_case(made, out)
