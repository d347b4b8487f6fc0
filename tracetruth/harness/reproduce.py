"""One case again, with its files if they are wanted."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from tracetruth.formats.findings import truth_document
from tracetruth.harness import defaults
from tracetruth.harness.benchmark import run_record
from tracetruth.harness.cases import make_case, plan
from tracetruth.harness.detectors.specs import DetectorSpec, load_detectors
from tracetruth.harness.results.summary import Results
from tracetruth.harness.running.packing import PackedDetector
from tracetruth.harness.running.runner import Job, Runner
from tracetruth.scenarios.suite import Generated, SuiteSource, load_suite
from tracetruth.support.errors import InputError
from tracetruth.support.output import json_text, new_folder


def reproduce(
    scenario: SuiteSource,
    *,
    detectors: DetectorSpec | Iterable[DetectorSpec] | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    out: str | Path | None = None,
    timeout_s: float = defaults.TIMEOUT_S,
    force: bool = False,
) -> Results:
    """Run detectors on one scenario at one seed, or on one recorded run.

    `out` gets `truth.json`, and `data/` in the format that the first detector reads, if it reads files.
    """
    suite = load_suite(scenario).changed(settings or {})
    entry, *others = suite.entries
    if others:
        raise InputError(f"{suite.name} has many cases. Name one scenario or one recorded run, or use `bench`.")
    own_seed = entry.scenario.seed if isinstance(entry, Generated) else 1
    [planned] = plan(suite, 1, own_seed if seed is None else seed)
    chosen = load_detectors(detectors)
    job = Job(planned, tuple(map(PackedDetector.of, chosen)), timeout_s)
    case = make_case(planned)
    if out is not None:
        with new_folder(Path(out), force=force) as draft:
            first = job.detectors[0]
            shown = case.for_detector(first.coverage, first.format) if first.program else case
            shown.write_data(draft / "data", first.format if first.coverage.has_input(case.input) else None)
            (draft / "truth.json").write_text(json_text(truth_document(case.truth)), encoding="utf-8")
    with Runner() as runner:
        record = runner.examine(job, case)
    return Results(run_record(suite, [planned], chosen), (record,))
