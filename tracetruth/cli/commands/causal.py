"""`tracetruth causal`, `causal-check`, `lost-cycles` and `causal-model`."""

import re
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Json, OutFolder
from tracetruth.cli.pages import Html, TruthFile, check_page, write_page
from tracetruth.cli.printing import print_json, print_table
from tracetruth.support.assignments import assignments
from tracetruth.support.errors import InputError

if TYPE_CHECKING:
    from tracetruth.analyzers.causal.models.model import CausalModel
    from tracetruth.analyzers.causal.models.prediction import Upgrade


Table = Annotated[Path, typer.Argument(help="A CSV file with one row per run, or a simulated experiment's folder.")]
Knobs = Annotated[list[str] | None, typer.Option(metavar="A,B", help="The columns that were set rather than measured.")]


def names_in(options: list[str] | None) -> list[str]:
    """From options that may be repeated or hold a list. A name with a comma goes in double quotes."""
    found = (name.strip().strip('"') for option in options or () for name in re.findall(r'\s*"[^"]*"|[^,]+', option))
    return [name for name in found if name]


def arrows(options: list[str] | None, flag: str) -> list[tuple[str, str]]:
    """An edge without a direction, `a--b`, stands for both arrows."""
    from tracetruth.formats.graphs import parse_edges

    found = []
    for option in options or ():
        for part in re.split("[,;]", option) if re.search(">.*[,;].*>", option) else [option]:
            edges = parse_edges(part, flag)
            if not edges:
                raise InputError(f"{flag} {part!r} is not an edge. Write it in quotes, such as {flag} 'n->seconds'.")
            found += [(edge.cause, edge.effect) for edge in edges]
            found += [(edge.effect, edge.cause) for edge in edges if not edge.directed]
    return found


def settings_in(options: list[str] | None) -> dict[str, str]:
    wanted = "NAME=VALUE, such as n=5000"
    return {name: value for option in options or () for name, value in assignments(option, wanted).items()}


def upgrade(option: str) -> "Upgrade":
    from tracetruth.analyzers.causal.models.model import Scaled
    from tracetruth.analyzers.causal.models.prediction import Upgrade

    number = r"\s*(\d*\.?\d+(?:[eE][+-]?\d+)?)\s*"
    match = re.fullmatch(rf"([^=]+?)(?:\*{number}|=([^@]+))(?:@{number})?", option)
    if match is None:
        raise InputError(f"{option!r} is not an upgrade. Write it like 'bandwidth*2', type=float or 'bandwidth*2@500'.")
    name, factor, value, cost = match.groups()
    return Upgrade(name.strip(), Scaled(float(factor)) if factor else value.strip(), float(cost or 1))


def model_in(path: Path, knobs: list[str] | None) -> "CausalModel":
    from tracetruth.analyzers.causal.models.files import load_model
    from tracetruth.analyzers.causal.models.model import fit_model
    from tracetruth.support.text import first_text

    if not first_text(path).lstrip().startswith("{"):
        return fit_model(path, knobs=names_in(knobs))
    if knobs:
        raise InputError(f"--knobs is for a table, and {path} is a saved model, which knows its knobs.")
    return load_model(path)


Edges = Annotated[list[str] | None, typer.Option(metavar="'A->B'", help="An edge, in quotes. May be repeated.")]


