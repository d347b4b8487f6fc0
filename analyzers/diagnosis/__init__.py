"""From a run to its findings and the account of its lost time. Start at `pipeline.py`."""
