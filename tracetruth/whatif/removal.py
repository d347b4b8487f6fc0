"""Taking findings out of a replay. It goes by a finding's fields alone, so any detector's findings will do."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from tracetruth.analyzers.analysis import analyze
from tracetruth.analyzers.contention.evidence import link_evidence
from tracetruth.analyzers.tasks.code import Codes, Setting
from tracetruth.data.columns import NONE
from tracetruth.data.finding import Finding
from tracetruth.data.trace import Trace
from tracetruth.formats.findings import read_findings
from tracetruth.model.pricing import Change
from tracetruth.model.work import UNINSTRUMENTED
from tracetruth.scenarios.scenario import Scenario
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.replay.preparation import script_of
from tracetruth.simulator.replay.script import Script
from tracetruth.support.errors import InputError, TracetruthWarning, unknown_name

Choice = Finding | int | str | Path
"""A finding, the number of one that `analyze` reports, `"all"` of those, or a file of findings."""

_THREAD_FIXES: dict[str | None, str] = {
    "critical_path_imbalance": "split_tasks",
    "task_overhead": "free_tasks",
    "lock": "unlock",
}


def chosen_findings(choices: Choice | Iterable[Choice], trace: Trace, iteration_region: str | None) -> list[Finding]:
    chosen: list[Finding] = []
    own: list[Finding] | None = None
    for choice in [choices] if isinstance(choices, Choice) else choices:
        word = str(choice).strip().lower()
        if isinstance(choice, Finding):
            chosen.append(choice)
        elif isinstance(choice, int) or word == "all" or word.isdecimal():
            own = _diagnosis(trace, iteration_region) if own is None else own
            if word != "all" and not 1 <= int(word) <= len(own):
                raise InputError(f"There is no finding {word}: `tracetruth analyze` reports {len(own)} in this trace.")
            chosen += own if word == "all" else [own[int(word) - 1]]
        else:
            chosen += read_findings(choice)
    return [finding for place, finding in enumerate(chosen) if finding not in chosen[:place]]


def _diagnosis(trace: Trace, iteration_region: str | None) -> list[Finding]:
    # What is wrong with the trace is said once, by the replay.
    with warnings.catch_warnings(action="ignore", category=TracetruthWarning):
        return analyze(trace, iteration_region=iteration_region)


def without_findings(scenario: Scenario, setup: Setup, findings: Iterable[Finding]) -> tuple[Scenario, Setup]:
    effects = list(scenario.tables.get("effect", ()))
    for finding in findings:
        if finding.kind == "contention" and finding.resource == "network":
            setup = setup.with_parameters(script=_without_queueing(script_of(setup), finding))
        elif finding.kind == "serialization":
            setup = setup.with_parameters(script=_without_serial_work(script_of(setup), finding, setup.threads))
        elif finding.kind == "critical_path_suspension":
            scenario = scenario.changed({"runtime.scheduler": "critical-path-first"})
            setup = replace(setup, runtime=scenario.tables["runtime"])
        elif (effect := _effect_for(finding)) not in effects:
            # An effect goes by the recorded work, so a second `even_out` would tilt it the other way.
            effects.append(effect)
    return scenario.changed({"effect": effects}), setup


def _effect_for(finding: Finding) -> dict[str, Any]:
    region = {"region": finding.region or UNINSTRUMENTED}
    place = region | finding.model_dump(mode="json", include={"ranks", "threads", "iterations"}, exclude_none=True)
    slowdown = finding.evidence.get("slowdown_per_instruction")
    if finding.kind == "imbalance":
        return {"kind": "even_out", **region}
    if fix := _THREAD_FIXES.get(finding.resource or finding.kind):
        return {"kind": fix, **region, **finding.model_dump(mode="json", include={"ranks"}, exclude_none=True)}
    if finding.resource == "memory" and slowdown:
        return {"kind": "speed_up", **place, "factor": slowdown}
    if finding.kind in ("delay", "degradation", "variability") or finding.resource == "memory":
        return {"kind": "restore", **place}
    raise InputError(
        f"A replay cannot tell what the program would be without its {finding.kind or 'suspect'} in "
        f"{region['region']}. Try a change of your own, such as --speed-up {region['region']}=2."
    )


def _without_serial_work(script: Script, finding: Finding, threads: int) -> Script:
    """The region's serial work takes a thread's share of its time. What the team already shares stays as it is."""
    codes, running = Codes.of(script.trace), script.trace.running
    names = [code.region.name for code in codes.all]
    if finding.region not in names:
        raise unknown_name("region", finding.region or UNINSTRUMENTED, names)
    stretches = np.flatnonzero((running != NONE) & (script.work.of_stretch != NONE))
    stretches = stretches[(np.array(names) == finding.region)[codes.of_visit[running[stretches]]]]
    is_serial = np.array([code.setting == Setting.SERIAL for code in codes.all])[codes.of_visit[running[stretches]]]
    # Where none is serial by its construct, one thread had the loop or the sections to itself.
    stretches = stretches[is_serial] if is_serial.any() else stretches
    return script.changed(Change(stretches, script.cost_ns[stretches] * (1 - 1 / threads)))


def _without_queueing(script: Script, finding: Finding) -> Script:
    evidence = link_evidence(script.run)
    passages = evidence.passages
    if finding.ranks is not None:
        passages = passages.take(np.isin(passages.rank, finding.ranks))
    calls = evidence.calls
    calls = calls.take(evidence.is_slow[calls.observation] & np.isin(calls.observation, passages.observation))
    stretches = script.trace.visits.leave_event[calls.visit] - 1
    first, last = finding.iterations or (0, script.iterations.count)
    within = (first <= script.iterations.of_event[stretches]) & (script.iterations.of_event[stretches] <= last)
    return script.changed(Change(stretches[within], calls.queueing_ns[within]))
