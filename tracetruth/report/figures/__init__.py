"""The pictures as matplotlib figures. `tracetruth.plots` lists the public ones."""
