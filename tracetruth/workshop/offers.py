"""The fixes that a student chooses from, each priced by a replay of the student's own trace."""

from dataclasses import dataclass
from itertools import product
from string import ascii_uppercase

from tracetruth.data.region_names import short_name
from tracetruth.data.trace import Trace
from tracetruth.model.time_profile import time_profile
from tracetruth.support.randomness import Stream
from tracetruth.support.wording import numbered
from tracetruth.whatif.replaying import replay
from tracetruth.workshop.key import Offer
from tracetruth.workshop.material import own_regions

OFFERS = 6
_FACTORS = (1.25, 1.5, 2, 3, 4)
_MOST_REPLAYS = 16
_LEAST_REGION_SHARE = 0.02
# The best must stand out enough to be told by reading times off a timeline.
_LEAST_SAVED_SHARE, _LEAST_LEAD = 0.04, 1.3


@dataclass(frozen=True)
class _SpeedUp:
    region: str
    ranks: range | None
    factor: float
    work_s: float
    """The work that it takes away, summed over ranks and threads."""

    @property
    def text(self) -> str:
        return f"Make `{short_name(self.region)}` {self.factor:g} times as fast on {numbered('rank', self.ranks)}"

    def runtime_s(self, trace: Trace) -> float:
        ranks = {} if self.ranks is None else {"ranks": list(self.ranks)}
        fix = {"kind": "speed_up", "region": self.region, "factor": self.factor, **ranks}
        return replay(trace, fixes=[fix]).runtime_s


def offers_for(trace: Trace, seed: int) -> tuple[Offer, ...]:
    """Speed-ups in a random order, of which one clearly pays most; or none, if no such set is found.

    They are drawn from the data alone, so their words say nothing of the cause. On several ranks the one that takes
    away most work is never the best, since that can be read off a profile.
    """
    stream = Stream(seed, "offers")
    saved_s: dict[_SpeedUp, float] = {}
    for candidate in _candidates(trace, stream)[:_MOST_REPLAYS]:
        saved_s[candidate] = trace.runtime_s - candidate.runtime_s(trace)
        for best in saved_s:
            others = [each for each in saved_s if _LEAST_LEAD * saved_s[each] < saved_s[best]]
            others.sort(key=lambda each: -each.work_s)
            is_enough = len(others) >= OFFERS - 1 and saved_s[best] >= _LEAST_SAVED_SHARE * trace.runtime_s
            if is_enough and (trace.ranks == 1 or others[0].work_s > best.work_s):
                chosen = zip(ascii_uppercase, stream.shuffled([best, *others[: OFFERS - 1]]), strict=False)
                return tuple(
                    Offer(letter=letter, text=each.text, runtime_s=round(trace.runtime_s - saved_s[each], 9))
                    for letter, each in chosen
                )
    return ()


def _candidates(trace: Trace, stream: Stream) -> list[_SpeedUp]:
    """Each large region, on all ranks and on either half of them, with a random factor."""
    profile, half = time_profile(trace), trace.ranks // 2
    times_s = dict(zip(profile.region_names, profile.by_region("time"), strict=True))
    least_s = _LEAST_REGION_SHARE * sum(row.sum() for row in times_s.values())
    groups = [None, range(half), range(half, trace.ranks)] if half else [None, None]
    candidates = []
    for region, ranks in product(own_regions(profile), groups):
        places = zip(times_s[region], profile.locations, strict=True)
        time_s = sum(each for each, location in places if ranks is None or location.rank in ranks)
        if time_s >= least_s * len(ranks or range(trace.ranks)) / trace.ranks:
            factor = stream.choice(_FACTORS)
            candidates.append(_SpeedUp(region, ranks, factor, time_s * (1 - 1 / factor)))
    return stream.shuffled(list(dict.fromkeys(candidates)))
