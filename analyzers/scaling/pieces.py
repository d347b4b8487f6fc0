"""Formulas for series, each on its own choice of points, and the points that no formula should follow."""

from itertools import repeat
from typing import NamedTuple

import numpy as np

from tracetruth.analyzers.scaling.evidence import log_sum
from tracetruth.analyzers.scaling.sample import Sample
from tracetruth.analyzers.scaling.search import search
from tracetruth.analyzers.scaling.shortlist import exceeds_noise
from tracetruth.analyzers.scaling.space import SearchSpace, term_values
from tracetruth.data.columns import Flags, Floats, Ints
from tracetruth.data.formula import Formula, Term
from tracetruth.data.models import Alternatives, Piece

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
