"""The one reader and writer of CSV tables, for files as people and spreadsheets save them.

The index of a table that was read holds each row's line number, for messages.
"""

from tracetruth.formats.tables.columns import find_column, is_row_number, name_key, require_column, require_numbers
from tracetruth.formats.tables.labels import one_spelling
from tracetruth.formats.tables.reading import column_names, parse_table, read_cells, read_table
from tracetruth.formats.tables.units import SECONDS_IN, split_unit
from tracetruth.formats.tables.writing import table_text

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
    "require_column",
    "require_numbers",
    "split_unit",
    "table_text",
]
