"""The metrics that `profile` derives from a trace, one module per family. See `analyzers.profiling`."""
