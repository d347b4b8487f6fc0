"""Scaling experiments: their designs, and measurements straight from formulas."""
