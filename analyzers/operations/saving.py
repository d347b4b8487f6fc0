"""Results as files."""

import json
from pathlib import Path
from typing import Any

import pandas as pd

from tracetruth.data.profile import Profile
from tracetruth.formats.registry import write
from tracetruth.formats.tables import table_text
from tracetruth.support.errors import InputError
from tracetruth.support.output import json_text, write_text

TABLE_FORMAT = 1


def save(result: "Profile | pd.DataFrame | pd.Series[Any]", path: str | Path, *, force: bool = False) -> None:
    """A table or a profile's values as `.csv` or `.json`. A profile may also go into a folder, as CUBE."""
    path = Path(path)
    if isinstance(result, Profile) and not path.suffix:
        return write(result, path, force=force)
    table = result.to_frame() if isinstance(result, Profile | pd.Series) else result
    if any(table.index.names) or not isinstance(table.index, pd.RangeIndex):
        table = table.reset_index(allow_duplicates=True)
    if path.suffix.lower() == ".csv":
        return write_text(path, table_text(table), force=force)
    if path.suffix.lower() != ".json":
        raise InputError(f"Cannot tell how to save {path}. End its name with .csv or .json.")
    split = json.loads(table.to_json(orient="split", index=False, double_precision=15))
    document = {"format": TABLE_FORMAT, "columns": split["columns"], "rows": split["data"]}
    return write_text(path, json_text(document), force=force)
