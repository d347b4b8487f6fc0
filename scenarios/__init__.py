"""Scenario and suite files, and the code that loads them."""
