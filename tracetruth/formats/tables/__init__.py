"""The one reader and writer of CSV tables, for files as people and spreadsheets save them.

The index of a table that was read holds each row's line number, for messages.
"""

from tracetruth.formats.tables.columns import find_column, name_key, require_column, require_numbers
from tracetruth.formats.tables.reading import column_names, parse_table, read_cells, read_table
from tracetruth.formats.tables.writing import table_text

__all__ = [
    "column_names",
    "find_column",
    "name_key",
    "parse_table",
    "read_cells",
    "read_table",
    "require_column",
    "require_numbers",
    "table_text",
]
