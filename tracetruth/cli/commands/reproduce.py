"""`tracetruth reproduce`"""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import bench_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.options import Force, SetValues, settings_of
from tracetruth.harness import defaults


@app.command()
def reproduce(
    scenario: Annotated[str, typer.Argument(help="A scenario, by name or file, or a recorded run's folder.")],
    seed: Annotated[int | None, typer.Option(metavar="N", help="[default: the scenario's own]")] = None,
    changes: SetValues = None,
    detector: shared.Detectors = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write the case's files here.")] = None,
    timeout: shared.Timeout = defaults.TIMEOUT_S,
    force: Force = False,
) -> None:
    """Run a detector on one case, and show the truth beside its findings."""
    from tracetruth.cli.bench_printing import print_score
    from tracetruth.harness import reproduce

    settings = settings_of(changes)
    results = reproduce.reproduce(
        scenario, detectors=detector, seed=seed, settings=settings, out=out, timeout_s=timeout, force=force
    )
    [case] = results.cases
    print(f"{case.id}, hash {case.hash}")
    for name, entry in results.run.detectors.items():
        print(f"\n{name}" if results.graded(name) else f"\n{name} does not cover this case, only {entry.coverage}.")
        for graded in results.graded(name):
            if graded.score.failed:
                print(f"{graded.attempt.status.replace('_', ' ')}: {graded.attempt.message}")
            print_score(graded.score)
