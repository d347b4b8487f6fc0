"""`tracetruth extrap`: Extra-P's flags and its output layout, for scripts that were written for it."""

import warnings
from pathlib import Path
from typing import Annotated, Any, cast

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force
from tracetruth.support.errors import InputError, TracetruthWarning, unknown_name

_LAYOUTS = ("all", "all-python", "functions", "functions-python", "callpaths", "metrics", "parameters")
_MODELERS = ("default", "basic", "refining", "multi-parameter", "segmented")


@app.command()
def extrap(
    path: Annotated[Path, typer.Argument(metavar="FILEPATH", help="The measurements.")],
    text: Annotated[bool, typer.Option("--text", help="Read Extra-P's text format.")] = False,
    json: Annotated[bool, typer.Option("--json", help="Read JSON or JSON Lines.")] = False,
    cube: Annotated[bool, typer.Option("--cube", help="Read a folder of CUBE runs.")] = False,
    talpas: Annotated[bool, typer.Option("--talpas", help="Read the Talpas format.")] = False,
    version_3: Annotated[bool, typer.Option("--extra-p-3", hidden=True)] = False,
    scaling: Annotated[
        str, typer.Option(metavar="HOW", help="weak, weak_threaded, or strong to sum over ranks.")
    ] = "weak",
    median: Annotated[bool, typer.Option("--median", help="The same as --measure median.")] = False,
    measure: Annotated[str, typer.Option(metavar="WHICH", help="mean or median.")] = "mean",
    modeler: Annotated[str, typer.Option(metavar="NAME", help="segmented also looks for switches.")] = "default",
    layout: Annotated[str, typer.Option("--print", metavar="WHAT", help=f"{', '.join(_LAYOUTS)}.")] = "all",
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="Also write the output to this file.")] = None,
    force: Force = False,
    _progress: Annotated[bool, typer.Option("--disable-progress", "--keep-values", hidden=True)] = False,
) -> None:
    """Fit scaling models, with Extra-P's flags and its output layout."""
    from tracetruth.analyzers.scaling.modeler import fit_models
    from tracetruth.cli.extrap_printing import extrap_lines
    from tracetruth.formats.registry import data_path
    from tracetruth.formats.sweeps import extrap_binary
    from tracetruth.formats.sweeps.sources import read_measurements
    from tracetruth.support.output import write_text

    flags = {"extrap-text": text, "extrap-json": json, "extrap-cube": cube, "talpas": talpas}
    formats = [name for name, given in flags.items() if given]
    if len(formats) > 1:
        raise InputError("Give only one of --text, --json, --cube and --talpas.")
    for what, value, choices in (("--print layout", layout, _LAYOUTS), ("modeler", modeler, _MODELERS)):
        if value.lower() not in choices:
            raise unknown_name(what, value, choices)
    if version_3 or extrap_binary.recognises(data_path(path)):
        extrap_binary.refuse(path)
    measurements = read_measurements(path, format=next(iter(formats), None), scaling=cast(Any, scaling.lower()))
    chosen = cast(Any, "median" if median else measure.lower())
    models = fit_models(measurements, measure=chosen, switches=modeler.lower() == "segmented")
    for message in models.warnings:
        warnings.warn(message, TracetruthWarning, stacklevel=2)
    output = "".join(f"{line}\n" for line in extrap_lines(models, layout.lower()))
    if out:
        write_text(out, output, force=force)
    print(output)
