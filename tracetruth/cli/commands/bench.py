"""`tracetruth bench`"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracetruth.cli import bench_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Json, SetValues, settings_of
from tracetruth.cli.pages import write_bench_page
from tracetruth.harness import defaults
from tracetruth.support.errors import InputError

if TYPE_CHECKING:
    from tracetruth.harness.gate.verdict import Verdict
    from tracetruth.harness.results.summary import Results

FAILED_GATE = 1


@app.command()
def bench(
    suite: Annotated[
        str,
        typer.Argument(help="A suite or scenario, by name or file; a folder of recorded runs; or results to repeat."),
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder to write.")] = None,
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
    """Score detectors on a suite's cases, or repeat a folder of results. An interrupted run resumes."""
    from tracetruth.cli.bench_printing import despite_a_closed_pipe, print_results, progress_bar
    from tracetruth.harness import benchmark

    part = _parse_shard(shard)
    means: dict[str, Any] = {"workers": workers, "scheduler": scheduler, "cache": cache, "force": force}
    if _names_results(suite):
        if (seeds, first_seed, part, timeout) != (None, 1, (1, 1), defaults.TIMEOUT_S) or changes or baseline:
            raise InputError(
                f"{suite} holds results, which are repeated as they were: leave out what would change them."
            )
        return _repeat(suite, out, json, detectors=detector, **means)
    if out is None:
        raise InputError("Say where the results go: --out DIR.")
    gate = _Gate(out, baseline, update_baseline, paired, alpha, step_summary, is_shard=part[1] > 1)
    gate.check_early(suite, seeds, first_seed)
    with progress_bar() as progress:
        results = benchmark.bench(
            suite,
            detectors=detector,
            out=out,
            seeds=seeds,
            first_seed=first_seed,
            settings=settings_of(changes),
            timeout_s=timeout,
            shard=part,
            # What a detector reads as it runs cannot be known, so a gate trusts no stored result.
            resume=baseline is None,
            progress=progress,
            finish=gate.finish,
            **means,
        )
    with despite_a_closed_pipe(sys.stdout):
        # Under a gate the misses that the baseline has too would bury the new ones.
        print_results(results, 0 if baseline else misses, json=json)
        if gate.verdict is not None:
            print(f"\n{gate.verdict}", file=sys.stderr if json else sys.stdout)
        if update_baseline:
            print(f"Stored the baseline in {baseline}.", file=sys.stderr)
    if gate.verdict is not None and not gate.verdict.passed:
        raise typer.Exit(FAILED_GATE)
    return None


def _parse_shard(text: str) -> tuple[int, int]:
    if not (numbers := re.fullmatch(r"\s*(\d+)\s*/\s*(\d+)\s*", text)):
        raise InputError(f"--shard takes a part and the number of parts, such as 2/4, not {text!r}.")
    return int(numbers[1]), int(numbers[2])


def _names_results(suite: str) -> bool:
    """Shipped names come first, so that `bench smoke --out smoke` can be run again."""
    from tracetruth.harness.results.store import holds_results
    from tracetruth.scenarios.scenario import shipped_scenarios
    from tracetruth.scenarios.suite import shipped_suites

    return holds_results(suite) and suite.strip().lower() not in {*shipped_suites(), *shipped_scenarios()}


def _repeat(folder: str, out: Path | None, json: bool, **options: Any) -> None:
    from tracetruth.cli.bench_printing import despite_a_closed_pipe, print_results, progress_bar
    from tracetruth.harness.reproduce import repeat

    with progress_bar() as progress:
        again = repeat(folder, out=out, progress=progress, finish=shared.page_in(out), **options)
    with despite_a_closed_pipe(sys.stdout):
        print_results(again.results, 0, json=json)
        print(f"\n{again}", file=sys.stderr if json else sys.stdout)
    if not again.same:
        raise typer.Exit(FAILED_GATE)


@dataclass
class _Gate:
    """What the command does beyond `tracetruth.bench`: the baseline, the page and the reports for CI."""

    out: Path
    baseline: Path | None
    update: bool
    paired: bool
    alpha: float
    step_summary: Path | None
    is_shard: bool
    verdict: "Verdict | None" = None

    def check_early(self, suite: str, seeds: int | None, first_seed: int) -> None:
        """Say now what would otherwise be said after the whole run."""
        from tracetruth.harness.cases import plan
        from tracetruth.harness.gate.baseline import refuse_other_file
        from tracetruth.harness.gate.verdict import check_plan
        from tracetruth.scenarios.suite import load_suite

        if self.baseline is None and (self.update or self.paired):
            raise InputError(f"{'--paired' if self.paired else '--update-baseline'} needs --baseline FILE.")
        if self.alpha != defaults.ALPHA and not self.paired:
            raise InputError("--alpha needs --paired.")
        if self.update and self.is_shard:
            raise InputError("A baseline needs every case, so --update-baseline cannot be used on a shard.")
        if self.baseline is not None and self.update:
            refuse_other_file(self.baseline)
        elif self.baseline is not None:
            check_plan(plan(load_suite(suite), seeds, first_seed), self.baseline, self.alpha)

    def finish(self, results: "Results") -> None:
        from tracetruth.harness.gate.baseline import write_baseline
        from tracetruth.harness.gate.ci_reports import JUNIT_FILE, append_step_summary, junit_text
        from tracetruth.harness.gate.verdict import check_baseline
        from tracetruth.support.output import write_text

        try:
            if not self.is_shard:
                results.require_cases()
            if self.baseline is not None and self.update:
                write_baseline(results, self.baseline)
            elif self.baseline is not None:
                self.verdict = check_baseline(results, self.baseline, paired=self.paired, alpha=self.alpha)
        except InputError as error:
            write_text(self.out / JUNIT_FILE, junit_text(results, refusal=str(error)), force=True)
            raise
        write_text(self.out / JUNIT_FILE, junit_text(results, self.verdict), force=True)
        write_bench_page(self.out, results)
        if self.step_summary is not None:
            append_step_summary(self.step_summary, results, self.verdict)
