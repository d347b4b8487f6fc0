"""Joining the results of several runs."""

from collections.abc import Iterable

from tracetruth.harness.results.records import CaseRecord, Results
from tracetruth.support.errors import InputError


def merged(parts: Iterable[Results]) -> Results:
    """Shards of one run, runs on other seeds, or other detectors' runs on the same cases, as one."""
    first, *others = parts
    run, cases = first.run, {case.id: case for case in first.cases}
    for part in others:
        if part.run.suite_hash != run.suite_hash:
            raise InputError(
                f"Results of different suites cannot be merged: {run.suite} has the hash {run.suite_hash}, "
                f"and {part.run.suite} has {part.run.suite_hash}."
            )
        for name in part.run.detectors.keys() & run.detectors.keys():
            if part.run.detectors[name].coverage != run.detectors[name].coverage:
                raise InputError(f"The detector {name} declares another coverage in each of these results.")
        planned = tuple(dict.fromkeys(run.cases + part.run.cases))
        run = run.model_copy(update={"cases": planned, "detectors": run.detectors | part.run.detectors})
        for case in part.cases:
            cases[case.id] = _joined(cases.get(case.id, case), case)
    return Results.in_order(run, cases.values())


def _joined(first: CaseRecord, second: CaseRecord) -> CaseRecord:
    if first.hash != second.hash:
        raise InputError(
            f"The case {first.id} differs between these results. Make both with one version of tracetruth."
        )
    for name in first.attempts.keys() & second.attempts.keys():
        if first.attempts[name].findings != second.attempts[name].findings:
            raise InputError(
                f"The detector {name} has two different answers to {first.id}. "
                "To compare two versions of it, run each under its own name: --detector NAME=..."
            )
    return first.model_copy(update={"attempts": first.attempts | second.attempts})
