"""Showing cases to detectors, each in a process of its own, on this machine or a cluster."""
