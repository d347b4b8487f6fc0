"""`tracetruth analyze`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, IterationRegion, Json
from tracetruth.cli.pages import Html, TruthFile, check_page, write_page


def _share(text: str) -> Any:
    return typer.Option(metavar="SHARE", parser=_parse_share, help=text)


def _parse_share(text: str) -> float:
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


@app.command()
def analyze(
    path: Annotated[Path, typer.Argument(metavar="PATH", help="A trace, profile, sweep or series; file or folder.")],
    json: Json = False,
    iteration_region: IterationRegion = None,
    target: Annotated[
        list[str] | None,
        typer.Option(metavar="p=4096", help="For a sweep: the scale at which scalability bugs are weighed."),
    ] = None,
    least_impact: Annotated[float | None, _share("What a fix must save of the loops' time.  [default: 1.5%]")] = None,
    false_alarm_rate: Annotated[float | None, _share("Of runs with only noise.  [default: 2%]")] = None,
    html: Html = None,
    truth: TruthFile = None,
    force: Force = False,
) -> None:
    """Name the causes of lost time, most costly first, and account for all of a trace's wall time."""
    from tracetruth.analyzers import analysis
    from tracetruth.cli.findings_printing import print_diagnosis, print_findings
    from tracetruth.cli.printing import print_json
    from tracetruth.cli.skipped import warn_about_skipped
    from tracetruth.data.experiment import Experiment
    from tracetruth.data.measurements import parse_scale
    from tracetruth.data.trace import Trace
    from tracetruth.formats.findings import findings_document
    from tracetruth.formats.registry import read
    from tracetruth.report.notes import noted_warnings

    scale = parse_scale(target) if target else None
    given = {"least_impact": least_impact, "false_alarm_rate": false_alarm_rate}
    thresholds = analysis.Thresholds(**{name: value for name, value in given.items() if value is not None})
    check_page(html, truth, force=force)
    with noted_warnings(shown=True) as reading:
        data = read(path)
    if html and isinstance(data, Experiment):
        from tracetruth.analyzers.causal.graph.discovery import discover
        from tracetruth.cli.commands.causal import print_graph

        graph = discover(data)
        write_page(graph, html, path, truth=truth, force=force)
        print_graph(graph, json=json)
        return None
    warn_about_skipped(data)
    if isinstance(data, Trace):
        # Imported only for a trace, because it brings the compiler with it.
        from tracetruth.analyzers.diagnosis.pipeline import diagnose

        with noted_warnings(shown=True) as doubts:
            found = diagnose(data, iteration_region=iteration_region, thresholds=thresholds)
        write_page(found.run, html, path, reading + doubts, findings=found, truth=truth, force=force)
        return print_json(found.document()) if json else print_diagnosis(found)
    with noted_warnings(shown=True) as doubts:
        findings = analysis.analyze(data, target=scale, thresholds=thresholds)
    write_page(data, html, path, reading + doubts, findings=findings, truth=truth, target=scale, force=force)
    return print_json(findings_document(findings)) if json else print_findings(findings)
