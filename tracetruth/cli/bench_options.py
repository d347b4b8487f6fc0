"""The options that the harness's commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli.pages import write_bench_page

SuiteName = Annotated[
    str, typer.Argument(metavar="SUITE", help="A suite or scenario, by name or file, or a folder of recorded runs.")
]
_DETECTOR_HELP = "A name from `tracetruth list`, module:function, 'cmd:PROGRAM ... {data}' or a TOML file."
Detectors = Annotated[
    list[str] | None,
    typer.Option("--detector", "-d", metavar="D", help=f"{_DETECTOR_HELP} May be repeated. [default: tracetruth]"),
]
OneDetector = Annotated[str, typer.Option("--detector", "-d", metavar="D", help=_DETECTOR_HELP)]
Seeds = Annotated[
    int | None, typer.Option("--seeds", metavar="N", help="Cases of each scenario. [default: the suite's]")
]
FirstSeed = Annotated[int, typer.Option("--first-seed", metavar="K", help="The seed of each scenario's first case.")]
Workers = Annotated[int | None, typer.Option("--workers", metavar="N", help="Cases at a time. [default: all cores]")]
Scheduler = Annotated[str | None, typer.Option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")]
Timeout = Annotated[float, typer.Option("--timeout", metavar="SECONDS", help="A detector's time limit for one case.")]
Cache = Annotated[
    Path | None,
    typer.Option("--cache", metavar="DIR", envvar="TRACETRUTH_CACHE", help="Keep generated cases here for later runs."),
]
Misses = Annotated[int, typer.Option("--misses", metavar="N", min=0, help="Print at most N misses of each detector.")]

MISSES_SHOWN = 50


def page_in(out: Path | None) -> Callable[[object], None] | None:
    """The `finish` that adds `report.html` to a folder of results."""
    return None if out is None else lambda results: write_bench_page(out, results)
