"""A graph with fitted mechanisms, and what it answers. Start at `model.py`."""
