"""Tables as CSV in which text stays text."""

import csv
import io
import re

import pandas as pd

_FORMULA = re.compile(r"'*[=+\-@\t\r]")


def table_text(frame: pd.DataFrame) -> str:
    """CSV without the index. Text that a spreadsheet would run as a formula gets a `'`, which the readers remove."""
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(map(_written, frame.columns))
    writer.writerows(zip(*(map(_written, values.tolist()) for _, values in frame.items()), strict=True))
    return out.getvalue()


def _written(value: object) -> object:
    if isinstance(value, str):
        return f"'{value}" if _FORMULA.match(value) else value
    return "" if value is None or value is pd.NA or value != value else value


def unescaped(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
