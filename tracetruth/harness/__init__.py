"""Runs any detector blind on a suite's cases, scores it, finds where it breaks, and gates it in CI."""
