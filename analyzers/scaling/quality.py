"""How well models fit, and warnings where the data cannot support them."""

import numpy as np
from scipy.special import stdtrit

from tracetruth.analyzers.scaling.pieces import Fitted
from tracetruth.analyzers.scaling.sample import Sample, variance_of
from tracetruth.data.columns import Flags, Floats
from tracetruth.data.measurements import Measurements, describe_scale, lines
from tracetruth.data.models import Quality
from tracetruth.support.wording import counted

# Extra-P's rules of thumb.
ENOUGH_VALUES = 5
_GOOD_R2 = 0.95
# In percent. A flat series has a low R² however closely it is met, so the error must be large too.
_GOOD_SMAPE, _BAD_SMAPE = 5.0, 10.0
# With confidence intervals wider than this, neighbouring terms cannot be told apart.
TOO_NOISY = 0.2


def confidence_intervals(measurements: Measurements) -> Floats:
    """By series and point, the half-width of the mean's 95% confidence interval. NaN without repetitions."""
    count = (~np.isnan(measurements.values)).sum(axis=2)
    widths: Floats = stdtrit(count - 1, 0.975) * np.sqrt(variance_of(measurements.values) / np.maximum(count, 1))
    return widths


def judge(
    sample: Sample, parameters: tuple[str, ...], parts: list[list[Fitted]]
) -> list[tuple[Quality, tuple[str, ...]]]:
    """The quality of each series' pieces together, over the points that they were fitted to."""
    pieces = [part for own in parts for part in own]
    firsts = np.cumsum([0, *map(len, parts)])[:-1]
    masks = np.array([part.piece.fitted for part in pieces])
    used = np.logical_or.reduceat(masks, firsts)
    expected = np.add.reduceat(np.where(masks, [part.expected for part in pieces], 0), firsts)
    unknowns = np.add.reduceat([1 + len(part.piece.formula.terms) for part in pieces], firsts)
    values, count = np.where(used, sample.values, 0), used.sum(axis=1)
    with np.errstate(all="ignore"):
        rss = np.nan_to_num(((values - expected) ** 2).sum(axis=1))
        tss = (((values - (values.sum(axis=1) / count)[:, None]) * used) ** 2).sum(axis=1)
        r2 = np.where(unknowns > 1, 1 - rss / tss * (count - 1) / (count - unknowns), np.nan)
        smape = 200 * np.nansum(np.abs(values - expected) / (np.abs(values) + np.abs(expected)), axis=1) / count
        noise = stdtrit(sample.freedom, 0.975) * np.sqrt(sample.variance)
    qualities = map(
        Quality, rss.tolist(), or_none(np.where(count > unknowns, r2, np.nan)), smape.tolist(), or_none(noise)
    )
    left_out = ~used & ~np.isnan(sample.values)
    verdicts = [(quality, _fit_warnings(quality)) for quality in qualities]
    for row in np.flatnonzero((count < len(sample.points)) | [len(own) > 1 for own in parts]):
        quality, found = verdicts[row]
        verdicts[row] = quality, found + _point_warnings(sample, parameters, parts[row], left_out[row])
    return verdicts


def or_none(values: Floats) -> list[float | None]:
    return [value if abs(value) < np.inf else None for value in values.tolist()]


def _fit_warnings(quality: Quality) -> tuple[str, ...]:
    found = []
    if quality.noise is not None and quality.noise > TOO_NOISY:
        found.append(f"the repetitions leave the values uncertain by {quality.noise:.0%}; repeat more often")
    explains_little = quality.adjusted_r2 is not None and quality.adjusted_r2 < _GOOD_R2
    if quality.smape > (_GOOD_SMAPE if explains_little else _BAD_SMAPE):
        found.append(f"no formula fits well: the best is off by {quality.smape:.0f}% on average")
    return tuple(found)


def _point_warnings(
    sample: Sample, parameters: tuple[str, ...], parts: list[Fitted], left_out: Flags
) -> tuple[str, ...]:
    outliers = (dict(zip(parameters, point, strict=True)) for point in sample.points[left_out].tolist())
    found = [f"left out the outlier at {describe_scale(point)}" for point in outliers]
    last = sample.points[parts[-1].piece.fitted]
    for index, name in enumerate(parameters):
        count = len(np.unique(last[:, index]))
        if count < min(ENOUGH_VALUES, len(np.unique(sample.points[:, index]))):
            where = " after the last switch" if len(parts) > 1 else ""
            found.append(f"{name} has only {counted(count, 'value')}{where}")
    return tuple(found)


def design_warnings(measurements: Measurements) -> tuple[str, ...]:
    points, names = measurements.points, measurements.parameters
    counts = [len(np.unique(column)) for column in points.T]
    varying = [index for index, count in enumerate(counts) if count > 1]
    found = [
        f"{name} has only {counted(count, 'value')}, and a model needs {ENOUGH_VALUES} to be trusted."
        for name, count in zip(names, counts, strict=True)
        if count < ENOUGH_VALUES
    ]
    if incomplete := np.flatnonzero(np.any(np.isnan(measurements.values).all(axis=2), axis=1)).tolist():
        first = measurements.series[incomplete[0]]
        found.append(
            f"{len(incomplete)} of the series, such as {first.callpath}, {first.metric}, lack some of the points. "
            "Is a name spelled in two ways?"
        )
    if len(varying) > 1:
        logs = np.log(points[:, varying])
        if np.linalg.matrix_rank(logs - logs.mean(axis=0), tol=1e-2) < len(varying):
            together = " and ".join(names[index] for index in varying)
            found.append(f"{together} change together, so their effects cannot be told apart.")
        elif is_cross(points):
            found.append("All points lie on one line per parameter. Measure one off them, to tell sums from products.")
    return tuple(found)


def is_cross(points: Floats) -> bool:
    """Whether there is just one line per parameter, and no other point."""
    along = [lines(points, parameter, shortest=2)[:1] for parameter in range(points.shape[1])]
    on_lines = {index for longest in along for line in longest for index in line.tolist()}
    return sum(map(len, along)) > 1 and len(on_lines) == len(points)
