"""From the stages' claims to findings: what each fix would save, where its code is, and how it shows."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tracetruth.analyzers.contention.memory import cannot_tell
from tracetruth.analyzers.diffuse import diffuse_claims
from tracetruth.analyzers.repetitions import is_only_more_visits
from tracetruth.analyzers.stage import STAGES, Change, Claim
from tracetruth.analyzers.study import Study
from tracetruth.analyzers.suspect import LEAST_IMPACT, Suspect
from tracetruth.analyzers.waits.symptoms import symptom_of
from tracetruth.data.columns import NONE
from tracetruth.data.finding import Finding
from tracetruth.model.work import UNINSTRUMENTED
from tracetruth.support.wording import duration

_LEAST_SHARE_OF_RUN = 0.005
"""However short the loop is beside start-up and shutdown, less than this is not worth fixing."""
_MOST_WEIGHED = 40
"""Each claim takes several passes over the trace, and nobody acts on more findings than this."""
_DIFFUSE_MARGIN = 2.0
"""A cause that is spread over many regions takes more to fix, so it must cost this many times the least."""
_MASKED = 0.5
"""A cause is called masked if fixing it now saves less than this share of what it would cost alone."""


def diagnose(study: Study) -> list[Finding]:
    claims = _claims(study)
    least_s = max(LEAST_IMPACT * study.iterations.span_s, _LEAST_SHARE_OF_RUN * study.trace.runtime_s)
    costly = dict(_costly(study, claims, least_s))
    findings = [_located(study, claim) for claim in claims if claim.finding.impact_s is not None]
    findings += costly.values()
    for claim in diffuse_claims([claim for claim in claims if claim not in costly]):
        findings += (finding for _, finding in _costly(study, [claim], _DIFFUSE_MARGIN * least_s))
    return findings


def _costly(study: Study, claims: list[Claim], least_s: float) -> Iterator[tuple[Claim, Finding]]:
    """A claim counts if its fix saves time now, or would once all the other causes were fixed."""
    fixes = [(claim, claim.change) for claim in claims if claim.change and claim.change.most_saved_s >= least_s]
    fixes = sorted(fixes, key=lambda fix: -fix[1].most_saved_s)[:_MOST_WEIGHED]
    all_s = study.saving_s(*(change for _, change in fixes)) if len(fixes) > 1 else 0.0
    for claim, change in fixes:
        if claim.finding.impact_s is not None:
            continue
        now_s = study.saving_s(change)
        others = [other for _, other in fixes if other is not change]
        alone_s = all_s - study.saving_s(*others) if others else now_s
        if max(now_s, alone_s) >= least_s:
            yield claim, _weighed(study, _located(study, claim), change, now_s, alone_s)


def _claims(study: Study) -> list[Claim]:
    claims = []
    for stage in sorted(STAGES.values(), key=lambda stage: stage.order):
        for found in stage.run(study):
            if isinstance(found, Suspect) and is_only_more_visits(study, found):
                continue
            claim = found if isinstance(found, Claim) else Claim(found.finding, study.change_for(found))
            if claim.change is not None:
                study.set_aside(claim.change)
            claims.append(claim)
    study.forget_set_aside()
    return claims


def _located(study: Study, claim: Claim) -> Finding:
    """The finding with its region's source line, and the call path on which the fix removes most."""
    trace, finding = study.trace, claim.finding
    region = next((region for region in trace.definitions.regions if region.name == finding.region), None)
    known: dict[str, Any] = {"threads": None} if finding.region in study.pooled and finding.impact_s is None else {}
    if region is None:
        return finding.model_copy(update=known | ({"region": None} if finding.region == UNINSTRUMENTED else {}))
    if finding.file is None and region.file:
        known |= {"file": region.file, "line": region.line or None}
    if finding.callpath is None:
        own = study.stretches(region.name)
        change = claim.change or Change(own, study.dependences.cost_ns[own])
        known["callpath"] = _main_callpath(study, region.name, change)
    return finding.model_copy(update=known)


def _main_callpath(study: Study, region: str, change: Change) -> str:
    trace = study.trace
    visits = trace.running[change.stretches]
    removed_ns = np.where(visits == NONE, 0, change.removed_ns)
    by_path = np.bincount(trace.visits.callpath[visits], removed_ns, len(trace.callpaths))
    paths = (trace.callpath_names[path] for path in np.argsort(-by_path, kind="stable"))
    names = next((names for names in paths if region in names), (region,))
    return "/".join(names[: len(names) - names[::-1].index(region)])


def _weighed(study: Study, finding: Finding, fix: Change, now_s: float, alone_s: float) -> Finding:
    symptom, evidence = symptom_of(study, fix, now_s)
    sentences = [finding.explanation, symptom]
    if now_s < _MASKED * alone_s:
        sentences.append(f"Other causes hide most of it now; once they are fixed, it will cost {duration(alone_s)}.")
    sentences.append(cannot_tell(study, finding))
    return finding.model_copy(
        update={
            "impact_s": round(max(now_s, 0.0), 9),
            "explanation": " ".join(filter(None, sentences)),
            "evidence": {**finding.evidence, "impact_alone_s": round(alone_s, 9), **evidence},
        }
    )
