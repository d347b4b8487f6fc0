"""Readers and writers of event traces."""
