"""Whether a cause counts, and how well one finding describes it."""

from collections.abc import Iterator
from math import isclose

from tracetruth.data.finding import Finding
from tracetruth.data.truth import TrueCause, Truth
from tracetruth.ground_truth.scoring.coverage import EVERYTHING, Coverage
from tracetruth.ground_truth.scoring.outcome import Level, Weight
from tracetruth.support.errors import InputError

# These are the published rules of the exam. Changing one makes old scores incomparable.
REQUIRED_SHARE = 0.02
DECOY_SHARE = 0.005
REQUIRED_SWITCH_IN_NOISE = 5.0
DECOY_SWITCH_IN_NOISE = 1.0
ONSET_SHARE = 0.1
IMPACT_TOLERANCE = 0.25


def weigh(cause: TrueCause, truth: Truth, coverage: Coverage = EVERYTHING) -> Weight:
    """Whether a cause must be found, counts neither way, or is a decoy."""
    required = getattr(cause, "required", None)
    if required is False:
        return Weight.OPTIONAL
    weight = Weight.REQUIRED if required is True else _weigh_by_size(cause, truth)
    return Weight.OPTIONAL if weight is Weight.REQUIRED and not coverage.has_kind(cause.kind) else weight


def _weigh_by_size(cause: TrueCause, truth: Truth) -> Weight:
    if cause.kind == "algorithm_switch":
        size = _figure(cause, "size_in_noise")
        return Weight.REQUIRED if size is None else _band(size, 0, DECOY_SWITCH_IN_NOISE, REQUIRED_SWITCH_IN_NOISE)
    runtime_s = _figure(cause, "target_runtime_s") or truth.runtime_s
    if not runtime_s or not (impacts := impacts_of(cause)):
        return Weight.REQUIRED
    return _band(max(impacts), abs(cause.impact_spread_s or 0.0), DECOY_SHARE * runtime_s, REQUIRED_SHARE * runtime_s)


def _band(size: float, spread: float, decoy_below: float, required_from: float) -> Weight:
    if _at_most(required_from, size - spread):
        return Weight.REQUIRED
    return Weight.OPTIONAL if _at_most(decoy_below, size + spread) else Weight.DECOY


def _at_most(value: float, bound: float) -> bool:
    """A figure that is exactly on a threshold stays on it, however the product was rounded."""
    return value <= bound or isclose(value, bound)


def _figure(cause: TrueCause, name: str) -> float | None:
    value = getattr(cause, name, None)
    if value is not None and not isinstance(value, int | float):
        raise InputError(f"In the truth, {name} must be a number, not {value!r}.")
    return value


def impacts_of(cause: TrueCause) -> list[float]:
    """Those of its two impacts that are known. A switch is not judged by impact."""
    impacts = (cause.impact_s, cause.impact_alone_s)
    return [] if cause.kind == "algorithm_switch" else [impact for impact in impacts if impact is not None]


def compare(finding: Finding, cause: TrueCause, truth: Truth, coverage: Coverage) -> tuple[Level, str]:
    """The level at which `finding` matches `cause`, and what keeps it from the next."""
    if not kind_fits(finding.kind, cause, coverage):
        return Level.MISSED, "kind"
    if wrong := ", ".join(misplaced(finding, cause, truth, coverage)):
        return Level.DETECTED, wrong
    if coverage.has_field("impact_s") and not _impact_fits(finding.impact_s, impacts_of(cause)):
        return Level.LOCATED, "impact_s"
    return Level.QUANTIFIED, ""


def kind_fits(kind: str | None, cause: TrueCause, coverage: Coverage) -> bool:
    return not coverage.has_field("kind") or cause.kind in (None, kind) or kind in cause.or_kinds


def misplaced(finding: Finding, cause: TrueCause, truth: Truth, coverage: Coverage) -> Iterator[str]:
    """The fields in which `finding` puts `cause` in the wrong place."""

    def checked(name: str) -> bool:
        return coverage.has_field(name) and name in cause.model_fields_set

    for name in ("region", "resource"):
        if checked(name) and not _same_name(getattr(finding, name), getattr(cause, name)):
            yield name
    if checked("ranks") and not _members_overlap(finding.ranks, cause.ranks, truth.ranks):
        yield "ranks"
    # A truth that says "all threads" and counts none is of a run without threads, or does not care.
    threads_known = cause.threads is not None or truth.threads is not None
    if checked("threads") and threads_known and not _members_overlap(finding.threads, cause.threads, truth.threads):
        yield "threads"
    if coverage.has_field("iterations"):
        yield from _mistimed(finding, cause, truth)
    if checked("between") and not (_same_name(finding.parameter, cause.parameter) and _inside(finding, cause)):
        yield "between"


