"""Recording real programs: a preloaded C library, its launcher, and the traces that are made from its records."""
