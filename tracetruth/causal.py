"""Causal models of performance: finding the graph in a table of runs, and asking a fitted model."""

from tracetruth.analyzers.causal.fitting.information import (
    IndependenceTest,
    entropy,
    independence_test,
    mutual_information,
)
from tracetruth.analyzers.causal.graph.discovery import discover
from tracetruth.analyzers.causal.lost_cycles import LostCycles, lost_cycles
from tracetruth.analyzers.causal.models.checks import AbnormalRun, GraphCheck, abnormal_runs, check_graph
from tracetruth.analyzers.causal.models.files import load_model, save_model
from tracetruth.analyzers.causal.models.model import (
    CausalModel,
    Scaled,
    combine_models,
    extend_model,
    fit_model,
    split_model,
)
from tracetruth.analyzers.causal.models.prediction import (
    Factor,
    Payoff,
    Prediction,
    Upgrade,
    predict,
    rank_factors,
    rank_upgrades,
)
from tracetruth.data.causal_graph import CausalGraph, Edge
from tracetruth.formats.graphs import read_graph
from tracetruth.ground_truth.scoring.graphs import GraphScore, score_graph, true_graph

__all__ = [
    "AbnormalRun",
    "CausalGraph",
    "CausalModel",
    "Edge",
    "Factor",
    "GraphCheck",
    "GraphScore",
    "IndependenceTest",
    "LostCycles",
    "Payoff",
    "Prediction",
    "Scaled",
    "Upgrade",
    "abnormal_runs",
    "check_graph",
    "combine_models",
    "discover",
    "entropy",
    "extend_model",
    "fit_model",
    "independence_test",
    "load_model",
    "lost_cycles",
    "mutual_information",
    "predict",
    "rank_factors",
    "rank_upgrades",
    "read_graph",
    "save_model",
    "score_graph",
    "split_model",
    "true_graph",
]
