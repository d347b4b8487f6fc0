"""Stalls, bursts, rises and uneven levels in a matrix of locations by iterations, each judged against its own noise."""
