"""`tracetruth fit-noise`"""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, IterationRegion


@app.command("fit-noise")
def fit_noise(
    runs: Annotated[list[Path], typer.Argument(metavar="TRACE...", help="Two or more repetitions of a healthy run.")],
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Write it here instead of printing it.")] = None,
    iteration_region: IterationRegion = None,
    force: Force = False,
) -> None:
    """Fit the noise of your machine, as a table for a scenario."""
    import tomli_w

    from tracetruth.support.output import write_text
    from tracetruth.whatif import noise_fit

    text = "[[effect]]\n" + tomli_w.dumps(noise_fit.fit_noise(runs, iteration_region=iteration_region))
    if out:
        write_text(out, text, force=force)
    else:
        print(text, end="")
