"""`tracetruth dynamics`"""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import IterationRegion, Json
from tracetruth.support.errors import InputError

Source = Annotated[
    Path, typer.Argument(metavar="PATH", help="A trace, or a CSV table of per-iteration values; - reads a pipe.")
]
Regions = Annotated[list[str] | None, typer.Option("--region", metavar="NAME", help="Only this region; repeatable.")]
Metrics = Annotated[list[str] | None, typer.Option("--metric", metavar="NAME", help="Only this metric; repeatable.")]
Search = Annotated[
    str | None,
    typer.Option(metavar="SHAPE", help="List each peak, valley, rise, fall, or run of letters such as DABC."),
]
Csv = Annotated[bool, typer.Option("--csv", help="Print the per-iteration values themselves.")]
Online = Annotated[bool, typer.Option("--online", help="Report as the rows arrive, in bounded memory.")]
Window = Annotated[
    int | None, typer.Option(metavar="N", min=1, help="Online: the iterations to take at a time.  [default: 32]")
]
Follow = Annotated[
    float | None, typer.Option(metavar="SECONDS", min=0, help="Online: wait this long for the file to grow again.")
]


@app.command()
def dynamics(
    path: Source,
    region: Regions = None,
    metric: Metrics = None,
    search: Search = None,
    json: Json = False,
    csv: Csv = False,
    online: Online = False,
    window: Window = None,
    follow: Follow = None,
    iteration_region: IterationRegion = None,
) -> None:
    """Show how time, imbalance, waiting and counters change over the iterations."""
    from tracetruth.analyzers.dynamics.hypotheses import describe_dynamics, dynamics_document
    from tracetruth.analyzers.dynamics.phases import phase_profile, read_iterations
    from tracetruth.cli.dynamics_printing import print_dynamics
    from tracetruth.cli.printing import print_json
    from tracetruth.cli.skipped import warn_about_skipped
    from tracetruth.formats.series.writing import series_text

    details = {"--region": region, "--metric": metric, "--search": search}
    if online or window is not None or follow is not None or str(path) == "-":
        _refuse("the online mode", details | {"--csv": csv, "--iteration-region": iteration_region})
        _watch(path, window, follow or 0.0, json)
        return
    if csv:
        _refuse("--csv", details | {"--json": json})
    data = read_iterations(path)
    warn_about_skipped(data)
    if csv:
        for text in series_text(phase_profile(data, iteration_region=iteration_region)):
            print(text, end="")
    else:
        found = describe_dynamics(data, regions=region or (), metrics=metric or (), iteration_region=iteration_region)
        document = dynamics_document(found, search)
        if json:
            print_json(document)
        else:
            print_dynamics(document, steady_too=any(details.values()))


def _refuse(mode: str, options: dict[str, object]) -> None:
    if given := [name for name, value in options.items() if value]:
        raise InputError(f"{given[0]} does not go with {mode}. Leave one of them out.")


def _watch(path: Path, window: int | None, idle_s: float, json: bool) -> None:
    import sys
    from contextlib import nullcontext

    from tracetruth.analyzers.dynamics.online import watch_dynamics
    from tracetruth.cli.dynamics_printing import print_reports
    from tracetruth.formats.series.stream import DEFAULT_WINDOW, lines_of, read_batches

    is_pipe = str(path) == "-"
    if not is_pipe and (path.is_dir() or not path.exists()):
        problem = "is a folder" if path.is_dir() else "does not exist"
        raise InputError(f"{path} {problem}. The online mode reads a CSV file of per-iteration rows, or - for a pipe.")
    source = "standard input" if is_pipe else str(path)
    with nullcontext(sys.stdin.buffer) if is_pipe else path.open("rb") as file:
        batches = read_batches(lines_of(file, source, idle_s), window or DEFAULT_WINDOW, source)
        print_reports(watch_dynamics(batches), json=json)
