"""`tracetruth analyze`"""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, IterationRegion, Json
from tracetruth.cli.pages import Html, TruthFile, check_page, write_page
from tracetruth.support.errors import TracetruthWarning

if TYPE_CHECKING:
    from tracetruth.analyzers.study import Study
    from tracetruth.data.trace import Trace

_POOR_EFFICIENCY = 0.75
"""Below this, a bare "No findings" would read as a clean bill of health."""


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
    from tracetruth.analyzers import analysis as diagnosis
    from tracetruth.cli.findings_printing import print_findings
    from tracetruth.cli.printing import print_json
    from tracetruth.cli.skipped import warn_about_skipped
    from tracetruth.data.experiment import Experiment
    from tracetruth.data.measurements import parse_scale
    from tracetruth.data.trace import Trace
    from tracetruth.formats.findings import findings_document
    from tracetruth.formats.registry import read
    from tracetruth.report.notes import noted_warnings

    scale = parse_scale(target) if target else None
    check_page(html, truth, force=force)
    with noted_warnings(shown=True) as reading:
        data = read(path)
    if html and isinstance(data, Experiment):
        from tracetruth.analyzers.causal.graph.discovery import discover
        from tracetruth.cli.commands.causal import print_graph

        graph = discover(data)
        write_page(graph, html, path, truth=truth, force=force)
        print_graph(graph, json=json)
        return
    warn_about_skipped(data)
    with noted_warnings(shown=True) as doubts:
        study = _study(data, iteration_region) if isinstance(data, Trace) else None
        findings = diagnosis.analyze_study(study) if study else diagnosis.analyze(data, target=scale)
    write_page(study or data, html, path, reading + doubts, findings=findings, truth=truth, target=scale, force=force)
    if json:
        print_json(findings_document(findings))
    else:
        print_findings(findings, data.runtime_s if study else None)
        if study and not findings:
            _warn_if_inefficient(study)


def _study(trace: "Trace", iteration_region: str | None) -> "Study":
    """Imported only for a trace, because it brings the compiler with it."""
    from tracetruth.analyzers.study import Study

    return Study(trace, iteration_region)


def _warn_if_inefficient(study: "Study") -> None:
    from tracetruth.analyzers.waits.efficiency import efficiencies

    if (found := efficiencies(study)) and found.parallel < _POOR_EFFICIENCY:
        warnings.warn(
            f"No cause stands out, but the parallel efficiency is only {found.parallel:.1%} (load balance "
            f"{found.load_balance:.1%}, communication {found.communication:.1%}). `tracetruth profile` shows more.",
            TracetruthWarning,
            stacklevel=2,
        )
