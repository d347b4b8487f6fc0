"""Finding what causes what. Start at `discovery.py`."""
