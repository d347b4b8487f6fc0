"""The floor for regression detectors: two profiles subtracted, as with `cube_diff`."""

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Paradigm
from tracetruth.data.finding import Finding
from tracetruth.data.pair import Pair
from tracetruth.data.profile import Profile
from tracetruth.data.trace import Trace
from tracetruth.ground_truth.scoring import Coverage
from tracetruth.harness.detectors.detector import DETECTORS, Detector
from tracetruth.model.time_profile import time_profile

_GATE = 0.05


def largest_rise(pair: Pair) -> list[Finding]:
    """The user region whose median time rose most on some location, if by over 5% of the run."""
    sides = [
        [time_profile(run) if isinstance(run, Trace) else run for run in side] for side in (pair.before, pair.after)
    ]
    before, after = map(_median_times, sides)
    rises = {region: seconds - before.get(region, 0) for region, seconds in after.items()}
    region = max(rises, key=lambda name: rises[name].max(), default=None)
    if region is None or rises[region].max() <= _GATE * sides[0][0].values["time"].sum(axis=0).max():
        return []
    rise_s, locations = float(rises[region].max()), sides[1][0].locations
    ranks = {locations[column].rank for column in np.flatnonzero(rises[region] > rise_s / 2)}
    kind = "degradation" if len(ranks) > locations[-1].rank else "imbalance"
    return [Finding(kind=kind, region=region, ranks=tuple(sorted(ranks)), impact_s=rise_s)]


def _median_times(profiles: list[Profile]) -> dict[str, Floats]:
    times = [dict(zip(each.region_names, each.by_region("time"), strict=True)) for each in profiles]
    own = (name for name in times[0] if profiles[0].region(name).paradigm is Paradigm.USER)
    return {name: np.median([each[name] for each in times if name in each], axis=0) for name in own}


DETECTORS.add(
    "largest-rise",
    Detector(
        largest_rise, description="baseline: the region whose time rose most", coverage=Coverage(inputs=("pair",))
    ),
)
