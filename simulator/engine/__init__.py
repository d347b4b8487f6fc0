"""The actors of a run, their clocks, and the tracer that records them."""
