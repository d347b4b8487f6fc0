"""`tracetruth curve`"""

from typing import TYPE_CHECKING, Annotated

import typer

from tracetruth.cli import bench_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Json, OutFolder, SetValues, settings_of
from tracetruth.cli.pages import write_bench_page
from tracetruth.harness import defaults
from tracetruth.support.assignments import assignment
from tracetruth.support.errors import InputError

if TYPE_CHECKING:
    from tracetruth.harness.breaking.curves import DetectorCurve

BAR_WIDTH = 20


@app.command()
def curve(
    suite: shared.SuiteName,
    out: OutFolder,
    vary: Annotated[
        str, typer.Option(metavar="KEY=A,B,...", help="Such as cause.factor=1.05,1.1,1.2 or noise.level=1,2,4.")
    ],
    detector: shared.Detectors = None,
    seeds: Annotated[int, typer.Option(metavar="N", help="Cases at each value.")] = defaults.CURVE_SEEDS,
    first_seed: shared.FirstSeed = 1,
    changes: SetValues = None,
    timeout: shared.Timeout = defaults.TIMEOUT_S,
    workers: shared.Workers = None,
    scheduler: shared.Scheduler = None,
    cache: shared.Cache = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Sweep a cause's strength, the noise or the scale, and show how often the cause is found."""
    from tracetruth.cli.bench_printing import progress_bar
    from tracetruth.cli.printing import print_json
    from tracetruth.harness.breaking.curves import detection_curve

    with progress_bar() as progress:
        curves = detection_curve(
            suite,
            *_parse(vary),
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
        )
    write_bench_page(out)
    if json:
        print_json(curves.model_dump(mode="json"))
        return
    for number, (name, points) in enumerate(curves.detectors.items()):
        if number:
            print()
        print(f"{name} on {curves.suite}")
        _print_curve(curves.key, points)


def _parse(text: str) -> tuple[str, list[float]]:
    wanted = "a key and numbers for --vary, such as cause.factor=1.05,1.1,1.2"
    key, listed = assignment(text, wanted)
    words = listed.strip(" []").replace(",", " ").split()
    try:
        return key, [int(word) if word.isdecimal() else float(word) for word in words]
    except ValueError:
        raise InputError(f"Expected {wanted}, not {text!r}.") from None


def _print_curve(key: str, curve: "DetectorCurve") -> None:
    from tracetruth.cli.printing import print_table
    from tracetruth.harness.breaking.curves import RELIABLE_RATE
    from tracetruth.harness.results.tables import share

    rows = [
        (
            *(point.value, "-" if point.impact_share is None else f"{point.impact_share:.1%}"),
            *(f"{point.located} of {point.causes}", share(point.rate, point.rate_interval)),
            *("#" * round(BAR_WIDTH * (point.rate or 0)), point.false_positives),
        )
        for point in curve.points
    ]
    print_table((key, "Share of runtime", "Located", "Rate (95%)", "", "False positives"), rows)
    if not any(point.causes for point in curve.points):
        print("These cases have no cause that it covers, so there is no limit to find.")
        return
    if curve.limit is None:
        print(f"Neither end of this range is found {RELIABLE_RATE:.0%} of the time.")
        return
    cost = "" if curve.limit.impact_share is None else f", which costs {curve.limit.impact_share:.1%} of the runtime"
    print(f"The hardest that is found {RELIABLE_RATE:.0%} of the time: {key} = {curve.limit.value}{cost}.")
