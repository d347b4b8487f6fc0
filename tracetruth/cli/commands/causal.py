from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import causal_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.causal_printing import print_answer, print_graph
from tracetruth.cli.options import Force, Json
from tracetruth.cli.pages import Html, TruthFile, check_page, write_page
from tracetruth.support.errors import InputError

FAILED_CHECK = 1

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
    picture: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw it, as .png, .svg or .pdf.")] = None,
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
    refuse_clashes(save, dot, picture, html, force=force)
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
    if picture:
        from tracetruth.report.figures.graph_drawing import draw_graph

        write_picture(picture, draw_graph(found), force=force)
    write_page(found, html, table, truth=truth, force=force)
    if dot:
        write_text(dot, found.to_dot(), force=force)
    if save and model:
        save_model(model, save, force=force)
    print_graph(found, json=json)


@app.command()
def causal_check(
    table: shared.Table,
    graph: Annotated[Path, typer.Argument(help="Lines such as `n -> seconds`, DOT, or JSON with edges.")],
    json: Json = False,
) -> None:
    """Check your own causal graph against a table. Exits with 1 if the data contradicts it."""
    from tracetruth.analyzers.causal.checking import check_graph
    from tracetruth.cli.printing import print_table
    from tracetruth.formats.graphs import read_graph

    check = check_graph(table, read_graph(graph))
    if json:
        unsupported = [{"from": edge.cause, "to": edge.effect} for edge in check.unsupported]
        print_answer(tested=check.tested, failed=list(map(asdict, check.failed)), unsupported=unsupported)
    else:
        print(f"{len(check.failed)} of the graph's {check.tested} independences fail.")
        if check.failed:
            rows = [(test, f"{test.bits:.3f}", f"{test.p_value:.1g}") for test in check.failed]
            print_table(["the graph says", "shared bits", "p-value"], rows)
        if check.unsupported:
            print(f"The data gives no support to: {', '.join(map(str, check.unsupported))}")
    if check.failed:
        raise typer.Exit(FAILED_CHECK)


@app.command()
def lost_cycles(
    traces: Annotated[list[Path], typer.Argument(help="One or more traces.")],
    csv: Annotated[bool, typer.Option("--csv", help="Print a table that `causal` reads.")] = False,
    json: Json = False,
) -> None:
    """Split each run's time into computation, communication and idling."""
    import pandas as pd

    from tracetruth.analyzers.causal import lost_cycles as accounting
    from tracetruth.cli.printing import print_table
    from tracetruth.formats.tables import table_text
    from tracetruth.support.wording import duration

    runs = [{"trace": str(path), **asdict(accounting.lost_cycles(path))} for path in traces]
    if json:
        print_answer(runs=runs)
    elif csv:
        print(table_text(pd.DataFrame(runs)), end="")
    else:
        parts = ("computation", "communication", "idle", "runtime")
        rows = (
            [run["trace"], run["locations"]]
            + [f"{duration(run[f'{part}_s'])} ({run[f'{part}_s'] / (run['runtime_s'] or 1):.0%})" for part in parts]
            for run in runs
        )
        print_table(["trace", "locations", *parts], rows)
