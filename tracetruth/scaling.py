"""Scaling models: fitting them to measurements, predicting with them, and choosing what to measure next."""

from tracetruth.analyzers.scaling.advice import NextPoint, next_points
from tracetruth.analyzers.scaling.modeler import fit_models
from tracetruth.analyzers.scaling.prediction import Cost, predict, rank_callpaths
from tracetruth.analyzers.scaling.space import SearchSpace
from tracetruth.data.formula import Formula
from tracetruth.data.models import Model, Models, Prediction
from tracetruth.formats.sweeps.saved_models import load_models, save_models
from tracetruth.formats.sweeps.sources import read_measurements

__all__ = [
    "Cost",
    "Formula",
    "Model",
    "Models",
    "NextPoint",
    "Prediction",
    "SearchSpace",
    "fit_models",
    "load_models",
    "next_points",
    "predict",
    "rank_callpaths",
    "read_measurements",
    "save_models",
]
