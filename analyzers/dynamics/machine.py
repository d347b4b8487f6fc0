"""What the machine does to all code alike, read from the other regions of the same locations.

A core's speed drifts by a tenth and more with its clock and its neighbours. One region cannot tell that from a slow
rise of its own, but the regions that run beside it drift with it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tracetruth.analyzers.dynamics.noise import running_median, spread, typical
from tracetruth.analyzers.dynamics.rises import fit_rise
from tracetruth.data.columns import Floats, Ints

MOST_DRIFT = 0.5
"""A slowdown of all code by more than this is no drift, and is reported."""
FEWEST_WITNESSES = 3
"""So that their median is still the machine's when one of them has a cause of its own."""


@dataclass(frozen=True)
class Machine:
    others: Sequence[Floats]
    """The other regions, each by location and iteration."""

    def _courses(self, rows: Ints) -> list[Floats]:
        return [np.log(typical(other[rows])) for other in self.others if other[rows].min() > 0]

    def pace(self, rows: Ints) -> tuple[Floats | float, float]:
        """The factor by which the machine slows these rows in each iteration, and the noise that is left without it."""
        courses = np.array(self._courses(rows))
        if len(courses) < FEWEST_WITNESSES:
            return 1.0, float(min(spread(courses))) if len(courses) else 0.0
        smooth = running_median(courses)
        shared = np.median(smooth, axis=0)
        own_variance = float(np.min(spread(smooth - np.roll(smooth, 1, axis=0)))) ** 2 / 2
        # Shrunk by the part of it that is only the witnesses' own noise, of which a median keeps pi / 2n.
        trust = max(1 - np.pi / 2 * own_variance / len(courses) / max(float(shared.var()), 1e-12), 0.0)
        shared = np.clip(trust * shared, -np.log1p(MOST_DRIFT), np.log1p(MOST_DRIFT))
        shared = np.minimum(shared, np.minimum.accumulate(shared) + np.log1p(MOST_DRIFT))
        return np.exp(shared), float(np.median(spread(courses - shared)))

    def drift(self, rows: Ints, template: Floats, start: int) -> Floats:
        """For each row, the rise along `template` that most of its other regions show too."""
        rises = np.full((max(len(self.others), 1), len(rows)), np.inf)
        for index, other in enumerate(self.others):
            theirs = other[rows, start:]
            ran = theirs.min(axis=1) > 0
            if ran.any():
                rises[index, ran] = fit_rise(theirs[ran], np.ones_like(theirs[ran]), template[start:]).rise
        witnesses = np.isfinite(rises).sum(axis=0)
        # The lower median, so that a second cause in one of two other regions is not taken for the machine.
        shared = np.sort(rises, axis=0)[np.maximum(witnesses - 1, 0) // 2, np.arange(len(rows))]
        # For the same reason it takes more witnesses to say that the machine got faster.
        least = np.where(witnesses >= FEWEST_WITNESSES, -MOST_DRIFT / (1 + MOST_DRIFT), 0)
        return np.clip(np.where(witnesses > 0, shared, 0), least, MOST_DRIFT)
