"""Small suites, and results written down without running anything."""

import shlex
import sys

from tracetruth.harness.results.records import Attempt, CaseRecord, DetectorRecord, RunRecord
from tracetruth.harness.results.summary import Results

SLOW = {"kind": "imbalance", "region": "solve", "ranks": [3], "impact_s": 1.0}
STALL = {"kind": "delay", "region": "io", "ranks": [0], "impact_s": 1.0}

HEALTHY = '[program]\nname = "halo"\nranks = 4\niterations = 12\n'
IMBALANCED = HEALTHY + '[[cause]]\nkind = "imbalance"\nregion = "solve"\nranks = [3]\nfactor = 2.0\n'
FINDS_IT = "cmd:sh -c 'echo \"$1\"' {data} " + shlex.quote('[{"kind": "imbalance", "region": "solve", "ranks": [3]}]')
SAYS_NOTHING = "cmd:sh -c 'echo []' {data}"
TRACETRUTH = [sys.executable, "-m", "tracetruth"]


def small_suite(folder):
    """A suite file with one imbalanced scenario and one control, two seeds each."""
    (folder / "slow.toml").write_text(IMBALANCED)
    (folder / "healthy.toml").write_text(HEALTHY)
    (folder / "suite.toml").write_text('seeds = 2\nscenarios = ["slow.toml", "healthy.toml"]\n')
    return folder / "suite.toml"


def written(truths, coverage=None, **answers):
    """Results from each case's causes, and each detector's answers: a list of findings, or a status."""

    def attempt(answer):
        return (
            Attempt(status=answer, message="boom") if isinstance(answer, str) else Attempt(status="ok", findings=answer)
        )

    cases = tuple(
        CaseRecord(
            **{"id": f"case@{seed}", "scenario": "case", "seed": seed, "hash": f"h{seed}", "input": "trace"},
            truth=causes if isinstance(causes, dict) else {"causes": causes, "runtime_s": 10.0, "ranks": 8},
            arguments=f"case --seed {seed}",
            attempts={name: attempt(listed[seed]) for name, listed in answers.items()},
        )
        for seed, causes in enumerate(truths)
    )
    detectors = {name: DetectorRecord(spec=name, coverage=(coverage or {}).get(name, {})) for name in answers}
    ids = tuple(case.id for case in cases)
    run = RunRecord(tracetruth="0", suite="s", suite_version=1, suite_hash="h", cases=ids, detectors=detectors)
    return Results(run, cases)


def answers(results):
    """What must not depend on where or in how many parts a benchmark ran."""
    return [
        (case.id, case.hash, case.arguments, {name: (one.status, one.findings) for name, one in case.attempts.items()})
        for case in results.cases
    ]
