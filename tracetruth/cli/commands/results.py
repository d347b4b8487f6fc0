"""`tracetruth merge`, `export`, `reproduce` and `paper`: the commands around a benchmark's cases and results."""

from pathlib import Path
from typing import Annotated

import typer

from tracetruth.cli import bench_options as shared
from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Json, OutFolder, SetValues, settings_of
from tracetruth.harness import defaults
from tracetruth.support.wording import counted


@app.command()
def merge(
    folders: Annotated[list[Path], typer.Argument(help="Output folders of `bench`.")],
    out: OutFolder,
    misses: shared.Misses = 0,
    json: Json = False,
    force: Force = False,
) -> None:
    """Join the results of shards, of other seeds, or of other detectors on the same suite."""
    from tracetruth.cli.bench_printing import print_results
    from tracetruth.harness.benchmark import merge_results

    results = merge_results(folders, out=out, force=force, finish=shared.page_in(out))
    print_results(results, misses, json=json)


@app.command()
def export(
    suite: shared.SuiteName,
    out: OutFolder,
    key: Annotated[Path, typer.Option(metavar="FILE", help="Where the answers go, outside the folder.")],
    seeds: shared.Seeds = None,
    first_seed: Annotated[
        int | None, typer.Option(metavar="K", help="Anyone can make these cases again. [default: a secret one]")
    ] = None,
    changes: SetValues = None,
    format: Annotated[str | None, typer.Option(metavar="NAME", help="Write only this format, such as otf2.")] = None,
    force: Force = False,
) -> None:
    """Write a suite's cases without their truth, for a detector that runs elsewhere."""
    import shlex

    from tracetruth.cli.bench_printing import progress_bar
    from tracetruth.harness.blind import export_blind

    settings = settings_of(changes)
    with progress_bar() as progress:
        names = export_blind(
            suite,
            out,
            key,
            seeds=seeds,
            first_seed=first_seed,
            settings=settings,
            format=format,
            force=force,
            progress=progress,
        )
    print(f"Wrote {counted(len(names), 'case')} to {out}, and their key to {key}.")
    print(f"Save the findings for each in one folder, as in findings/{names[0]}.json. Then run:")
    print(f"  tracetruth score findings {shlex.quote(str(key))} --out results")


@app.command()
def reproduce(
    scenario: Annotated[str, typer.Argument(help="A scenario, by name or file, or a recorded run's folder.")],
    seed: Annotated[int | None, typer.Option(metavar="N", help="[default: the scenario's own]")] = None,
    changes: SetValues = None,
    detector: shared.Detectors = None,
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Also write the case's files here.")] = None,
    timeout: shared.Timeout = defaults.TIMEOUT_S,
    weak_causes: Annotated[
        bool, typer.Option("--weak-causes", help="Count a planted cause however little it costs, as a curve does.")
    ] = False,
    force: Force = False,
) -> None:
    """Run a detector on one case, and show the truth beside its findings."""
    from tracetruth.cli.bench_printing import print_score
    from tracetruth.harness import reproduce

    settings = settings_of(changes)
    results = reproduce.reproduce(
        scenario,
        detectors=detector,
        seed=seed,
        settings=settings,
        out=out,
        timeout_s=timeout,
        weak_causes_count=weak_causes,
        force=force,
    )
    [case] = results.cases
    print(f"{case.id}, hash {case.hash}")
    for name, entry in results.run.detectors.items():
        print(f"\n{name}" if results.graded(name) else f"\n{name} does not cover this case, only {entry.coverage}.")
        for graded in results.graded(name):
            if graded.score.failed:
                print(f"{graded.attempt.status.replace('_', ' ')}: {graded.attempt.message}")
            print_score(graded.score)


@app.command()
def paper(
    folders: Annotated[list[Path], typer.Argument(help="Output folders of `bench` and `curve`.")],
    out: OutFolder,
    force: Force = False,
) -> None:
    """Write LaTeX tables and PDF figures at column width, and a two-column paper that holds them."""
    import shlex

    from tracetruth.report.paper import write_paper

    write_paper(folders, out, force=force)
    print(f"Wrote {out / 'paper.tex'}. To compile it: cd {shlex.quote(str(out))} && pdflatex paper")
