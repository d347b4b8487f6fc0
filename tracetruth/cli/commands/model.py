"""`tracetruth model`: scaling models, predictions and what to measure next."""

from pathlib import Path
from typing import Annotated, Any, cast

import typer

from tracetruth.cli.app import app
from tracetruth.cli.causal_options import names
from tracetruth.cli.options import Force, Json
from tracetruth.cli.pages import Html, TruthFile, check_page, write_page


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
    from tracetruth.cli.scaling_printing import print_advice, print_models, warn_of_doubts
    from tracetruth.data.formula import parse_exponents
    from tracetruth.data.measurements import parse_scale
    from tracetruth.formats.registry import data_path
    from tracetruth.formats.sweeps import saved_models
    from tracetruth.formats.sweeps.sources import read_measurements
    from tracetruth.support.output import refuse_clashes, write_picture

    at = parse_scale(predict or [])
    check_page(html, truth, force=force)
    refuse_clashes(plot, save, html, force=force)
    space = SearchSpace(parse_exponents(powers) if powers else None, parse_exponents(logs) if logs else None, terms)
    refits = metric or parameters or median or scaling != "weak" or space != SearchSpace() or not switches
    if saved_models.recognises(data_path(path)) and not refits:
        models = saved_models.load_models(data_path(path))
    else:
        measurements = read_measurements(
            path, scaling=cast(Any, scaling.strip().lower()), parameters=names([parameters])
        )
        measurements = measurements.of_metric(metric) if metric else measurements
        models = fit_models(measurements, measure="median" if median else "mean", space=space, switches=switches)
    warn_of_doubts(models, models.measurements.named(at))
    advice = next_points(models, budget=budget, at=at) if advise or budget is not None else None
    if plot:
        from tracetruth.report.figures.scaling import scaling_curves

        write_picture(plot, scaling_curves(models, at=at), force=force)
    write_page(models, html, path, truth=truth, target=at, force=force)
    if save:
        saved_models.save_models(models, save, force=force)
    if as_json:
        print_json(
            models_document(models, at) | ({} if advice is None else {"next": [one._asdict() for one in advice]})
        )
    else:
        print_models(models, at, top)
        if advice is not None:
            print_advice(advice)
