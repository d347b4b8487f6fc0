"""The command line: thin shells over the functions that `tracetruth` exports."""
