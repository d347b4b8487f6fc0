"""`tracetruth curve`"""

from dataclasses import replace
from typing import Annotated

import typer

from tracetruth.cli import bench_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Json, OutFolder, SetValues, settings_of
from tracetruth.cli.pages import write_bench_page
from tracetruth.harness import defaults
from tracetruth.support.assignments import assignment
from tracetruth.support.errors import InputError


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
