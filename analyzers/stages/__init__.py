"""The stages of a trace's diagnosis, one module each. See `analyzers.stage`."""
