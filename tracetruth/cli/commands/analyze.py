"""`tracetruth analyze`"""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, IterationRegion, Json
from tracetruth.cli.pages import Html, TruthFile, check_page, write_page


@app.command()
def analyze(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A trace, profile, sweep or series; file or folder.")],
    json: Json = False,
    iteration_region: IterationRegion = None,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="p=4096", help="For a sweep: the scale at which scalability bugs are weighed."),
    ] = None,
    html: Html = None,
    truth: TruthFile = None,
    force: Force = False,
) -> None:
    """Name the causes of lost time, most costly first."""
    from tracetruth.analyzers import diagnosis
    from tracetruth.cli.findings_printing import print_findings
    from tracetruth.cli.printing import print_json
    from tracetruth.cli.skipped import warn_about_skipped
    from tracetruth.data.experiment import Experiment
    from tracetruth.data.measurements import parse_scale
    from tracetruth.data.trace import Trace
    from tracetruth.formats.findings import findings_document
    from tracetruth.formats.registry import read

    scale = parse_scale(target) if target else None
    check_page(html, truth, force=force)
    data = read(path)
    if html and isinstance(data, Experiment):
        from tracetruth.analyzers.causal.discovery import discover
        from tracetruth.cli.causal_printing import print_graph

        graph = discover(data)
        write_page(graph, html, path, truth=truth, force=force)
        print_graph(graph, json=json)
        return
    warn_about_skipped(data)
    findings = diagnosis.analyze(data, iteration_region=iteration_region, target=scale)
    write_page(
        data, html, path, findings=findings, truth=truth, iteration_region=iteration_region, target=scale, force=force
    )
    if json:
        print_json(findings_document(findings))
    else:
        print_findings(findings, data.runtime_s if isinstance(data, Trace) else None)