def _same_name(reported: str | None, true: str | None) -> bool:
    return not true or (reported or "").casefold() == true.casefold()


def _members_overlap(reported: tuple[int, ...] | None, true: tuple[int, ...] | None, count: int | None) -> bool:
    if reported is not None and true is not None:
        return 2 * len(set(reported) & set(true)) >= len({*reported, *true})
    if reported is None and true is None:
        return True
    listed = set(reported or true or ())
    if count is None:
        # Nothing says how many "all" are, so only a list that reads like all of them agrees with it.
        return len(listed) > 1 and max(listed) == len(listed) - 1
    shared = sum(member < count for member in listed)
    return 2 * shared >= count + len(listed) - shared


def _mistimed(finding: Finding, cause: TrueCause, truth: Truth) -> list[str]:
    """A finding is placed in time by its interval or by its iterations, whichever agrees."""
    counted = "iterations" in cause.model_fields_set
    by_count = list(_wrong_iterations(finding, cause, truth.iterations)) if counted else []
    if cause.interval_s is None:
        return by_count
    if finding.interval_s is not None:
        by_time = list(_wrong_interval(finding.interval_s, cause, truth))
        return by_count if by_time and counted and finding.iterations is not None else by_time
    if not counted and finding.iterations is None and truth.runtime_s:
        return list(_wrong_interval((0.0, truth.runtime_s), cause, truth))
    return by_count


def _wrong_interval(reported: tuple[float, float], cause: TrueCause, truth: Truth) -> Iterator[str]:
    (start, end), (true_start, true_end) = sorted(reported), sorted(cause.interval_s or reported)
    shared = min(end, true_end) - max(start, true_start)
    # The truth of a single stall may give its whole step, and the stall itself is no worse an answer.
    is_one_stall = cause.kind == "delay" and cause.iterations is not None and len(set(cause.iterations)) == 1
    whole = end - start if is_one_stall else max(end, true_end) - min(start, true_start)
    if not _at_most(whole, 2 * shared):
        yield "interval_s"
    elif cause.kind == "degradation" and not _at_most(
        abs(start - true_start), ONSET_SHARE * (truth.runtime_s or true_end)
    ):
        yield "onset"


def _wrong_iterations(finding: Finding, cause: TrueCause, count: int | None) -> Iterator[str]:
    given = [span for span in (finding.iterations, cause.iterations) if span is not None]
    if not given:
        return
    if count is None and len(given) == 1 and not given[0][0] == 0 < given[0][1]:
        yield "iterations"
        return
    count = count or (cause.iterations or given[0])[1] + 1
    (first, last), (true_first, true_last) = finding.iterations or (0, count - 1), cause.iterations or (0, count - 1)
    shared = max(0, min(last, true_last) - max(first, true_first) + 1)
    if 2 * shared < (last - first + 1) + (true_last - true_first + 1) - shared:
        yield "iterations"
    elif cause.kind == "degradation" and not _at_most(abs(first - true_first), ONSET_SHARE * count):
        yield "onset"


def _inside(finding: Finding, cause: TrueCause) -> bool:
    if cause.between is None or finding.between is None:
        return cause.between is None
    return _at_most(min(cause.between), min(finding.between)) and _at_most(max(finding.between), max(cause.between))


def _impact_fits(reported: float | None, impacts: list[float]) -> bool:
    if not impacts or reported is None:
        return not impacts
    low, high = min(impacts), max(impacts)
    low, high = low - IMPACT_TOLERANCE * abs(low), high + IMPACT_TOLERANCE * abs(high)
    return _at_most(low, reported) and _at_most(reported, high)


def impact_error(finding: Finding, cause: TrueCause) -> float | None:
    """How far the reported impact lies outside the cause's two impacts, as a share of the nearer one."""
    impacts = impacts_of(cause)
    if finding.impact_s is None or not impacts:
        return None
    nearest = min(max(finding.impact_s, min(impacts)), max(impacts))
    return abs(finding.impact_s - nearest) / nearest if nearest > 0 else None
