"""Methods that recover causes from what a real tracer or profiler records."""
