"""`tracetruth merge`"""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import bench_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Json, OutFolder
from tracetruth.cli.pages import write_bench_page


@app.command()
def merge(
    folders: Annotated[list[Path], typer.Argument(help="Output folders of `bench`.")],
    out: OutFolder,
    misses: shared.Misses = 0,
    json: Json = False,
    force: Force = False,
) -> None:
    """Join the results of shards, of other seeds, or of other detectors on the same suite."""
    from tracetruth.cli.bench_printing import print_results
    from tracetruth.harness.benchmark import merge_results

    results = merge_results(folders, out=out, force=force)
    write_bench_page(out, results)
    print_results(results, misses, json=json)
