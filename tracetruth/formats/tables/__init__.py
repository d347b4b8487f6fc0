"""The one reader and writer of CSV tables, for files as people and spreadsheets save them.

The index of a table that was read holds each row's line number, for messages.
"""

from tracetruth.formats.tables.cells import one_spelling, table_text
from tracetruth.formats.tables.columns import (
    SECONDS_IN,
    find_column,
    is_row_number,
    name_key,
    refuse_units_in_cells,
    require_column,
    require_numbers,
    split_unit,
)
from tracetruth.formats.tables.reading import column_names, parse_table, read_cells, read_table

__all__ = [
    "SECONDS_IN",
    "column_names",
    "find_column",
    "is_row_number",
    "name_key",
    "one_spelling",
    "parse_table",
    "read_cells",
    "read_table",
    "refuse_units_in_cells",
    "require_column",
    "require_numbers",
    "split_unit",
    "table_text",
]
