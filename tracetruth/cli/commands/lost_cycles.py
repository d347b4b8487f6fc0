"""`tracetruth lost-cycles`: where the processors' time went."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.causal_printing import print_answer
from tracetruth.cli.options import Json


@app.command()
def lost_cycles(
    traces: Annotated[list[Path], typer.Argument(help="One or more traces.")],
    csv: Annotated[bool, typer.Option("--csv", help="Print a table that `causal` reads.")] = False,
    json: Json = False,
) -> None:
    """Split each run's time into computation, communication and idling."""
    import pandas as pd

    from tracetruth.analyzers.causal import lost_cycles as accounting
    from tracetruth.cli.printing import print_table
    from tracetruth.formats.tables import table_text
    from tracetruth.support.wording import duration

    runs = [{"trace": str(path), **asdict(accounting.lost_cycles(path))} for path in traces]
    if json:
        print_answer(runs=runs)
    elif csv:
        print(table_text(pd.DataFrame(runs)), end="")
    else:
        parts = ("computation", "communication", "idle", "runtime")
        rows = (
            [run["trace"], run["locations"]]
            + [f"{duration(run[f'{part}_s'])} ({run[f'{part}_s'] / (run['runtime_s'] or 1):.0%})" for part in parts]
            for run in runs
        )
        print_table(["trace", "locations", *parts], rows)
