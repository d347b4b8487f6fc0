"""The detectors that ship with tracetruth. Each module here adds some to the registry."""
