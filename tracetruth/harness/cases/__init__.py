"""A suite's cases: planning them, making them, and keeping them for later runs."""
