"""Collective operations, as replaceable algorithms over transfers."""
