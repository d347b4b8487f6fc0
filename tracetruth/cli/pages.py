"""The options and the step with which commands write a page."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import typer

from tracetruth.support.errors import InputError

Html = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write a self-contained page.")]
TruthFile = Annotated[
    Path | None, typer.Option("--truth", metavar="FILE", help="Show this truth.json beside the findings on the page.")
]

BENCH_PAGE = "report.html"


def check_page(html: Path | None, truth: Path | None, *, force: bool) -> None:
    """Say now what would otherwise be said after the analysis."""
    from tracetruth.formats.findings import read_truth
    from tracetruth.support.output import refuse_existing

    if html is not None and html.is_dir():
        raise InputError(f"{html} is a folder. Give --html a file name, such as {html / 'report.html'}.")
    if html is not None:
        refuse_existing(html, force=force)
    if truth is not None and html is None:
        raise InputError("--truth needs --html FILE. To score findings without a page, use `tracetruth score`.")
    if truth is not None:
        read_truth(truth)


def write_page(data: object, html: Path | None, source: Path, notes: Iterable[str] = (), **options: Any) -> None:
    """`options` are those of `write_report`."""
    if html is not None:
        from tracetruth.report.writing import title_of, without_folders, write_report

        write_report(data, html, title=title_of(source), notes=without_folders(notes, source), **options)
        typer.echo(f"Wrote {html}.", err=True)


def write_bench_page(folder: Path, results: object = None) -> None:
    """Without `results`, the folder is read again, and its curves with it."""
    from tracetruth.report.writing import title_of, write_report

    write_report(folder if results is None else results, folder / BENCH_PAGE, title=title_of(folder), force=True)
