"""The compiled engine, for programs in which no order depends on time.

A program's calls are noted once (`noting`), as a table (`schedule`). That is then timed for each twin (`timing`), by
two compiled loops (`kernels`). SimPy is the reference, and takes every run that this engine cannot.
"""
