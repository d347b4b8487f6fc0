"""Readers and writers. Each module here may add a `Format` to the registry."""
