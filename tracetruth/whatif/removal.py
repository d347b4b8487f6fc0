"""Taking findings out of a replay. Ours bring the change that was priced; any other detector's go by their fields."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from tracetruth.analyzers.diagnosis.by_fields import fix_for
from tracetruth.analyzers.diagnosis.pipeline import diagnose
from tracetruth.data.finding import Finding
from tracetruth.formats.findings import read_findings
from tracetruth.model.work import UNINSTRUMENTED
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.replay.preparation import script_of
from tracetruth.support.errors import InputError, TracetruthWarning

Choice = Finding | int | str | Path
"""A finding, the number of one that `analyze` reports, `"all"` of those, or a file of findings."""

_TEAM_EFFECTS: dict[str | None, str] = {
    "critical_path_imbalance": "split_tasks",
    "task_overhead": "free_tasks",
    "lock": "unlock",
}
_IDENTITY = {"kind", "resource", "region", "ranks", "threads", "iterations"}


def without_findings(
    scenario: Scenario, setup: Setup, choices: Choice | Iterable[Choice]
) -> tuple[Scenario, Setup, list[Finding]]:
    """The replay without the chosen findings, and which those are."""
    choices = [choices] if isinstance(choices, Choice) else list(choices)
    if not choices:
        return scenario, setup, []
    script, effects = script_of(setup), list(scenario.tables.get("effect", ()))
    # What is wrong with the trace is said once, by the replay.
    with warnings.catch_warnings(action="ignore", category=TracetruthWarning):
        diagnosis = diagnose(script.run)
    removed = _chosen(choices, diagnosis.findings)
    for finding in removed:
        own = (fix for each, fix in zip(diagnosis.findings, diagnosis.fixes, strict=True) if _is_same(each, finding))
        if fix := next(own, None):
            script = script.changed(fix)
        elif finding.kind == "critical_path_suspension":
            scenario = scenario.changed({"runtime.scheduler": "critical-path-first"})
            setup = replace(setup, runtime=scenario.tables["runtime"])
        elif kind := _TEAM_EFFECTS.get(finding.resource or finding.kind):
            ranks = finding.model_dump(mode="json", include={"ranks"}, exclude_none=True)
            effects.append({"kind": kind, "region": finding.region or UNINSTRUMENTED, **ranks})
        else:
            script = script.changed(fix_for(script.run, finding))
    return scenario.changed({"effect": effects}), setup.with_parameters(script=script), removed


def _chosen(choices: Iterable[Choice], own: tuple[Finding, ...]) -> list[Finding]:
    chosen: list[Finding] = []
    for choice in choices:
        word = str(choice).strip().lower()
        if isinstance(choice, Finding):
            chosen.append(choice)
        elif word == "all":
            chosen += own
        elif isinstance(choice, int) or word.isdecimal():
            if not 1 <= int(word) <= len(own):
                raise InputError(f"There is no finding {word}: `tracetruth analyze` reports {len(own)} in this trace.")
            chosen.append(own[int(word) - 1])
        else:
            chosen += read_findings(choice)
    # A fix goes by the recorded work, so making it twice would tilt the work the other way.
    return [each for place, each in enumerate(chosen) if not any(_is_same(each, other) for other in chosen[:place])]


def _is_same(one: Finding, other: Finding) -> bool:
    is_at_once = None in (one.interval_s, other.interval_s) or one.interval_s == other.interval_s
    return is_at_once and one.model_dump(include=_IDENTITY) == other.model_dump(include=_IDENTITY)
