"""Losses put into words. The losses of one kind and region, on whatever ranks, are one finding."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from tracetruth.analyzers.tasks.serial import SerialCode
from tracetruth.analyzers.tasks.series import Loss
from tracetruth.analyzers.tasks.uneven import SLOW_SHARE
from tracetruth.data.finding import Finding
from tracetruth.data.region_names import short_name
from tracetruth.support.wording import duration, numbered

ADVICE = {
    "critical_path_imbalance": "Shorten the chain, or split its tasks so that the idle threads can share them.",
    "critical_path_suspension": "Create the chain's tasks first or give them a priority; untie tasks that wait.",
    "task_overhead": "Make fewer and larger tasks, with a cut-off or a larger grain size.",
    "contention": "Do less while holding the lock, or use finer locks, atomics or a reduction.",
    "serialization": "Share this work among the threads, or overlap it with parallel work.",
    "imbalance": "Use a dynamic or guided schedule, or smaller chunks.",
}
SURE = 0.95
DOUBTFUL = 0.7
"""The confidence where a `depend` edge that the trace does not record could change the finding."""
GUILTY_SHARE = 0.8
"""A finding names a parameter if the instances with it have this share of the blame."""


def describe(losses: Sequence[Loss], ranks: int) -> Finding:
    """The finding, but for its impact. Its evidence is that of the rank that loses most."""
    worst = max(losses, key=lambda loss: loss.saving_ns.sum())
    alongside = [loss for loss in losses if loss.series.rank == worst.series.rank]
    totals = [key for key in worst.facts if key.endswith("_s") or key == "tasks"]
    worst = replace(worst, facts=worst.facts | {key: sum(loss.facts[key] for loss in alongside) for key in totals})
    affected = sorted({loss.series.rank for loss in losses})
    where = "" if ranks == 1 else f"On rank {worst.series.rank}{' (the worst)' if len(affected) > 1 else ''}: "
    doubt = _doubt(worst.facts)
    threads = worst.threads
    if threads is not None:
        weighty = (loss for loss in losses if loss.saving_ns.sum() >= SLOW_SHARE * worst.saving_ns.sum())
        threads = tuple(sorted({thread for loss in weighty for thread in loss.threads or ()}))
    return Finding(
        kind=worst.kind,
        **worst.code.as_fields(),
        ranks=None if len(affected) == ranks else tuple(affected),
        threads=threads,
        resource="lock" if worst.kind == "contention" else None,
        blames=worst.blames,
        confidence=DOUBTFUL if doubt or worst.facts.get("missing_edges_matter") else SURE,
        explanation=where + _sentence(worst) + doubt,
        advice=ADVICE[worst.kind],
        evidence={
            "rank": worst.series.rank,
            "phases": sum(len(loss.series.phases) for loss in alongside),
            **_plain(worst.facts),
        },
    )


def describe_serial(serial: SerialCode, ranks: int) -> Finding:
    each_s = float(serial.length_ns.sum()) / 1e9 / len(serial.ranks)
    return Finding(
        kind="serialization",
        **serial.code.as_fields(),
        ranks=None if len(serial.ranks) == ranks else serial.ranks,
        confidence=SURE,
        explanation=(
            f"The master thread spends {duration(each_s)} in {short_name(serial.code.region.name)} outside any "
            f"parallel region, while the rest of its {serial.team_size} threads idle."
        ),
        advice=ADVICE["serialization"],
        evidence={"team_size": serial.team_size, "serial_s": each_s},
    )


def _plain(facts: dict[str, Any]) -> dict[str, Any]:
    return {key: value.item() if hasattr(value, "item") else value for key, value in facts.items()}


def _named(loss: Loss, items: str) -> str:
    """The region, with the parameter that marks its guilty instances if there is one."""
    chief, *others = loss.facts[items]
    name = short_name(loss.code.region.name)
    rivals_s = sum(item["seconds"] for item in others if item["callpath"] == chief["callpath"])
    is_marked = loss.code.parameter and chief["seconds"] >= GUILTY_SHARE * (chief["seconds"] + rivals_s)
    return f"{name} (with {loss.code.parameter})" if is_marked else name


def _doubt(facts: dict[str, Any]) -> str:
    if inferred := facts.get("inferred_edges"):
        return (
            f" The trace records no depend clauses; {inferred} of the chain's edges were inferred "
            "from tasks that did not start although a thread was idle."
        )
    return ""


def _sentence(loss: Loss) -> str:
    facts, name = loss.facts, short_name(loss.code.region.name)
    time = {key.removesuffix("_s"): duration(value) for key, value in facts.items() if key.endswith("_s")}
    ideal = f"the ideal time on {facts['team_size']} threads is {time['ideal']}"
    match loss.kind:
        case "critical_path_imbalance":
            return (
                f"The longest chain of tasks, mostly {_named(loss, 'imbalance_impact')}, runs for "
                f"{time['longest_chain']}, but {ideal}."
            )
        case "critical_path_suspension":
            blamed = short_name(loss.blames or "")
            return (
                f"The critical path through {_named(loss, 'delayed')} is ready but not running for "
                f"{time['suspension']}, while {'less urgent tasks of it run' if blamed == name else blamed + ' runs'}"
                " instead."
            )
        case "task_overhead":
            work, cost = (duration(facts[key] / max(facts["tasks"], 1)) for key in ("execution_s", "management_s"))
            return f"{facts['tasks']:,} tasks do {work} of {name} each, and cost {cost} each to create and start."
        case "contention":
            return f"Threads queue for a lock that is held during {_named(loss, 'holding')}."
        case "serialization":
            return f"One thread runs {name} while its team idles. That takes {time['longest_chain']}, but {ideal}."
    if loss.threads is None:
        who = "A different thread each time has"
    else:
        who = f"{numbered('thread', loss.threads).capitalize()} {'has' if len(loss.threads) == 1 else 'have'}"
    return (
        f"{who} more work in {name}, on average {facts['slowest_over_mean']:.2f} times the team's mean; "
        "the others wait at the barrier."
    )