@app.command()
def causal(
    table: Table,
    knobs: Knobs = None,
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
    from tracetruth.analyzers.causal.graph.discovery import discover
    from tracetruth.analyzers.causal.models.files import load_model, save_model
    from tracetruth.analyzers.causal.models.model import extend_model, fit_model
    from tracetruth.analyzers.causal.table import as_experiment, graph_in_columns
    from tracetruth.formats.graphs import read_graph
    from tracetruth.support.output import refuse_clashes, write_picture, write_text

    if (graph or extend) and ((graph and extend) or forbid or require or derived or resamples or method != "search"):
        raise InputError("--graph and --extend go neither with each other nor with the options that steer discovery.")
    check_page(html, truth, force=force)
    refuse_clashes(save, dot, plot, html, force=force)
    experiment = as_experiment(table, names_in(knobs), names_in(ignore))
    model = extend_model(load_model(extend), experiment) if extend else None
    if model:
        found = model.graph
    elif graph:
        found = graph_in_columns(read_graph(graph), list(experiment.table.columns), experiment.knobs)
    else:
        forbidden, required = arrows(forbid, "--forbid"), arrows(require, "--require")
        found = discover(
            experiment,
            forbid=forbidden,
            require=required,
            derived=names_in(derived),
            method=method,
            resamples=resamples,
        )
    if save:
        model = model or fit_model(experiment, graph=found)
    if plot:
        from tracetruth.report.figures.causal import draw_graph

        write_picture(plot, draw_graph(found), force=force)
    write_page(found, html, table, truth=truth, force=force)
    if dot:
        write_text(dot, found.to_dot(), force=force)
    if save and model:
        save_model(model, save, force=force)
    print_graph(found, json=json)


if TYPE_CHECKING:
    from tracetruth.data.causal_graph import CausalGraph

ANSWER_FORMAT = 1


def print_answer(**fields: Any) -> None:
    print_json({"format": ANSWER_FORMAT, **fields})


def print_rows(headings: Sequence[str], rows: Sequence[Sequence[object]], if_none: str) -> None:
    def shown(cell: object) -> object:
        return f"{cell:.4g}" if isinstance(cell, float) else "" if cell is None else cell

    if rows:
        print_table(headings, [[shown(cell) for cell in row] for row in rows])
    else:
        print(if_none)


def print_graph(graph: "CausalGraph", *, json: bool) -> None:
    from tracetruth.formats.graphs import graph_document

    if json:
        print_json(graph_document(graph))
        return
    rows = [(edge, None if edge.confidence is None else f"{edge.confidence:.2f}") for edge in graph.edges]
    print_rows(["edge", "confidence"], rows, "Nothing in the table affects anything else.")
    linked = {name for edge in graph.edges for name in (edge.cause, edge.effect)}
    linked |= {name for definition in graph.definitions for name in (definition.variable, *definition.powers)}
    notes = [f"A definition, not a cause: {definition}" for definition in graph.definitions]
    if not all(edge.directed for edge in graph.edges):
        notes.append("a -- b: the data cannot decide the direction.")
    if graph.edges and (alone := [name for name in graph.variables if name not in linked]):
        notes.append(f"Linked to nothing: {', '.join(alone)}")
    if notes:
        print("", *notes, sep="\n")


FAILED_CHECK = 1


@app.command()
def causal_check(
    table: Table,
    graph: Annotated[Path, typer.Argument(help="Lines such as `n -> seconds`, DOT, or JSON with edges.")],
    json: Json = False,
) -> None:
    """Check your own causal graph against a table. Exits with 1 if the data contradicts it."""
    from tracetruth.analyzers.causal.models.checks import check_graph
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


commands = typer.Typer(no_args_is_help=True, rich_markup_mode=None)
app.add_typer(commands, name="causal-model", help="Ask a causal model questions, split it, or join it to others.")

Model = Annotated[Path, typer.Argument(help="A model from `causal --save`, or a table to fit one to.")]
Target = Annotated[str, typer.Argument(help="The variable to ask about.")]
Set = Annotated[list[str] | None, typer.Option("--set", metavar="A=VALUE", help="Set a variable. May be repeated.")]


@commands.command()
def predict(
    model: Model,
    target: Target,
    settings: Set = None,
    given: Annotated[list[str] | None, typer.Option(metavar="A=VALUE", help="A value that was seen, not set.")] = None,
    knobs: Knobs = None,
    json: Json = False,
) -> None:
    """What to expect of a variable. Those that you neither set nor give vary as they did in the measurements."""
    from tracetruth.analyzers.causal.models import prediction

    answer = prediction.predict(model_in(model, knobs), target, set=settings_in(settings), given=settings_in(given))
    if json:
        print_answer(**asdict(answer))
    elif answer.chances:
        print(f"{answer.variable}: " + ", ".join(f"{level} {chance:.0%}" for level, chance in answer.chances.items()))
    else:
        print(
            f"{answer.variable}: median {answer.value:.4g}, mean {answer.mean:.4g}; "
            f"90% of runs from {answer.low:.4g} to {answer.high:.4g}"
        )


@commands.command()
def factors(model: Model, target: Target, knobs: Knobs = None, json: Json = False) -> None:
    """Which knob matters most to a variable."""
    from tracetruth.analyzers.causal.models.prediction import rank_factors

    found = rank_factors(model_in(model, knobs), target)
    if json:
        print_answer(factors=list(map(asdict, found)))
        return
    headings = ["factor", "share of variance", "least at", "most at", "most / least"]
    rows = [(entry.variable, f"{entry.share:.1%}", entry.least_at, entry.most_at, entry.ratio) for entry in found]
    print_rows(headings, rows, f"Nothing in the model affects {target}.")


@commands.command()
def upgrades(
    model: Model,
    target: Target,
    options: Annotated[
        list[str] | None,
        typer.Option("--try", metavar="'A*2@COST'", help="An upgrade: A*2 or A=VALUE; the cost is optional."),
    ] = None,
    settings: Set = None,
    maximise: Annotated[bool, typer.Option("--maximise", "--maximize", help="More of the target is better.")] = False,
    knobs: Knobs = None,
    json: Json = False,
) -> None:
    """Which upgrade pays best. Without --try, each knob is doubled, halved or given its best level."""
    from tracetruth.analyzers.causal.models.prediction import rank_upgrades

    tried = [upgrade(option) for option in options or ()]
    found = rank_upgrades(model_in(model, knobs), target, upgrades=tried, set=settings_in(settings), maximise=maximise)
    rows = [(str(entry.upgrade), entry.mean, entry.gain, entry.upgrade.cost, entry.gain_per_cost) for entry in found]
    if json:
        keys = ("upgrade", "mean", "gain", "cost", "gain_per_cost", "warnings")
        entries = [dict(zip(keys, (*row, entry.warnings), strict=True)) for row, entry in zip(rows, found, strict=True)]
        print_answer(upgrades=entries)
        return
    shown = [(name, mean, f"{gain:.1%}", *rest) for name, mean, gain, *rest in rows]
    headings = ["upgrade", f"mean {target}", "gain", "cost", "gain per cost"]
    print_rows(headings, shown, f"Nothing in the model affects {target}.")


@commands.command()
def abnormal(
    model: Model,
    table: Table,
    deviations: Annotated[float, typer.Option(min=0, help="How many standard deviations are abnormal.")] = 5.0,
    knobs: Knobs = None,
    json: Json = False,
) -> None:
    """List the runs in which a variable is far from what its causes should have made it."""
    from tracetruth.analyzers.causal.models.checks import abnormal_runs

    found = abnormal_runs(model_in(model, knobs), table, deviations=deviations)
    if json:
        print_answer(abnormal=list(map(asdict, found)))
        return
    rows = [(run.row, run.variable, run.value, run.expected, f"{run.deviations:+.1f}") for run in found]
    print_rows(["line", "variable", "value", "expected", "deviations"], rows, "No run is abnormal.")


@commands.command()
def split(
    model: Model,
    system: Annotated[
        list[str], typer.Option(metavar="A,B", help="The system's knobs, or what depends on the system.")
    ],
    out: OutFolder,
    knobs: Knobs = None,
    force: Force = False,
) -> None:
    """Write a model's two parts, application.json and system.json."""
    from tracetruth.analyzers.causal.models.files import save_model
    from tracetruth.analyzers.causal.models.model import split_model
    from tracetruth.support.output import new_folder

    application, machine = split_model(model_in(model, knobs), names_in(system))
    parts = {"application.json": application, "system.json": machine}
    with new_folder(out, force=force) as draft:
        for name, part in parts.items():
            save_model(part, draft / name)
    for name, part in parts.items():
        print(f"{out / name}: {', '.join(part.graph.variables)}")
    shared_names = [name for name in machine.graph.variables if name in application.graph.variables]
    print(f"The system needs from an application: {', '.join(shared_names) or 'nothing'}")


@commands.command()
def combine(
    models: Annotated[list[Path], typer.Argument(help="Saved models. Where two explain one variable, the later wins.")],
    save: Annotated[Path, typer.Option(metavar="MODEL", help="The file to write.")],
    json: Json = False,
    force: Force = False,
) -> None:
    """Join models by the names of their variables, such as one application's part and another system's."""
    from tracetruth.analyzers.causal.models.files import load_model, save_model
    from tracetruth.analyzers.causal.models.model import combine_models

    combined = combine_models(*map(load_model, models))
    save_model(combined, save, force=force)
    print_graph(combined.graph, json=json)
