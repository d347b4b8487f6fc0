"""Readers and writers of call-path profiles."""
