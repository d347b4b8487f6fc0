"""Formulas for series on chosen points, the outliers that they leave out, and how well they fit."""

from itertools import repeat
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from tracetruth.analyzers.scaling.evidence import log_sum
from tracetruth.analyzers.scaling.sample import Sample, variance_of
from tracetruth.analyzers.scaling.search import exceeds_noise, search
from tracetruth.analyzers.scaling.space import SearchSpace, term_values
from tracetruth.data.columns import Flags, Floats, Ints
from tracetruth.data.formula import Formula, Term
from tracetruth.data.measurements import Measurements, describe_scale, lines
from tracetruth.data.models import Alternatives, Piece, Quality
from tracetruth.support.wording import counted

# A formula that is this close to every point needs neither a switch nor an outlier, whatever the noise.
_CLOSE_ENOUGH = 0.04
# An outlier is this far off, absolutely and in standard deviations of the other points' residuals.
_OUTLIER_SIZE, _OUTLIER_DEVIATIONS = 0.15, 6.0
_OUTLIER_LOG_ODDS = -5.0
_POINTS_PER_OUTLIER, _MOST_OUTLIERS = 6, 4
# The points with the largest residuals, among which an outlier is sought. It pulls the fit, so it may not be the first.
_OUTLIER_CANDIDATES = 2
# A constant below this share of the smallest value is what rounding leaves of 0.
_ROUNDED_ZERO = 1e-10


class Fitted(NamedTuple):
    row: int
    piece: Piece
    expected: Floats
    """The formula at every point of the experiment."""
    log_evidence: float
    misfits: bool
    outliers: int = 0

    @property
    def log_posterior(self) -> float:
        return self.log_evidence + self.outliers * _OUTLIER_LOG_ODDS


class Fitter(NamedTuple):
    sample: Sample
    space: SearchSpace
    parameters: tuple[str, ...]

    def fit(self, rows: Ints, masks: Flags) -> list[Fitted]:
        """A formula for each of `rows`, on the points of its mask."""
        results: dict[int, Fitted] = {}
        for positions, sample in self.sample.grouped(rows, masks):
            fitted = self._fit_alike(rows[positions], sample, masks[positions[0]])
            results.update(zip(positions.tolist(), fitted, strict=True))
        return [results[position] for position in range(len(rows))]

    def _fit_alike(self, rows: Ints, sample: Sample, mask: Flags) -> list[Fitted]:
        found = search(sample, self.space, self.space.most_terms(len(self.sample.varying)))
        fit = found.fit()
        is_rounding = np.abs(fit.coefficients[..., 0]) < _ROUNDED_ZERO * sample.scale.min(axis=1, keepdims=True)
        fit.coefficients[..., 0][is_rounding] = 0
        exponents = self.space.exponents[np.pad(found.hypotheses, ((0, 0), (0, 0), (1, 0), (0, 0)))]
        residuals = fit.residuals[:, 0]
        misfits = exceeds_noise(sample, residuals) & (np.abs(residuals).max(axis=1) > _CLOSE_ENOUGH)
        expected = np.einsum("sk,skp->sp", fit.coefficients[:, 0], term_values(exponents[:, 0], self.sample.points))
        arrays = (exponents, fit.coefficients, fit.covariance, fit.log_evidence, fit.variance, fit.freedom)
        formulas = self._formulas(found.best, fit.coefficients[:, 0])
        pieces = map(Piece, formulas, repeat(mask), map(Alternatives, *arrays))
        return list(map(Fitted, rows.tolist(), pieces, expected, log_sum(found.scores).tolist(), misfits.tolist()))

    def _formulas(self, hypotheses: Ints, coefficients: Floats) -> list[Formula]:
        distinct, which = np.unique(hypotheses.reshape(len(hypotheses), -1), axis=0, return_inverse=True)
        factors = [
            [tuple(self.space.factors[index] for index in term) for term in hypothesis if any(term)]
            for hypothesis in distinct.reshape(-1, *hypotheses.shape[1:]).tolist()
        ]
        return [
            Formula(self.parameters, own[0], tuple(map(Term, own[1:], factors[index]))[::-1])
            for own, index in zip(coefficients.tolist(), which.ravel().tolist(), strict=True)
        ]

    def without_outliers(self, fitted: list[Fitted]) -> list[Fitted]:
        """Refit without the single points that disagree with all the others. The largest point is never one."""
        fitted = list(fitted)
        allowed = {
            index: min(one.piece.fitted.sum() // _POINTS_PER_OUTLIER, _MOST_OUTLIERS)
            for index, one in enumerate(fitted)
            if one.misfits
        }
        while trials := [
            (index, point) for index in allowed if allowed[index] for point in self._suspects(fitted[index])
        ]:
            masks = np.array([fitted[index].piece.fitted for index, _ in trials])
            masks[np.arange(len(trials)), [point for _, point in trials]] = False
            results = self.fit(np.array([fitted[index].row for index, _ in trials]), masks)
            outliers = {index: fitted[index].outliers + 1 for index in allowed}
            improved = set()
            for (index, point), result in zip(trials, results, strict=True):
                result = result._replace(outliers=outliers[index])
                if result.log_posterior > fitted[index].log_posterior and self._stands_out(point, result):
                    fitted[index] = result
                    improved.add(index)
            allowed = {index: allowed[index] - 1 for index in sorted(improved) if fitted[index].misfits}
        return fitted

    def _errors(self, result: Fitted) -> Floats:
        scale = np.maximum(np.abs(result.expected), np.abs(self.sample.values[result.row]))
        errors: Floats = np.abs(result.expected - self.sample.values[result.row]) / np.where(scale > 0, scale, 1)
        return errors

    def _suspects(self, result: Fitted) -> list[int]:
        points = np.flatnonzero(result.piece.fitted)[:-1]
        errors = self._errors(result)
        if errors[result.piece.fitted].max() < _OUTLIER_SIZE / 2:
            return []
        worst = points[np.argsort(-errors[points])[:_OUTLIER_CANDIDATES]]
        # The smallest run is often special, as on one rank, and a formula bends towards it.
        return sorted({*worst.tolist(), int(points[0])})

    def _stands_out(self, point: int, result: Fitted) -> bool:
        errors = self._errors(result)
        others = np.sort(errors[result.piece.fitted])
        # Among many points, a few of the others may be outliers too.
        others = others[: len(others) - min(len(others) // (2 * _POINTS_PER_OUTLIER), _MOST_OUTLIERS)]
        scatter = np.sqrt(max(np.mean(others**2), self.sample.variance[result.row]))
        return bool(errors[point] > max(_OUTLIER_SIZE, _OUTLIER_DEVIATIONS * scatter))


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
