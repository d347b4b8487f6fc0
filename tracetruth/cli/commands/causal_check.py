"""`tracetruth causal-check`: a user's own graph against a table."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import causal_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.causal_printing import print_answer
from tracetruth.cli.options import Json

FAILED_CHECK = 1


@app.command()
def causal_check(
    table: shared.Table,
    graph: Annotated[Path, typer.Argument(help="Lines such as `n -> seconds`, DOT, or JSON with edges.")],
    json: Json = False,
) -> None:
    """Check your own causal graph against a table. Exits with 1 if the data contradicts it."""
    from tracetruth.analyzers.causal.checking import check_graph
    from tracetruth.cli.printing import print_table
    from tracetruth.formats.graphs import read_graph

    check = check_graph(table, read_graph(graph))
    if json:
        unsupported = [{"from": edge.cause, "to": edge.effect} for edge in check.unsupported]
        print_answer(tested=check.tested, failed=list(map(asdict, check.failed)), unsupported=unsupported)
    else:
        print(f"{len(check.failed)} of the graph's {check.tested} independences fail.")
        if check.failed:
            rows = [(test, f"{test.bits:.3f}", f"{test.p_value:.1g}") for test in check.failed]
            print_table(["the graph says", "shared bits", "p-value"], rows)
        if check.unsupported:
            print(f"The data gives no support to: {', '.join(map(str, check.unsupported))}")
    if check.failed:
        raise typer.Exit(FAILED_CHECK)
