"""Where OpenMP teams lose time: task chains, their scheduling, loops, locks and serial code.

The critical-path method is from D. Lorenz, "Trace-Based Analysis of Task Dependency Effects on Performance" (2013).
"""
