"""`tracetruth profile`"""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import IterationRegion


@app.command()
def profile(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A trace, profile or series; file or folder.")],
    csv: Annotated[bool, typer.Option("--csv", help="Print every value: metric,callpath,rank,thread,value.")] = False,
    iteration_region: IterationRegion = None,
) -> None:
    """Show where the time went: wait states, their causes, the critical path and the efficiencies."""
    from tracetruth.analyzers import profiling
    from tracetruth.cli.profile_printing import print_summary
    from tracetruth.cli.skipped import warn_about_skipped
    from tracetruth.data.trace import Trace
    from tracetruth.formats.registry import read
    from tracetruth.formats.tables import table_text
    from tracetruth.whatif.efficiency import run_efficiencies

    data = read(path)
    warn_about_skipped(data)
    run = profiling.run_for_profile(data, iteration_region) if isinstance(data, Trace) else None
    result = profiling.run_profile(run) if run else profiling.profile(data)
    if csv:
        print(table_text(result.to_frame()), end="")
    else:
        print_summary(result, run_efficiencies(run) if run else None)
