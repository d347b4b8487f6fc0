"""`tracetruth replay`"""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Formats, IterationRegion, Json, SetValues, settings_of
from tracetruth.support.assignments import assignment
from tracetruth.support.errors import InputError

if TYPE_CHECKING:
    from tracetruth.whatif.replaying import Replay

_FORMAT = 1


def _repeated(flag: str, metavar: str, words: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{words} May be repeated.")


@app.command()
def replay(
    trace: Annotated[str, typer.Argument(metavar="TRACE", help="A trace, or a recording from `tracetruth list`.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the new trace and its truth here.")] = None,
    ranks: Annotated[int | None, typer.Option(metavar="N", min=1, help="Grow it to N ranks (weak scaling).")] = None,
    inject: Annotated[Path | None, typer.Option(metavar="CAUSES.toml", help="A file of [[cause]] tables.")] = None,
    machine: Annotated[str | None, typer.Option(metavar="FILE", help="A machine file, or a preset.")] = None,
    remove: Annotated[
        list[str] | None, _repeated("--remove", "N", "Take out finding N of `analyze`, `all`, or a findings file's.")
    ] = None,
    even_out: Annotated[list[str] | None, _repeated("--even-out", "REGION", "Spread its work evenly.")] = None,
    speed_up: Annotated[list[str] | None, _repeated("--speed-up", "REGION=FACTOR", "Make its work faster.")] = None,
    settings: SetValues = None,
    iteration_region: IterationRegion = None,
    formats: Formats = None,
    json: Json = False,
    force: Force = False,
) -> None:
    """Run a real trace again: with injected causes, with a fix, on another machine, or on more ranks."""
    from tracetruth.cli.cases import checked_formats, print_case
    from tracetruth.cli.printing import print_json
    from tracetruth.cli.skipped import warn_about_skipped
    from tracetruth.whatif import replaying

    names = checked_formats(formats, out, force)
    fixes = [{"kind": "even_out", "region": region} for region in dict.fromkeys(even_out or ())]
    fixes += map(_speed_up, speed_up or ())
    result = replaying.replay(
        trace,
        ranks=ranks,
        inject=inject or (),
        machine=machine,
        remove=[choice for text in remove or () for choice in _choices(text)],
        fixes=fixes,
        iteration_region=iteration_region,
        settings=settings_of(settings),
    )
    warn_about_skipped(result.data)
    if out:
        result.write(out, formats=names, force=force)
    if json:
        times = {name: round(getattr(result, name), 9) for name in ("recorded_runtime_s", "runtime_s", "saved_s")}
        grown = {"ranks": result.truth.ranks, "scaling": "weak", "pattern": result.pattern} if result.pattern else {}
        print_json({"format": _FORMAT, **times, **grown})
    else:
        if remove:
            _print_removed(result)
        if result.pattern:
            print(f"Pattern: {result.pattern}.")
            print(f"This is weak scaling: each of the {result.truth.ranks:,} ranks has the work of a recorded one.")
        _print_times(result)
        print_case(result, out)


def _speed_up(text: str) -> dict[str, Any]:
    wanted = "REGION=FACTOR after --speed-up, such as solve=2"
    region, factor = assignment(text, wanted, at_last=True)
    try:
        return {"kind": "speed_up", "region": region, "factor": float(factor.rstrip("x").replace(",", "."))}
    except ValueError:
        raise InputError(f"Expected {wanted}, not {text!r}.") from None


def _choices(text: str) -> list[str]:
    """`1,3` is two findings."""
    return re.findall(r"\d+", text) if re.fullmatch(r"\d[\d, ]*", text) else [text]


def _print_removed(result: "Replay") -> None:
    from tracetruth.data.finding_wording import headline

    print("\n".join(f"Removed: {headline(each)}" for each in result.removed) or "There is no finding to remove.")


def _print_times(result: "Replay") -> None:
    from tracetruth.support.wording import duration

    saved_s, recorded_s = round(result.saved_s, 9), result.recorded_runtime_s
    change = (
        f", {duration(abs(saved_s))} ({abs(saved_s) / recorded_s:.1%}) {'less' if saved_s > 0 else 'more'}"
        if saved_s
        else ""
    )
    print(f"The recording took {duration(recorded_s)}. The replay takes {duration(result.runtime_s)}{change}.")
