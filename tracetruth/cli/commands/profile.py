"""`tracetruth profile`"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import IterationRegion

if TYPE_CHECKING:
    from tracetruth.whatif.efficiency import Efficiencies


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
    from tracetruth.formats.registry import read
    from tracetruth.formats.tables import table_text

    data = read(path)
    warn_about_skipped(data)
    result = profiling.profile(data, iteration_region=iteration_region)
    if csv:
        print(table_text(result.to_frame()), end="")
    else:
        print_summary(result, _efficiencies(data, iteration_region))


def _efficiencies(data: object, iteration_region: str | None) -> "Efficiencies | None":
    from tracetruth.data.trace import Trace
    from tracetruth.whatif.efficiency import efficiencies

    return efficiencies(data, iteration_region=iteration_region) if isinstance(data, Trace) else None
