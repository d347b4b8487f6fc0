"""Plain tables and values: traces, profiles, measurements, findings and truth."""
