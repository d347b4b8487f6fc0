"""Where a series changes regime.

Every run of neighbouring points is scored as a piece with one term, and dynamic programming finds the most probable
division, with any number of pieces. It has to beat the best smooth explanation of the whole: a formula with several
terms, a bending trend, or one term with one odd point.
With several parameters, the evidence is summed over the lines along each.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from tracetruth.analyzers.scaling import trend
from tracetruth.analyzers.scaling.evidence import log_sum, score
from tracetruth.analyzers.scaling.sample import Sample
from tracetruth.analyzers.scaling.search import search, single_terms, spread_out
from tracetruth.analyzers.scaling.space import SearchSpace
from tracetruth.data.columns import Floats, Ints
from tracetruth.data.measurements import lines

# Prior log odds: that a series has a switch anywhere, of a further one between two given points, and of an odd point.
_ANY_SWITCH_LOG_ODDS, _FURTHER_SWITCH_LOG_ODDS, _ODD_POINT_LOG_ODDS = -0.4, -3.0, -1.0
# Any term fits two points, so such a piece is believed only at an end of the range, and less readily.
_SHORTEST, _SHORT_END_LOG_ODDS = 3, -3.5
_FEWEST_POINTS = 6
# Caches and placement move real times by this much, however well the repetitions agree. That is no new regime.
_LEAST_NOISE, _LEAST_FREEDOM = 0.015, 4.0
# The work grows with the square of the places tried, so a long series is tried only where it bends most.
_MOST_CUTS = 24
_MOST_LINES = 8


class Division(NamedTuple):
    parameter: int
    between: list[tuple[float, float]]
    log_odds: float
    log_prior: float

    @property
    def confidence(self) -> float:
        return float(expit(self.log_odds))


def find_divisions(sample: Sample, space: SearchSpace) -> list[Division | None]:
    """For each series, the most probable division along any one parameter."""
    variance, freedom = np.maximum(sample.variance, _LEAST_NOISE**2), np.maximum(sample.freedom, _LEAST_FREEDOM)
    sample = replace(sample, variance=variance, freedom=freedom)
    best: list[Division | None] = [None] * len(sample)
    for parameter in sample.varying:
        along = _parallel_lines(sample, parameter)
        if not along:
            continue
        levels = along[0].points[:, 0].tolist()
        for row, (cuts, log_odds) in enumerate(_divide(along, space)):
            known = best[row]
            if cuts and log_odds > (known.log_odds if known else 0):
                between = [(levels[cut - 1], levels[cut]) for cut in cuts]
                log_prior = _first_switch_log_odds(len(levels)) + _FURTHER_SWITCH_LOG_ODDS * (len(cuts) - 1)
                best[row] = Division(parameter, between, log_odds, log_prior)
    return best


def _parallel_lines(sample: Sample, parameter: int) -> list[Sample]:
    along = [sample.along(line, parameter) for line in lines(sample.points, parameter, _FEWEST_POINTS)]
    parallel = [line for line in along if np.array_equal(line.points, along[0].points)]
    return spread_out(parallel, _MOST_LINES)


def _divide(along: list[Sample], space: SearchSpace) -> list[tuple[list[int], float]]:
    count, rows = len(along[0].points), len(along[0])
    smooth = np.sum([_smooth_evidence(line, space) for line in along], axis=0)
    if count <= _MOST_CUTS:
        divisions = _best_cuts(along, space, np.arange(2, count - 1))
    else:
        singly = [[line.rows(slice(row, row + 1)) for line in along] for row in range(rows)]
        divisions = [_best_cuts(one, space, _likely_cuts(one))[0] for one in singly]
    smooth -= _first_switch_log_odds(count) - _FURTHER_SWITCH_LOG_ODDS
    return [(cuts, evidence - whole) for (cuts, evidence), whole in zip(divisions, smooth.tolist(), strict=True)]


def _first_switch_log_odds(points: int) -> float:
    """The places that leave a whole piece on each side share the odds."""
    return _ANY_SWITCH_LOG_ODDS - float(np.log(points - 2 * _SHORTEST + 1))


def _smooth_evidence(line: Sample, space: SearchSpace) -> Floats:
    formulas = search(line, space, space.most_terms(1)).scores
    count, terms = len(line.points), single_terms(np.arange(len(space.factors)))
    # In a longer series one point hardly makes a regime, and `Fitter.without_outliers` sees to it.
    without_one = (score(line.at(np.arange(count) != odd), space, terms) for odd in range(count) if count <= _MOST_CUTS)
    odd_point = [evidence + _ODD_POINT_LOG_ODDS - np.log(count) for evidence in without_one]
    return log_sum(np.concatenate([formulas, trend.log_evidence(line), *odd_point], axis=1))


def _likely_cuts(along: list[Sample]) -> Ints:
    count = len(along[0].points)
    steps = np.diff(np.sum([trend.transformed(line.values, trend.unit_of(line))[0] for line in along], axis=0))
    surprise = np.abs(steps[1:-1] - (steps[:-2] + steps[2:]) / 2)
    evenly = np.linspace(2, count - 2, _MOST_CUTS // 2).astype(int)
    return np.union1d(np.argsort(-surprise)[: _MOST_CUTS // 2] + 2, evenly)


def _best_cuts(along: list[Sample], space: SearchSpace, cuts: Ints) -> list[tuple[list[int], float]]:
    """For each series, the first point of each later piece, and the log evidence of that division."""
    count, rows = len(along[0].points), len(along[0])
    bounds = [0, *cuts.tolist(), count]
    hypotheses = single_terms(np.arange(len(space.factors)))
    best, previous = {0: np.zeros(rows)}, {}
    for end in bounds[1:]:
        starts = [start for start in best if end - start >= _SHORTEST or start == 0 or end == count]
        starts = [start for start in starts if (start, end) != (0, count)]
        totals = [
            best[start]
            + sum(log_sum(score(line.at(slice(start, end)), space, hypotheses)) for line in along)
            + _FURTHER_SWITCH_LOG_ODDS * (start > 0)
            + _SHORT_END_LOG_ODDS * (end - start < _SHORTEST)
            for start in starts
        ]
        best[end], previous[end] = np.max(totals, axis=0), np.array(starts)[np.argmax(totals, axis=0)]
    divisions = []
    for row in range(rows):
        found = [int(previous[count][row])]
        while found[0]:
            found.insert(0, int(previous[found[0]][row]))
        divisions.append((found[1:], float(best[count][row])))
    return divisions
