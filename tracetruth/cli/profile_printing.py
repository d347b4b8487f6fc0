"""A profile on one screen."""

import numpy as np

from tracetruth.cli.printing import print_table
from tracetruth.data.profile import Profile
from tracetruth.data.region_names import short_name
from tracetruth.support.wording import counted, duration
from tracetruth.whatif.efficiency import Efficiencies

_MOST_CALLPATHS = 15
_LONGEST_CALLPATH = 70
_NEGLIGIBLE = 1e-12
"""What rounding leaves of a difference."""


def print_summary(profile: Profile, efficiencies: Efficiencies | None = None) -> None:
    print(_overview(profile))
    if efficiencies:
        print(
            f"Parallel efficiency {efficiencies.parallel:.1%}, without start-up and shutdown\n"
            f"  load balance {efficiencies.load_balance:.1%}\n"
            f"  communication {efficiencies.communication:.1%} "
            f"(serialisation {efficiencies.serialisation:.1%}, transfer {efficiencies.transfer:.1%})"
        )
    metrics = [metric for metric, values in profile.values.items() if np.abs(values).max(initial=0) >= _NEGLIGIBLE]
    if not metrics:
        return
    print()
    print_table(
        ["metric", "total", "largest in", "rank", "there"], (_metric_row(profile, metric) for metric in metrics)
    )
    print()
    _print_callpaths(profile, "time" if "time" in metrics else metrics[0])


def _overview(profile: Profile) -> str:
    known, ranks = profile.metadata, len({location.rank for location in profile.locations})
    facts = [counted(ranks, "rank")]
    streams = sum(location.is_stream for location in profile.locations)
    if len(profile.locations) - streams > ranks:
        facts.append(counted(len(profile.locations) - streams, "thread"))
    if streams:
        facts.append(counted(streams, "GPU stream"))
    if known.get("iterations", "").isdecimal():
        facts.append(counted(int(known["iterations"]), "iteration"))
    if "runtime_s" in known:
        facts.append(f"{known['runtime_s']} s")
    return ", ".join(facts)


def _metric_row(profile: Profile, metric: str) -> list[str]:
    values = profile.values[metric]
    row = int(np.argmax(values.sum(axis=1)))
    column = int(np.argmax(values[row]))
    total, most = (_amount(profile, metric, value) for value in (values.sum(), values[row, column]))
    return [metric, total, _shortened(profile.callpaths[row]), str(profile.locations[column].rank), most]


def _print_callpaths(profile: Profile, metric: str) -> None:
    values = profile.values[metric]
    totals = values.sum(axis=1)
    shown = np.argsort(-totals, kind="stable")[:_MOST_CALLPATHS]
    rows = []
    for row in shown:
        spread = (_amount(profile, metric, summary(values[row])) for summary in (np.min, np.mean, np.max))
        rows.append([_shortened(profile.callpaths[row]), f"{totals[row] / (totals.sum() or 1):.1%}", *spread])
    print_table(["call path", f"share of {metric}", "least", "mean", "most"], rows)
    if len(totals) > len(shown):
        print(f"and {len(totals) - len(shown):,} more; --csv prints every value")


def _amount(profile: Profile, metric: str, value: float) -> str:
    if profile.units.get(metric) == "s":
        return duration(round(float(value), 9))
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"


def _shortened(callpath: tuple[str, ...]) -> str:
    """Without signatures, and without as many of the outermost names as it takes to fit."""
    names = [short_name(name) for name in callpath[-_LONGEST_CALLPATH:]]
    while len(names) > 1 and len("/".join(names)) > _LONGEST_CALLPATH:
        del names[0]
    return "/".join(["..."] * (len(names) < len(callpath)) + names)
