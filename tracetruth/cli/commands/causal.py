"""`tracetruth causal`: the graph in a table of runs."""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import causal_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.causal_printing import print_graph
from tracetruth.cli.options import Force, Json
from tracetruth.cli.pages import Html, TruthFile, check_page, write_page
from tracetruth.support.errors import InputError

Edges = Annotated[list[str] | None, typer.Option(metavar="'A->B'", help="An edge, in quotes. May be repeated.")]


@app.command()
def causal(
    table: shared.Table,
    knobs: shared.Knobs = None,
    forbid: Edges = None,
    require: Edges = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="A,B", help="Columns to leave out.")] = None,
    derived: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="In a relation such as E = S / p: the calculated column.")
    ] = None,
    method: Annotated[str, typer.Option(metavar="search|pc", help="pc is the paper's PC algorithm.")] = "search",
    resamples: Annotated[int | None, typer.Option(metavar="N", help="For the confidence of each edge.")] = None,
    graph: Annotated[Path | None, typer.Option(metavar="FILE", help="Take this graph instead of finding one.")] = None,
    extend: Annotated[Path | None, typer.Option(metavar="MODEL", help="Add the new columns to this model.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="MODEL", help="Fit the mechanisms and save the model.")] = None,
    dot: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the graph for Graphviz.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw it, as .png, .svg or .pdf.")] = None,
    html: Html = None,
    truth: TruthFile = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Find what causes what in a table of runs."""
    from tracetruth.analyzers.causal.discovery import discover
    from tracetruth.analyzers.causal.knowledge import graph_in_columns
    from tracetruth.analyzers.causal.model import fit_model
    from tracetruth.analyzers.causal.model_files import load_model, save_model
    from tracetruth.analyzers.causal.parts import extend_model
    from tracetruth.analyzers.causal.preparation import as_experiment
    from tracetruth.formats.graphs import read_graph
    from tracetruth.support.output import refuse_clashes, write_picture, write_text

    if (graph or extend) and ((graph and extend) or forbid or require or derived or resamples or method != "search"):
        raise InputError("--graph and --extend go neither with each other nor with the options that steer discovery.")
    check_page(html, truth, force=force)
    refuse_clashes(save, dot, plot, html, force=force)
    experiment = as_experiment(table, shared.names(knobs), shared.names(ignore))
    model = extend_model(load_model(extend), experiment) if extend else None
    if model:
        found = model.graph
    elif graph:
        found = graph_in_columns(read_graph(graph), list(experiment.table.columns), experiment.knobs)
    else:
        forbidden, required = shared.arrows(forbid, "--forbid"), shared.arrows(require, "--require")
        found = discover(
            experiment,
            forbid=forbidden,
            require=required,
            derived=shared.names(derived),
            method=method,
            resamples=resamples,
        )
    if save:
        model = model or fit_model(experiment, graph=found)
    if plot:
        from tracetruth.report.figures.graph_drawing import draw_graph

        write_picture(plot, draw_graph(found), force=force)
    write_page(found, html, table, truth=truth, force=force)
    if dot:
        write_text(dot, found.to_dot(), force=force)
    if save and model:
        save_model(model, save, force=force)
    print_graph(found, json=json)
