from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.bench_options import Fields, Kinds
from tracetruth.cli.options import Json


@app.command()
def score(
    findings: Annotated[Path, typer.Argument(help="A detector's findings, as JSON.")],
    truth: Annotated[Path, typer.Argument(help="A truth.json, or the folder that holds it.")],
    uninjected: Annotated[
        Path | None,
        typer.Option(metavar="FINDINGS", help="For a replayed trace: its findings without the injection."),
    ] = None,
    kinds: Kinds = None,
    fields: Fields = None,
    json: Json = False,
) -> None:
    """Score one detector's findings against one ground truth."""
    from tracetruth.cli.bench_printing import print_score
    from tracetruth.cli.printing import print_json
    from tracetruth.ground_truth import scoring
    from tracetruth.support.text import validate

    coverage = validate(scoring.Coverage, {"kinds": kinds, "fields": fields}, "The options")
    result = scoring.score(findings, truth, coverage=coverage, uninjected=uninjected or ())
    if json:
        print_json(result.to_document())
    else:
        print_score(result)
