"""`tracetruth score`"""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import bench_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Json
from tracetruth.support.errors import InputError


@app.command()
def score(
    findings: Annotated[Path, typer.Argument(help="A detector's findings as JSON, or a folder of them.")],
    truth: Annotated[Path, typer.Argument(help="A truth.json or its folder; for a folder, the key from `export`.")],
    uninjected: Annotated[
        Path | None, typer.Option(metavar="FILE", help="For a replayed trace: the findings without the injection.")
    ] = None,
    healthy: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="For a real run: the findings on a healthy repetition. May be repeated."),
    ] = None,
    kinds: Annotated[str | None, typer.Option(metavar="A,B", help="Judge only these kinds of cause.")] = None,
    fields: Annotated[str | None, typer.Option(metavar="A,B", help="Judge only these fields of a finding.")] = None,
    inputs: Annotated[str | None, typer.Option(metavar="A,B", help="For a folder: judge only such data.")] = None,
    name: Annotated[str | None, typer.Option(metavar="D", help="For a folder: the detector's name.")] = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="For a folder: save the results here.")] = None,
    misses: shared.Misses = shared.MISSES_SHOWN,
    json: Json = False,
    force: Force = False,
) -> None:
    """Score findings against the ground truth: one file, or a folder of answers to exported cases."""
    from tracetruth.cli.bench_printing import print_results, print_score
    from tracetruth.cli.printing import print_json
    from tracetruth.ground_truth import scoring
    from tracetruth.support.text import validate

    coverage = validate(scoring.Coverage, {"kinds": kinds, "fields": fields, "inputs": inputs}, "The options")
    if findings.is_dir():
        from tracetruth.harness.blind import score_folder

        if uninjected or healthy:
            raise InputError("--uninjected and --healthy are for one file of findings. For a folder, the key has them.")
        results = score_folder(
            findings, truth, name=name, coverage=coverage, out=out, force=force, finish=shared.page_in(out)
        )
        print_results(results, misses, json=json)
        return
    if out or name or inputs:
        raise InputError(f"--out, --name and --inputs are for a folder of findings, and {findings} is not a folder.")
    result = scoring.score(findings, truth, coverage=coverage, uninjected=uninjected or (), healthy=healthy or ())
    if json:
        print_json(result.to_document())
    else:
        print_score(result)
