"""Empirical scaling models in the manner of Extra-P (Geiß et al.), chosen by Bayesian evidence."""
