"""Causal models of performance (Lemeire, Maes and Dirkx): discovery, tests, and what a fitted model answers."""
