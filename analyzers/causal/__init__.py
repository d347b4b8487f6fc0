"""Causal models of performance (Lemeire, Maes and Dirkx, "Causal Models for Parallel Performance Analysis").

`table.py` cleans a table of runs. `fitting/` explains one column by others, `graph/` uses that to find what causes
what, and `models/` fits the whole graph and answers questions with it.
"""
