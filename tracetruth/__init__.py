"""Runs with known performance problems, analyzers that recover them, and a harness that scores any detector.

The public names are those in `__init__.pyi`. Each is imported on first use, which keeps `tracetruth --help` instant.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
