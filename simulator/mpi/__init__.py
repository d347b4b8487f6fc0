"""MPI as simulated programs see it, and the matching of messages behind it."""
