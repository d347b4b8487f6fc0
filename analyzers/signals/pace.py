"""What the machine does to all code alike, read from the other regions of the same locations.

A core's speed changes by a half and more with its clock and its neighbours, and a busy node takes it away for a time
slice. One region cannot tell that from a change of its own, but the regions that run beside it are its witnesses.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from tracetruth.analyzers.signals.noise import LEAST_NOISE, bends, calm_noise, in_blocks
from tracetruth.analyzers.signals.stalls import stall_heights
from tracetruth.data.columns import Floats

MOST_WITNESSES = 5
_LEAST_WITNESS_SHARE = 0.005
"""Of all work. A smaller region's time is mostly the tracer's, and says little about the machine's speed."""
_SENSITIVITIES = (0.0, 0.25, 0.5, 0.75, 1.0, 1.25)
"""How much a region slows down with the others. Code that waits for memory follows the clock less."""
_SMOOTHING, _BLOCKS = 7, 24
_SAMPLE = np.s_[:, -512:]


def witnesses(regions: Sequence[Floats], whole: float) -> list[Floats]:
    """The largest of these regions that run in most iterations. `whole` is the sum of all work."""
    totals = np.array([each.sum() for each in regions])
    large = (regions[index] for index in np.argsort(-totals) if totals[index] >= _LEAST_WITNESS_SHARE * whole)
    return [each for each in large if each.any(axis=0).mean() > 0.8][:MOST_WITNESSES]


def courses(regions: Sequence[Floats]) -> Floats:
    """By region, location and iteration: the logarithm of the time over its usual value; NaN where there is none."""
    logs = np.log(np.where(np.array(regions) > 0, regions, np.nan))
    return np.asarray(logs - _median(logs, axis=2)[:, :, None])


def _median(values: Floats, axis: int) -> Floats:
    """Of what is not NaN, or else 0. NumPy's own is far slower, and warns."""
    known = np.count_nonzero(~np.isnan(values), axis=axis, keepdims=True)
    ordered = np.sort(values, axis=axis)
    middle = [np.take_along_axis(ordered, np.maximum(at, 0), axis) for at in ((known - 1) // 2, known // 2)]
    return np.asarray(np.nan_to_num((middle[0] + middle[1]) / 2).squeeze(axis))


def shared_course(regions: Sequence[Floats]) -> Floats:
    """By location and iteration: the course that most regions have. Of two, it is the milder one."""
    own = np.nan_to_num(courses(regions)) if len(regions) == 2 else courses(regions)
    return _median(np.concatenate([own, np.zeros_like(own[:1])]) if len(regions) == 2 else own, axis=0)


def pace(values: Floats, others: Sequence[Floats]) -> Floats:
    """The factor by which the machine slows each of a region's values, as far as the region is seen to follow it."""
    if not others:
        return np.ones_like(values)
    by_witness, logs = courses(others), np.log(values)
    course = _median(by_witness, axis=0)
    # A small witness shows the core's slow spells, but adds its own jitter.
    versions = [course, smoothed(course)]
    # Of two witnesses, one may have a problem of its own.
    versions += list(np.nan_to_num(by_witness)) if len(others) == 2 else []
    choices = [(each, share) for each in versions for share in _SENSITIVITIES]
    misfits = np.array([_unrest(logs[_SAMPLE] - share * each[_SAMPLE]) for each, share in choices])
    # Most code follows the clock, and a rise of its own must not hide that.
    misfits *= np.array([1 + abs(share - 1) / 6 for _, share in choices])[:, None]
    usual = int(np.log(misfits).mean(axis=1).argmin())
    # Extra work that was added to one row does not grow and shrink with the rest.
    chosen = np.where(misfits.min(axis=0) < misfits[usual] / 1.5, misfits.argmin(axis=0), usual)
    return np.exp([choices[choice][1] * choices[choice][0][row] for row, choice in enumerate(chosen.tolist())])


def smoothed(course: Floats) -> Floats:
    """It keeps steps and ramps."""
    reach = max(_SMOOTHING, min(course.shape[1] // 40 * 2 + 1, 21)) // 2
    padded = np.pad(course, ((0, 0), (reach, reach)), mode="edge")
    # SciPy filters one long row many times as fast as a table.
    return np.asarray(median_filter(padded.ravel(), 2 * reach + 1).reshape(padded.shape)[:, reach:-reach])


def _unrest(logs: Floats) -> Floats:
    """Of each row, over a short and a long distance. A steady rise is no unrest."""
    blocks = in_blocks(logs, _BLOCKS)
    slow = np.sqrt((bends(blocks, max(blocks.shape[1] // 8, 1)) ** 2).mean(axis=1))
    return np.asarray(np.sqrt((np.abs(np.diff(logs)).mean(axis=1) + LEAST_NOISE) * (slow + LEAST_NOISE)))


def interruption(others: Sequence[Floats]) -> float:
    """How long the machine's own stalls are: what two of these regions each suffer at least twice."""
    longest = [0.0, 0.0]
    for other in others:
        own = other[:: len(other) // 64 + 1][_SAMPLE]
        if (ran := own.min(axis=1) > 0).any():
            heights = stall_heights(own[ran], calm_noise(np.log(own[ran])))
            longest.append(float(np.sort(heights.max(axis=0))[-2]))
    return sorted(longest)[-2]
