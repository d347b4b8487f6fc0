"""Threads or trials that behave alike."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.cluster import vq
from scipy.spatial.distance import cdist

from tracetruth.analyzers.operations.summaries import standardised, thread_table
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.profile import Profile
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream

_RESTARTS = 10
_LARGEST_CHOSEN_K = 10
_ROWS_FOR_SILHOUETTE = 2000
# Evenly spread points split in two score up to about 0.65, and groups that are really apart score more.
_LEAST_SILHOUETTE = 0.7


@dataclass(frozen=True, eq=False)
class Components:
    """What `pca` gives."""

    scores: pd.DataFrame
    """Each row's coordinates, in the columns PC1, PC2 and so on."""
    loadings: pd.DataFrame
    """Each original column's weight in each component."""
    explained: "pd.Series[float]"
    """Each component's share of the variance."""


@dataclass(frozen=True, eq=False)
class Clusters:
    """What `kmeans` gives."""

    labels: "pd.Series[int]"
    """Each row's cluster. They are numbered from 0 in order of first appearance."""
    centres: pd.DataFrame
    silhouette: float
    """From -1 to 1: how much nearer the rows are to their own cluster than to the next. NaN for one cluster."""

    @property
    def k(self) -> int:
        return len(self.centres)


def _table(data: Profile | pd.DataFrame, metric: str) -> pd.DataFrame:
    table = thread_table(data, metric=metric) if isinstance(data, Profile) else data.select_dtypes("number")
    if table.empty or not np.isfinite(table.to_numpy(float)).all():
        raise InputError("The table needs at least one row and one column of numbers, with none missing.")
    return table


def pca(
    data: Profile | pd.DataFrame, *, components: int = 2, metric: str = "time", standardise: bool = False
) -> Components:
    """The principal components of a table's rows, or of a profile's threads described by their regions."""
    table = _table(data, metric)
    if components < 1:
        raise InputError(f"The number of components is at least 1, not {components}.")
    values = table.to_numpy(float)
    centred = np.nan_to_num(standardised(values.T)).T if standardise else values - values.mean(axis=0)
    _, strengths, axes = np.linalg.svd(centred, full_matrices=False)
    # An axis may point either way. Its largest weight is made positive, so that every machine gives the same result.
    axes = np.array([axis * np.sign(axis[np.abs(axis).argmax()]) for axis in axes[:components]])
    names = [f"PC{number}" for number in range(1, len(axes) + 1)]
    return Components(
        pd.DataFrame(centred @ axes.T, index=table.index, columns=names),
        pd.DataFrame(axes.T, index=table.columns, columns=names),
        pd.Series(strengths[: len(axes)] ** 2 / (np.sum(strengths**2) or 1.0), index=names, name="explained"),
    )


def kmeans(data: Profile | pd.DataFrame, *, k: int | None = None, metric: str = "time", seed: int = 0) -> Clusters:
    """Clusters of a table's rows, or of a profile's threads.

    Without `k`, the one up to 10 with the best silhouette is chosen, or 1 if none parts the rows clearly.
    """
    table = _table(data, metric)
    points = table.to_numpy(float)
    distinct = len(np.unique(points, axis=0))
    if k is not None and not 1 <= k <= distinct:
        raise InputError(f"k must be from 1 to {distinct}, the number of different rows, not {k}.")
    counts = [k] if k else range(2, min(_LARGEST_CHOSEN_K, distinct, len(points) - 1) + 1)
    tried = [(_silhouette(points, labels), labels) for labels in (_best_labels(points, n, seed) for n in counts)]
    clear = [pair for pair in tried if k or pair[0] >= _LEAST_SILHOUETTE]
    silhouette, labels = max(clear, key=lambda pair: pair[0], default=(np.nan, np.zeros(len(points), np.int64)))
    series = pd.Series(pd.factorize(labels)[0], index=table.index, name="cluster")
    return Clusters(series, table.groupby(series.to_numpy()).mean().rename_axis("cluster"), silhouette)


def _best_labels(points: Floats, k: int, seed: int) -> Ints:
    runs = [_lloyd(points, _spread_centres(points, k, Stream(seed, "kmeans", k, run))) for run in range(_RESTARTS)]
    return min(runs, key=lambda run: run[0])[1]


def _spread_centres(points: Floats, k: int, stream: Stream) -> Floats:
    """k-means++, from our own random stream, which no NumPy version changes."""
    centres = points[[stream.integer(0, len(points) - 1)]]
    while len(centres) < k:
        weights = np.cumsum(cdist(points, centres, "sqeuclidean").min(axis=1))
        centres = np.vstack([centres, points[np.searchsorted(weights, stream.uniform() * weights[-1])]])
    return centres


def _lloyd(points: Floats, centres: Floats) -> tuple[float, Ints]:
    """The summed squared distances to the centres, and the labels."""
    settled, _ = vq.kmeans(points, centres, thresh=0)
    labels, distances = vq.vq(points, settled)
    return float(np.sum(distances**2)), labels


def _silhouette(points: Floats, labels: Ints) -> float:
    clusters, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    if len(clusters) < 2:
        return np.nan
    rows = np.unique(np.linspace(0, len(points) - 1, _ROWS_FOR_SILHOUETTE).astype(np.int64))
    sums = np.stack([cdist(points[rows], points[labels == n]).sum(axis=1) for n in range(len(clusters))], axis=1)
    is_own, others = labels[rows, np.newaxis] == np.arange(len(clusters)), sizes[labels[rows]] - 1
    within, between = sums[is_own] / np.maximum(others, 1), np.where(is_own, np.inf, sums / sizes).min(axis=1)
    return float(np.mean(np.where(others > 0, (between - within) / np.maximum(within, between), 0.0)))
