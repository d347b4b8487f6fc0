"""`tracetruth model`, and `tracetruth extrap`, which has Extra-P's flags and output layout."""

import warnings
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from tracetruth.cli.app import app
from tracetruth.cli.commands.causal import names_in
from tracetruth.cli.options import Force, Json
from tracetruth.cli.pages import Html, TruthFile, check_page, write_page
from tracetruth.support.errors import InputError, TracetruthWarning, known_name


@app.command()
def model(
    path: Annotated[Path, typer.Argument(help="Measurements (Extra-P, CSV, CUBE or Caliper runs), or saved models.")],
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
    parameters: Annotated[
        str, typer.Option(metavar="p,n", help="What was varied: columns of a table, or Caliper metadata.")
    ] = "",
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
    from tracetruth.analyzers.scaling.modeler import fit_models
    from tracetruth.analyzers.scaling.space import SearchSpace
    from tracetruth.cli.printing import print_json
    from tracetruth.cli.scaling_printing import models_document, print_advice, print_models, warn_of_doubts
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
            path, scaling=cast(Any, scaling.strip().lower()), parameters=names_in([parameters])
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


_LAYOUTS = ("all", "all-python", "functions", "functions-python", "callpaths", "metrics", "parameters")
_LOG_LEVELS = ("debug", "info", "warning", "error", "critical")
_MODELERS = ("default", "basic", "refining", "multi-parameter", "segmented")


@app.command()
def extrap(
    path: Annotated[Path, typer.Argument(metavar="FILEPATH", help="The measurements.")],
    text: Annotated[bool, typer.Option("--text", help="Read Extra-P's text format.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Read JSON or JSON Lines.")] = False,
    cube: Annotated[bool, typer.Option("--cube", help="Read a folder of CUBE runs.")] = False,
    talpas: Annotated[bool, typer.Option("--talpas", help="Read the Talpas format.")] = False,
    binary: Annotated[bool, typer.Option("--extra-p-3", "--experiment", hidden=True)] = False,
    scaling: Annotated[
        str, typer.Option(metavar="HOW", help="weak, weak_threaded, or strong to sum over ranks.")
    ] = "weak",
    median: Annotated[bool, typer.Option("--median", help="The same as --measure median.")] = False,
    measure: Annotated[str, typer.Option(metavar="WHICH", help="mean, median, minimum or maximum.")] = "mean",
    modeler: Annotated[str, typer.Option(metavar="NAME", help="segmented also looks for switches.")] = "default",
    layout: Annotated[str, typer.Option("--print", metavar="WHAT", help=f"{', '.join(_LAYOUTS)}.")] = "all",
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the output here, replacing the file.")
    ] = None,
    save_experiment: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Save an experiment that Extra-P opens, replacing the file.")
    ] = None,
    model_set_name: Annotated[str, typer.Option(metavar="NAME", help="What that calls the models.")] = "New model",
    log: Annotated[str, typer.Option(metavar="LEVEL", help="error and critical hide the warnings.")] = "warning",
    _force: Annotated[bool, typer.Option("--force", help="Not needed: as in Extra-P, output is replaced.")] = False,
    _progress: Annotated[bool, typer.Option("--disable-progress", "--keep-values", hidden=True)] = False,
) -> None:
    """Fit scaling models, with Extra-P's flags and its output layout."""
    from tracetruth.analyzers.scaling.modeler import fit_models
    from tracetruth.cli.scaling_printing import extrap_lines
    from tracetruth.formats.sweeps import extrap_experiment
    from tracetruth.formats.sweeps.sources import read_measurements
    from tracetruth.support.output import refuse_clashes, write_text

    flags = {"extrap-text": text, "extrap-json": json, "extrap-cube": cube, "talpas": talpas}
    formats = [name for name, given in flags.items() if given]
    if len(formats) > 1:
        raise InputError("Give only one of --text, --json, --cube and --talpas.")
    if binary or extrap_experiment.recognises(path):
        extrap_experiment.refuse(path)
    layout, modeler = known_name("--print layout", layout, _LAYOUTS), known_name("modeler", modeler, _MODELERS)
    if known_name("log level", log, _LOG_LEVELS) in ("error", "critical"):
        warnings.simplefilter("ignore", TracetruthWarning)
    if save_experiment and not save_experiment.suffix:
        save_experiment = save_experiment.with_name(f"{save_experiment.name}.extra-p")
    refuse_clashes(out, save_experiment, force=True)
    if path.resolve() in (file.resolve() for file in (out, save_experiment) if file):
        raise InputError(f"{path} holds the measurements. Write the output to another file.")
    chosen = cast(Any, "median" if median else measure.lower())
    measurements = read_measurements(
        path, format=next(iter(formats), None), scaling=cast(Any, scaling.lower()), measure=chosen
    )
    models = fit_models(measurements, measure=chosen, switches=modeler == "segmented")
    output = "".join(f"{line}\n" for line in extrap_lines(models, layout))
    if save_experiment:
        extrap_experiment.write_experiment(models, save_experiment, model_set_name)
    if out:
        write_text(out, output, force=True)
    for message in models.warnings:
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    print(output)
