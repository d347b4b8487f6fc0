"""Results on standard output. Users' text is never read as markup."""

from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table

from tracetruth.support.output import json_text

# In a pipe or a file there is no screen to fit, and wrapped cells would defeat grep.
_UNWRAPPED_WIDTH = 10_000


def print_json(document: Any) -> None:
    print(json_text(document), end="")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for heading in headings:
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(*map(str, row))
    width = None if Console().is_terminal else _UNWRAPPED_WIDTH
    console = Console(markup=False, emoji=False, highlight=False, width=width)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
