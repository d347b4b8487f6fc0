"""`tracetruth record`"""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, IterationRegion, OutFolder

if TYPE_CHECKING:
    from tracetruth.data.truth import TrueCause
    from tracetruth.ground_truth.recording import Recording


@app.command(context_settings={"allow_interspersed_args": False})
def record(
    out: OutFolder,
    command: Annotated[
        list[str] | None, typer.Argument(metavar="-- COMMAND...", help="Such as: mpirun -np 4 ./app input")
    ] = None,
    inject: Annotated[Path | None, typer.Option(metavar="CAUSES.toml", help="A file of [[cause]] tables.")] = None,
    seeds: Annotated[int | None, typer.Option(metavar="N", help="Draw N cases, a quarter of them controls.")] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="The seed of the (first) case.")] = None,
    pairs: Annotated[int, typer.Option(metavar="N", help="Runs with and without each cause.")] = 3,
    iteration_region: IterationRegion = None,
    mpicc: Annotated[str | None, typer.Option(metavar="PATH", help="The C compiler of the program's MPI.")] = None,
    force: Force = False,
) -> None:
    """Trace an unmodified MPI or OpenMP program, and plant known causes in it.

    Standard output and the exit code are the program's own.
    """
    from tracetruth.ground_truth import recording

    result = recording.record(
        command or (),
        out,
        inject=inject or (),
        seeds=seeds,
        seed=seed,
        pairs=pairs,
        iteration_region=iteration_region,
        mpicc=mpicc,
        force=force,
        progress=_say,
    )
    _report(result)
    raise typer.Exit(result.exit_code)


def _say(text: str) -> None:
    print(text, file=sys.stderr)


def _report(result: "Recording") -> None:
    for folder, truth in result.folders.items():
        if truth is None:
            _say(f"Wrote {folder / 'data' / 'traces.otf2'}.")
            continue
        _say(f"Wrote {folder / 'data'} and {folder / 'truth.json'}{':' if truth.causes else ', a control.'}")
        for cause in truth.causes:
            _say(f"  {_described(cause)}")


def _described(cause: "TrueCause") -> str:
    from tracetruth.data.finding_wording import headline
    from tracetruth.support.wording import duration

    cost = f"costs {duration(cause.impact_s or 0.0)} +- {duration(cause.impact_spread_s or 0.0)}"
    doubt = "" if getattr(cause, "above_noise", True) else ", which cannot be told from the noise; try more --pairs"
    return f"{headline(cause)}: {cost}{doubt}"
