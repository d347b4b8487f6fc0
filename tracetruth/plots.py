"""The report's pictures as matplotlib figures. Each function takes the data or its file, and leaves pyplot alone."""

from tracetruth.report.figures.benchmark import confusion_matrix, detection_curves, leaderboard, precision_recall
from tracetruth.report.figures.causal import causal_graph
from tracetruth.report.figures.communication import communication_matrix
from tracetruth.report.figures.profile import breakdown, call_tree
from tracetruth.report.figures.scaling import scaling_curves
from tracetruth.report.figures.series import heat_map, scalogram
from tracetruth.report.figures.tasks import task_graph
from tracetruth.report.figures.timeline import timeline

__all__ = [
    "breakdown",
    "call_tree",
    "causal_graph",
    "communication_matrix",
    "confusion_matrix",
    "detection_curves",
    "heat_map",
    "leaderboard",
    "precision_recall",
    "scaling_curves",
    "scalogram",
    "task_graph",
    "timeline",
]
