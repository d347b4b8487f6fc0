"""`tracetruth search`"""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import bench_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.options import Force, SetValues, settings_of
from tracetruth.harness import defaults
from tracetruth.support.wording import counted


@app.command()
def search(
    suite: Annotated[str, typer.Argument(help="The suite or scenario to vary, by name or file.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="The scenario file to write.")],
    detector: shared.OneDetector = defaults.DETECTOR,
    reference: Annotated[
        str | None, typer.Option(metavar="D", help="Count only the cases that this detector gets right.")
    ] = None,
    changes: SetValues = None,
    tries: Annotated[
        int, typer.Option(metavar="N", help="Give up after this many right answers.")
    ] = defaults.SEARCH_TRIES,
    budget: Annotated[
        float, typer.Option(metavar="SECONDS", help="Then stop, with the smallest so far.")
    ] = defaults.SEARCH_BUDGET_S,
    seed: Annotated[int, typer.Option(metavar="N", help="The seed of the search.")] = 1,
    fewest_ranks: Annotated[int, typer.Option(metavar="N", min=1, help="Shrink no further.")] = defaults.FEWEST_RANKS,
    fewest_iterations: Annotated[
        int, typer.Option(metavar="N", min=1, help="Shrink no further.")
    ] = defaults.FEWEST_ITERATIONS,
    timeout: shared.Timeout = defaults.TIMEOUT_S,
    force: Force = False,
) -> None:
    """Find a scenario that a detector gets wrong, shrink it to the smallest, and save it."""
    import shlex

    from tracetruth.harness.breaking import search
    from tracetruth.harness.results import tables

    found = search.search(
        suite,
        detector=detector,
        reference=reference,
        out=out,
        settings=settings_of(changes),
        tries=tries,
        budget_s=budget,
        seed=seed,
        fewest_ranks=fewest_ranks,
        fewest_iterations=fewest_iterations,
        timeout_s=timeout,
        force=force,
    )
    if found is None:
        print("No wrong answer was found, so nothing was written. More --tries or another --seed may find one.")
        return
    print(f"The smallest wrong answer among {counted(found.tried, 'case')} is saved in {out}:\n")
    print(found.scenario.to_toml())
    print(*tables.faults(found.graded), sep="\n")
    print(f"$ {shlex.join(['tracetruth', 'reproduce', str(out), '--detector', detector])}")
