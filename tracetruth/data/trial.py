"""A trial is a profile with metadata, which says how its run differs from the others."""

import math
from collections.abc import Mapping
from fnmatch import fnmatchcase

from tracetruth.data.profile import Profile


def matches(text: str, pattern: str) -> bool:
    """`*` and `?` are wildcards, and letter case does not count."""
    return fnmatchcase(text.lower(), pattern.lower().replace("[", "[[]"))


def as_number(text: str) -> float:
    """NaN for metadata that is not a finite number."""
    try:
        number = float(text)
    except ValueError:
        return math.nan
    return number if math.isfinite(number) else math.nan


def trial_metadata(profile: Profile) -> Mapping[str, str]:
    """The profile's metadata, with its number of `ranks` and its number of `threads` on all ranks together."""
    ranks = len({location.rank for location in profile.locations})
    return {**profile.metadata, "ranks": str(ranks), "threads": str(len(profile.locations))}


def metadata_value(profile: Profile, key: str) -> str | None:
    """One value of `trial_metadata`, by a key in any letter case."""
    known = trial_metadata(profile)
    return known.get(key, next((text for name, text in known.items() if name.lower() == key.strip().lower()), None))
