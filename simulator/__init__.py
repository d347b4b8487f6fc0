"""A SimPy simulator of MPI and OpenMP programs, with injected causes."""
