"""Whom a cause hits that is a change to the machine, and so names no region of its own."""

from collections.abc import Mapping, Sequence

from tracetruth.simulator.engine.survey import Survey
from tracetruth.support.errors import InputError, unknown_name
from tracetruth.support.wording import numbered

# With less, a detector could as fairly name another region, and the truth names none.
_DOMINANT_SHARE = 2 / 3


def check_place(ranks: Sequence[int] | None, iterations: tuple[int, int] | None, survey: Survey) -> None:
    if ranks is not None and not ranks:
        raise InputError("The list of ranks is empty. Leave it out to mean all of them.")
    if missing := [rank for rank in ranks or () if rank >= survey.ranks]:
        raise InputError(
            f"The program has no {numbered('rank', missing)}, only {numbered('rank', range(survey.ranks))}."
        )
    if iterations and iterations[1] >= survey.iterations:
        raise InputError(f"There is no iteration {iterations[1]}: the program has {survey.iterations}, counted from 0.")


def dominant_region(bytes_by_region: Mapping[str, float], named: str | None) -> str | None:
    """The region that the user named, or else the one that moves most of the bytes through the resource."""
    if named is not None:
        if named not in bytes_by_region:
            raise unknown_name("use of this resource in the region", named, bytes_by_region)
        return named
    region = max(bytes_by_region, key=lambda name: bytes_by_region[name])
    return region if bytes_by_region[region] >= _DOMINANT_SHARE * sum(bytes_by_region.values()) else None
