"""`tracetruth bench`"""

import re
from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import bench_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Json, OutFolder, SetValues, settings_of
from tracetruth.cli.pages import write_bench_page
from tracetruth.harness import defaults
from tracetruth.support.errors import InputError

FAILED_GATE = 1


@app.command()
def bench(
    suite: shared.SuiteName,
    out: OutFolder,
    detector: shared.Detectors = None,
    seeds: shared.Seeds = None,
    first_seed: shared.FirstSeed = 1,
    changes: SetValues = None,
    baseline: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Exit with 1 if any case is worse than in this baseline.")
    ] = None,
    update_baseline: Annotated[bool, typer.Option("--update-baseline", help="Store this run as the baseline.")] = False,
    paired: Annotated[
        bool, typer.Option("--paired", help="Gate by a paired test of F1, for a randomised detector.")
    ] = False,
    alpha: Annotated[
        float, typer.Option(metavar="P", help="The paired test's level of significance.")
    ] = defaults.ALPHA,
    step_summary: Annotated[
        Path | None, typer.Option(metavar="FILE", envvar="GITHUB_STEP_SUMMARY", help="Append a Markdown summary here.")
    ] = None,
    timeout: shared.Timeout = defaults.TIMEOUT_S,
    workers: shared.Workers = None,
    scheduler: shared.Scheduler = None,
    shard: Annotated[str, typer.Option(metavar="I/N", help="Run the I-th of N parts; `merge` joins them.")] = "1/1",
    cache: shared.Cache = None,
    misses: shared.Misses = shared.MISSES_SHOWN,
    json: Json = False,
    force: Force = False,
) -> None:
    """Score detectors on a suite's cases. An interrupted run resumes when the command is repeated."""
    from tracetruth.cli.bench_printing import print_results, progress_bar
    from tracetruth.harness import benchmark
    from tracetruth.harness.gate import ci_reports
    from tracetruth.harness.gate.baseline import write_baseline
    from tracetruth.harness.gate.verdict import check_baseline
    from tracetruth.support.output import write_text

    part = _parse_shard(shard)
    if baseline is None and (update_baseline or paired):
        raise InputError(f"{'--paired' if paired else '--update-baseline'} needs --baseline FILE.")
    if alpha != defaults.ALPHA and not paired:
        raise InputError("--alpha needs --paired.")
    if update_baseline and part[1] > 1:
        raise InputError("A baseline needs every case, so --update-baseline cannot be used on a shard.")
    if baseline is not None:
        _check_early(baseline, update_baseline, suite, seeds, first_seed, alpha)
    with progress_bar() as progress:
        results = benchmark.bench(
            suite,
            detectors=detector,
            out=out,
            seeds=seeds,
            first_seed=first_seed,
            settings=settings_of(changes),
            workers=workers,
            scheduler=scheduler,
            timeout_s=timeout,
            shard=part,
            cache=cache,
            force=force,
            progress=progress,
        )
    # Under a gate the misses that the baseline has too would bury the new ones.
    print_results(results, 0 if baseline else misses, json=json)
    verdict = None
    if baseline is not None and update_baseline:
        write_baseline(results, baseline)
        typer.echo(f"Stored the baseline in {baseline}.", err=True)
    elif baseline is not None:
        verdict = check_baseline(results, baseline, paired=paired, alpha=alpha)
        typer.echo(f"\n{verdict}", err=json)
        write_text(out / "junit.xml", ci_reports.junit_text(results, verdict), force=True)
    write_bench_page(out, results)
    if step_summary is not None:
        ci_reports.append_step_summary(step_summary, results, verdict)
    if verdict is not None and not verdict.passed:
        raise typer.Exit(FAILED_GATE)


def _parse_shard(text: str) -> tuple[int, int]:
    if not (numbers := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)):
        raise InputError(f"--shard takes a part and the number of parts, such as 2/4, not {text!r}.")
    return int(numbers[1]), int(numbers[2])


def _check_early(baseline: Path, updating: bool, suite: str, seeds: int | None, first_seed: int, alpha: float) -> None:
    """Say now what would otherwise be said after the whole run."""
    from tracetruth.harness.cases import plan
    from tracetruth.harness.gate.baseline import refuse_other_file
    from tracetruth.harness.gate.verdict import check_plan
    from tracetruth.scenarios.suite import load_suite

    if updating:
        refuse_other_file(baseline)
    else:
        check_plan(plan(load_suite(suite), seeds, first_seed), baseline, alpha)
