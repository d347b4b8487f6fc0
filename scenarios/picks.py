"""Values of a cause that are picked from the program itself, anew for each seed.

- `region = {pick = "any"}`: a region with real work in the main loop, and another one for each cause. Real work
  is 5% of the run, or `least_share`.
- `ranks = {pick = 2}` or `{pick = 0.25}`: so many, or that share, of those that run the region; never all of
  several. `threads` likewise.
- `iterations = {start = 0.3, length = 16}`: whole numbers count iterations, and fractions are shares of the run.
  Without `length` it lasts to the end. With `of = "region"`, both count only the iterations in which the region runs.
- `seconds = {of_runtime = 0.05}`: that share of the runtime.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from tracetruth.simulator.engine.survey import Survey
from tracetruth.support.errors import InputError, known_name, unknown_name
from tracetruth.support.randomness import Stream

# A cause in a smaller region would need an absurd strength to matter.
_LEAST_SHARE_OF_RUNTIME = 0.05


def with_picks(table: Mapping[str, Any], survey: Survey, stream: Stream, taken: Collection[str]) -> dict[str, Any]:
    """The table of a cause or effect with plain values. `taken` are the regions of those before it."""
    picked = dict(table)
    if _is(table.get("region"), "pick"):
        picked["region"] = _region(survey, stream, taken, table["region"].get("least_share", _LEAST_SHARE_OF_RUNTIME))
    for key, value in table.items():
        if key in ("ranks", "threads") and _is(value, "pick"):
            picked[key] = _members(value["pick"], _candidates(key, picked.get("region"), survey), stream)
        elif key == "iterations" and _is(value, "start"):
            picked[key] = _span(value, picked.get("region"), survey)
        elif _is(value, "of_runtime"):
            picked[key] = float(f"{_amount(value['of_runtime']) * survey.runtime_s:.4g}")
    return picked


def _is(value: Any, way: str) -> bool:
    return isinstance(value, Mapping) and way in value


def _amount(value: Any) -> float:
    if not isinstance(value, int | float) or not 0 <= value < float("inf"):
        raise InputError(f"A pick needs a count or a share of 0 or more, not {value!r}.")
    return value


def _count(value: Any, total: int) -> int:
    amount = _amount(value)
    return amount if isinstance(amount, int) else round(amount * total)


def _region(survey: Survey, stream: Stream, taken: Collection[str], least_share: Any) -> str:
    suitable = [
        region
        for region in sorted(survey.tallies)
        if survey.share_of_runtime(region) >= _amount(least_share)
        and 2 * len(survey.iterations_in(region)) >= survey.iterations
    ]
    if not suitable:
        raise InputError(f"No region in the main loop takes {100 * least_share:g}% of the run. Name one.")
    return stream.choice([region for region in suitable if region not in taken] or suitable)


def _candidates(key: str, region: Any, survey: Survey) -> Sequence[int]:
    if region is None:
        return range(survey.ranks if key == "ranks" else survey.threads)
    if str(region) not in survey.tallies:
        raise unknown_name("region", str(region), survey.tallies)
    return survey.ranks_in(region) if key == "ranks" else survey.threads_in(region)


def _members(amount: Any, candidates: Sequence[int], stream: Stream) -> list[int]:
    count = max(1, min(_count(amount, len(candidates)), len(candidates) - 1))
    return sorted(stream.shuffled(candidates)[:count])


def _span(value: Mapping[str, Any], region: Any, survey: Survey) -> list[int]:
    for key in value.keys() - {"start", "length", "of"}:
        raise unknown_name("key of iterations named", key, ["start", "length", "of"])
    numbers: Sequence[int] = range(survey.iterations)
    if known_name("value of `of`", str(value.get("of", "run")), ["run", "region"]) == "region":
        if str(region) not in survey.tallies:
            raise unknown_name("region", str(region), survey.tallies)
        numbers = survey.iterations_in(region)
    if not (iterations := len(numbers)):
        raise InputError("The program has no main loop to pick iterations from.")
    first = min(_count(value["start"], iterations), iterations - 1)
    length = max(1, _count(value.get("length", iterations), iterations))
    return [numbers[first], numbers[min(first + length, iterations) - 1]]
