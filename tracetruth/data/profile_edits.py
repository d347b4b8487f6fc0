"""Changes to a profile's call tree."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from tracetruth.data.profile import Profile, summed_profile
from tracetruth.data.trial import matches


def with_callpaths(profile: Profile, callpaths: Sequence[tuple[str, ...]]) -> Profile:
    """The profile with each row moved to a new call path. Rows that meet there are summed."""
    summed = summed_profile(callpaths, profile.locations, profile.values)
    return replace(
        profile, callpaths=summed.callpaths, locations=summed.locations, values=summed.values, longest_visit_s=None
    )


def fold(profile: Profile, patterns: str | Iterable[str]) -> Profile:
    """The profile as if the matching regions were not instrumented: their values go to their callers. Roots stay."""
    patterns = [patterns] if isinstance(patterns, str) else list(patterns)
    folded = {name for name in profile.region_names if any(matches(name, pattern) for pattern in patterns)}
    paths = [(path[0], *(name for name in path[1:] if name not in folded)) for path in profile.callpaths]
    values = dict(profile.values)
    if "visits" in values:
        is_kept = np.array([len(path) == 1 or path[-1] not in folded for path in profile.callpaths])
        values["visits"] = values["visits"] * is_kept[:, np.newaxis]
    return with_callpaths(replace(profile, values=values), paths)
