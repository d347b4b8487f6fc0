"""Taking findings out of a replay. It goes by a finding's fields alone, so any detector's findings will do."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from tracetruth.analyzers.contention.evidence import link_evidence
from tracetruth.analyzers.study import Study
from tracetruth.data.finding import Finding
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.replay.script import Script
from tracetruth.simulator.setup import Setup
from tracetruth.structure.work import UNINSTRUMENTED
from tracetruth.support.errors import InputError

_THREAD_FIXES: dict[str | None, str] = {
    "critical_path_imbalance": "split_tasks",
    "task_overhead": "free_tasks",
    "lock": "unlock",
}


def without_findings(scenario: Scenario, setup: Setup, findings: Iterable[Finding]) -> tuple[Scenario, Setup]:
    effects = list(scenario.tables.get("effect", ()))
    for finding in findings:
        if finding.kind == "contention" and finding.resource == "network":
            setup = setup.with_parameters(script=_without_queueing(setup.parameters["script"], finding))
        elif finding.kind == "critical_path_suspension":
            scenario = scenario.changed({"runtime.scheduler": "critical-path-first"})
            setup = replace(setup, runtime=scenario.tables["runtime"])
        else:
            effects.append(_effect_for(finding, setup.threads))
    return scenario.changed({"effect": effects}), setup


def _effect_for(finding: Finding, threads: int) -> dict[str, Any]:
    region = {"region": finding.region or UNINSTRUMENTED}
    place = region | finding.model_dump(mode="json", include={"ranks", "threads", "iterations"}, exclude_none=True)
    slowdown = finding.evidence.get("slowdown_per_instruction")
    if finding.kind == "imbalance":
        return {"kind": "even_out", **region}
    if fix := _THREAD_FIXES.get(finding.resource or finding.kind):
        return {"kind": fix, **region, **finding.model_dump(mode="json", include={"ranks"}, exclude_none=True)}
    if finding.kind == "serialization":
        return {"kind": "speed_up", **region, "factor": threads}
    if finding.resource == "memory" and slowdown:
        return {"kind": "speed_up", **place, "factor": slowdown}
    if finding.kind in ("delay", "degradation", "variability") or finding.resource == "memory":
        return {"kind": "restore", **place}
    raise InputError(
        f"A replay cannot tell what the program would be without its {finding.kind or 'suspect'} in {finding.region}. "
        f"Try a change of your own, such as --speed-up {finding.region}=2."
    )


def _without_queueing(script: Script, finding: Finding) -> Script:
    study = Study(script.trace)
    evidence = link_evidence(study)
    passages = evidence.passages
    if finding.ranks is not None:
        passages = passages.take(np.isin(passages.rank, finding.ranks))
    calls = evidence.calls
    calls = calls.take(evidence.is_slow[calls.observation] & np.isin(calls.observation, passages.observation))
    stretches = script.trace.visits.leave_event[calls.visit] - 1
    first, last = finding.iterations or (0, script.iterations.count)
    within = (first <= script.iterations.of_event[stretches]) & (script.iterations.of_event[stretches] <= last)
    return script.with_less(stretches[within], calls.queueing_ns[within])
