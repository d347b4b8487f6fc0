"""`tracetruth curve` and `search`: where a detector breaks."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import bench_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Json, OutFolder, SetValues, settings_of
from tracetruth.cli.pages import write_bench_page
from tracetruth.harness import defaults
from tracetruth.support.assignments import assignment
from tracetruth.support.errors import InputError
from tracetruth.support.wording import counted


@app.command()
def curve(
    suite: shared.SuiteName,
    out: OutFolder,
    vary: Annotated[
        list[str],
        typer.Option(
            metavar="KEY=A,B,...",
            help="Such as cause.factor=1.05,1.1,1.2, or detector.NAME=... for a parameter. Repeat it for a grid.",
        ),
    ],
    detector: shared.Detectors = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Cases at each value.")] = defaults.CURVE_SEEDS,
    first_seed: Annotated[
        int | None, typer.Option(metavar="K", help=f"[default: 1, or {defaults.FIRST_TUNING_SEED} to tune a parameter]")
    ] = None,
    changes: SetValues = None,
    timeout: shared.Timeout = defaults.TIMEOUT_S,
    workers: shared.Workers = None,
    scheduler: shared.Scheduler = None,
    cache: shared.Cache = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Sweep a cause's strength, the noise or a detector's parameter, and show how often causes are found."""
    from tracetruth.cli.bench_printing import print_titled, progress_bar
    from tracetruth.cli.printing import print_json
    from tracetruth.harness.breaking.curves import curve_tables, detection_curve

    first, *others = map(_parse, vary)
    if len(dict(others)) < len(others):
        raise InputError("A key is varied twice. Give all its values at once.")
    with progress_bar() as progress:
        curves = detection_curve(
            suite,
            *first,
            across=dict(others),
            detectors=detector,
            out=out,
            seeds=seeds,
            first_seed=first_seed,
            settings=settings_of(changes),
            timeout_s=timeout,
            workers=workers,
            scheduler=scheduler,
            cache=cache,
            force=force,
            progress=progress,
            finish=lambda _: write_bench_page(out),
        )
    if json:
        print_json(curves.model_dump(mode="json"))
        return
    print(f"Curves on {curves.suite}")
    for table in curve_tables(curves).values():
        print_titled(replace(table, title=f"{table.title}."))


def _parse(text: str) -> tuple[str, list[float]]:
    wanted = "a key and numbers for --vary, such as cause.factor=1.05,1.1,1.2"
    key, listed = assignment(text, wanted)
    words = listed.strip(" []").replace(",", " ").split()
    try:
        return key, [int(word) if word.lstrip("-").isdecimal() else float(word) for word in words]
    except ValueError:
        raise InputError(f"Expected {wanted}, not {text!r}.") from None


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
    print(f"$ {found.graded.command.replace(found.graded.case.arguments, shlex.quote(str(out)), 1)}")
