"""Queueing for the network and for memory, recovered from a trace."""
