"""The simulated hardware: its description, placement, shared capacity and noise."""
