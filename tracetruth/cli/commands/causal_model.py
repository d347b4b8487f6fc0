"""`tracetruth causal-model`: what a fitted causal model answers."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import causal_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.causal_printing import print_answer, print_graph, print_rows
from tracetruth.cli.options import Force, Json, OutFolder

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
    knobs: shared.Knobs = None,
    json: Json = False,
) -> None:
    """What to expect of a variable. Those that you neither set nor give vary as they did in the measurements."""
    from tracetruth.analyzers.causal import prediction

    answer = prediction.predict(
        shared.model_in(model, knobs), target, set=shared.values(settings), given=shared.values(given)
    )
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
def factors(model: Model, target: Target, knobs: shared.Knobs = None, json: Json = False) -> None:
    """Which knob matters most to a variable."""
    from tracetruth.analyzers.causal.advice import rank_factors

    found = rank_factors(shared.model_in(model, knobs), target)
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
    knobs: shared.Knobs = None,
    json: Json = False,
) -> None:
    """Which upgrade pays best. Without --try, each knob is doubled, halved or given its best level."""
    from tracetruth.analyzers.causal.advice import rank_upgrades

    tried = [shared.upgrade(option) for option in options or ()]
    found = rank_upgrades(
        shared.model_in(model, knobs), target, upgrades=tried, set=shared.values(settings), maximise=maximise
    )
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
    table: shared.Table,
    deviations: Annotated[float, typer.Option(min=0, help="How many standard deviations are abnormal.")] = 5.0,
    knobs: shared.Knobs = None,
    json: Json = False,
) -> None:
    """List the runs in which a variable is far from what its causes should have made it."""
    from tracetruth.analyzers.causal.abnormal import abnormal_runs

    found = abnormal_runs(shared.model_in(model, knobs), table, deviations=deviations)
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
    knobs: shared.Knobs = None,
    force: Force = False,
) -> None:
    """Write a model's two parts, application.json and system.json."""
    from tracetruth.analyzers.causal.model_files import save_model
    from tracetruth.analyzers.causal.parts import split_model
    from tracetruth.support.output import new_folder

    application, machine = split_model(shared.model_in(model, knobs), shared.names(system))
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
    from tracetruth.analyzers.causal.model_files import load_model, save_model
    from tracetruth.analyzers.causal.parts import combine_models

    combined = combine_models(*map(load_model, models))
    save_model(combined, save, force=force)
    print_graph(combined.graph, json=json)
