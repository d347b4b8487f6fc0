"""The analysis components of PerfExplorer 2 (Huck et al., SC 2008). `tracetruth.operations` exports them."""
