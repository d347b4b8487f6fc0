"""Experiments that vary knobs at random and record a table. Each module here may add a model to the registry."""
