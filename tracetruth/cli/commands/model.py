"""`tracetruth model`: scaling models, predictions and what to measure next."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Json
from tracetruth.cli.pages import Html, TruthFile, check_page, write_page
from tracetruth.support.errors import TracetruthWarning

if TYPE_CHECKING:
    from tracetruth.analyzers.scaling.advice import NextPoint
    from tracetruth.analyzers.scaling.ranking import Cost
    from tracetruth.data.models import Models

_MOST_WARNINGS = 8


@app.command()
def model(
    path: Annotated[Path, typer.Argument(help="Measurements (Extra-P, Talpas, CSV or CUBE runs), or saved models.")],
    as_json: Json = False,
    predict: Annotated[
        list[str] | None, typer.Option(metavar="p=4096", help="The scale to predict and rank at.")
    ] = None,
    metric: Annotated[str | None, typer.Option(metavar="NAME", help="Model this metric only.")] = None,
    median: Annotated[bool, typer.Option("--median", help="Fit the repetitions' median, not their mean.")] = False,
    scaling: Annotated[
        str, typer.Option(metavar="HOW", help="weak, weak_threaded, or strong to sum over ranks.")
    ] = "weak",
    powers: Annotated[str | None, typer.Option(metavar="-1,1/2,1,2", help="The powers to search.")] = None,
    logs: Annotated[str | None, typer.Option(metavar="0,1", help="The exponents of the logarithm to search.")] = None,
    terms: Annotated[int | None, typer.Option(metavar="N", help="The most terms besides the constant.")] = None,
    switches: Annotated[bool, typer.Option(help="Whether a model may change regime.")] = True,
    parameters: Annotated[str, typer.Option(metavar="p,n", help="The columns of a CSV table that were varied.")] = "",
    advise: Annotated[bool, typer.Option("--next", help="Say which points to measure next.")] = False,
    budget: Annotated[float | None, typer.Option(metavar="CORE_SECONDS", help="What those may cost together.")] = None,
    top: Annotated[int | None, typer.Option(metavar="N", min=1, help="Show only the costliest in the table.")] = None,
    plot: Annotated[Path | None, typer.Option(metavar="FILE", help="Draw the costliest as PNG, SVG or PDF.")] = None,
    save: Annotated[Path | None, typer.Option(metavar="FILE", help="Save the models, to open them again.")] = None,
    html: Html = None,
    truth: TruthFile = None,
    force: Force = False,
) -> None:
    """Fit scaling models to measurements, and rank the call paths by their cost at a larger scale."""
    from tracetruth.analyzers.scaling.advice import next_points
    from tracetruth.analyzers.scaling.document import models_document
    from tracetruth.analyzers.scaling.modeler import fit_models
    from tracetruth.analyzers.scaling.space import SearchSpace
    from tracetruth.cli.printing import print_json
    from tracetruth.data.formula import parse_exponents
    from tracetruth.data.measurements import parse_scale
    from tracetruth.formats.registry import data_path
    from tracetruth.formats.scaling import saved_models
    from tracetruth.formats.scaling.sources import read_measurements
    from tracetruth.support.output import refuse_clashes, write_picture

    at = parse_scale(predict or [])
    check_page(html, truth, force=force)
    refuse_clashes(plot, save, html, force=force)
    space = SearchSpace(parse_exponents(powers) if powers else None, parse_exponents(logs) if logs else None, terms)
    refits = metric or median or scaling != "weak" or space != SearchSpace() or not switches
    if saved_models.recognises(data_path(path)) and not refits:
        models = saved_models.read_models(data_path(path))
    else:
        names = [name.strip() for name in parameters.split(",") if name.strip()]
        measurements = read_measurements(path, scaling=cast(Any, scaling.strip().lower()), parameters=names)
        measurements = measurements.of_metric(metric) if metric else measurements
        models = fit_models(measurements, measure="median" if median else "mean", space=space, switches=switches)
    _warn(models, models.measurements.named(at))
    advice = next_points(models, budget=budget, at=at) if advise or budget is not None else None
    if plot:
        from tracetruth.report.figures.scaling import scaling_curves

        write_picture(plot, scaling_curves(models, at), force=force)
    write_page(models, html, path, truth=truth, target=at, force=force)
    if save:
        saved_models.save_models(models, save, force=force)
    if as_json:
        print_json(
            models_document(models, at) | ({} if advice is None else {"next": [one._asdict() for one in advice]})
        )
    else:
        _print_models(models, at, top)
        if advice is not None:
            _print_advice(advice)


def _warn(models: "Models", at: dict[str, float]) -> None:
    measurements = models.measurements
    messages = list(models.warnings)
    messages += [
        f"--predict gives no {name}, so {value:.12g} is used."
        for name, value in measurements.target_scale(at).items()
        if at and name not in at
    ]
    doubts = [
        f"{one.callpath or 'the model'}, {one.metric or 'time'}: {'; '.join(one.warnings)}."
        for one in models
        if one.warnings
    ]
    if len(doubts) > _MOST_WARNINGS:
        doubts = [
            f"{len(doubts)} of the {len(models)} models are doubtful. They are marked with !, and --json says why."
        ]
    for message in messages + doubts:
        warnings.warn(message, TracetruthWarning, stacklevel=2)


def _print_models(models: "Models", at: dict[str, float], top: int | None) -> None:
    from tracetruth.analyzers.scaling.ranking import rank_callpaths
    from tracetruth.data.measurements import describe_scale

    costs = rank_callpaths(models, at)
    scale = describe_scale(models.measurements.target_scale(at))
    for position, metric in enumerate(dict.fromkeys(cost.model.metric for cost in costs)):
        print("\n" * bool(position) + f"{metric or 'Values'}, predicted at {scale}")
        for cost in [cost for cost in costs if cost.model.metric == metric][:top]:
            _print_cost(cost)


def _print_cost(cost: "Cost") -> None:
    one, (value, low, high), quality = cost.model, cost.prediction, cost.model.quality
    print(f"\n{one.callpath}{' !' if one.warnings else ''}")
    for piece, where in zip(one.pieces, one.ranges(), strict=True):
        print(f"  {piece.formula}" + (f"   for {where}" if where else ""))
    print(f"  predicted {value:.4g} (90%: {low:.4g} to {high:.4g}), {cost.share:.0%} of the total")
    r2 = "" if quality.adjusted_r2 is None else f", adjusted R^2 {quality.adjusted_r2:.3f}"
    noise = "" if quality.noise is None else f", repetitions within {quality.noise:.1%}"
    print(f"  RSS {quality.rss:.3g}{r2}, SMAPE {quality.smape:.1f}%{noise}")


def _print_advice(advice: "list[NextPoint]") -> None:
    from tracetruth.cli.printing import print_table
    from tracetruth.data.measurements import describe_scale

    print()
    if not advice:
        print("No point within the budget would narrow the predictions.")
        return
    rows = [(describe_scale(one.point), one.repetitions, f"{one.cost:.3g}", one.reason) for one in advice]
    print_table(["Measure next", "Runs", "Core-seconds", "Why"], rows)
