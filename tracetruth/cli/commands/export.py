"""`tracetruth export`"""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import bench_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.options import Force, OutFolder, SetValues, settings_of
from tracetruth.support.wording import counted


@app.command()
def export(
    suite: shared.SuiteName,
    out: OutFolder,
    key: Annotated[Path, typer.Option(metavar="FILE", help="Where the answers go, outside the folder.")],
    seeds: shared.Seeds = None,
    first_seed: shared.FirstSeed = 1,
    changes: SetValues = None,
    format: Annotated[str | None, typer.Option(metavar="NAME", help="Write only this format, such as otf2.")] = None,
    force: Force = False,
) -> None:
    """Write a suite's cases without their truth, for a detector that runs elsewhere."""
    import shlex

    from tracetruth.cli.bench_printing import progress_bar
    from tracetruth.harness.blind import export_blind

    settings = settings_of(changes)
    with progress_bar() as progress:
        names = export_blind(
            suite,
            out,
            key,
            seeds=seeds,
            first_seed=first_seed,
            settings=settings,
            format=format,
            force=force,
            progress=progress,
        )
    print(f"Wrote {counted(len(names), 'case')} to {out}, and their key to {key}.")
    print(f"Save the findings for each in one folder, as in findings/{names[0]}.json. Then run:")
    print(f"  tracetruth score findings {shlex.quote(str(key))} --out results")
