"""Operations on profiles. Each takes profiles or tables and returns a new profile or table, so that they compose.

They follow the analysis components of PerfExplorer 2 (Huck et al., SC 2008).
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
