"""Operations on profiles. Each takes profiles or tables and returns a new one, so that they compose."""

from tracetruth.analyzers.operations.clustering import Clusters, Components, kmeans, pca
from tracetruth.analyzers.operations.reshaping import (
    derive,
    difference,
    extract,
    flatten,
    log_transform,
    merge,
    scale,
    split,
    top,
)
from tracetruth.analyzers.operations.summaries import (
    Line,
    correlate_regions,
    correlate_with_metadata,
    metadata_table,
    regression,
    save,
    speedup,
    statistics,
    thread_table,
    trial_table,
)
from tracetruth.data.profile_edits import fold
from tracetruth.report.figures.chart import chart

__all__ = [
    "Clusters",
    "Components",
    "Line",
    "chart",
    "correlate_regions",
    "correlate_with_metadata",
    "derive",
    "difference",
    "extract",
    "flatten",
    "fold",
    "kmeans",
    "log_transform",
    "merge",
    "metadata_table",
    "pca",
    "regression",
    "save",
    "scale",
    "speedup",
    "split",
    "statistics",
    "thread_table",
    "top",
    "trial_table",
]
