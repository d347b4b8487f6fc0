"""`tracetruth replay`"""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, Formats, IterationRegion, Json, SetValues
from tracetruth.support.errors import InputError, TracetruthWarning

if TYPE_CHECKING:
    from tracetruth.data.finding import Finding
    from tracetruth.whatif.replaying import Replay

_FORMAT = 1


def _repeated(flag: str, metavar: str, words: str) -> Any:
    return typer.Option(flag, metavar=metavar, help=f"{words} May be repeated.")


@app.command()
def replay(
    trace: Annotated[str, typer.Argument(metavar="TRACE", help="A trace, or a recording from `tracetruth list`.")],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="Write the new trace and its truth here.")] = None,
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
    """Run a real trace again: with injected causes, with a fix, or on another machine."""
    from tracetruth.cli.cases import checked_formats, print_case
    from tracetruth.cli.printing import print_json
    from tracetruth.cli.skipped import warn_about_skipped
    from tracetruth.scenarios.runs import trace_at
    from tracetruth.scenarios.scenario import parse_setting
    from tracetruth.whatif import replaying

    names = checked_formats(formats, out, force)
    fixes = [{"kind": "even_out", "region": region} for region in even_out or ()] + [*map(_speed_up, speed_up or ())]
    findings = _chosen_findings(remove, trace_at(trace, Path()), iteration_region) if remove else []
    result = replaying.replay(
        trace,
        inject=inject or (),
        machine=machine,
        remove=findings,
        fixes=fixes,
        iteration_region=iteration_region,
        settings=dict(map(parse_setting, settings or ())),
    )
    warn_about_skipped(result.data)
    if out:
        result.write(out, names, force=force)
    if json:
        times = {name: round(getattr(result, name), 9) for name in ("recorded_runtime_s", "runtime_s", "saved_s")}
        print_json({"format": _FORMAT, **times})
    else:
        _print_times(result, findings)
        print_case(result, out)


def _speed_up(text: str) -> dict[str, Any]:
    try:
        region, factor = text.rsplit("=", 1)
        return {"kind": "speed_up", "region": region, "factor": float(factor.strip().rstrip("x").replace(",", "."))}
    except ValueError:
        raise InputError(f"--speed-up takes REGION=FACTOR, such as solve=2, not {text!r}.") from None


def _chosen_findings(choices: list[str], trace: object, iteration_region: str | None) -> list["Finding"]:
    from tracetruth.analyzers.diagnosis import analyze
    from tracetruth.formats.findings import read_findings

    files = [choice for choice in choices if not choice.isdecimal() and choice.lower() != "all"]
    # What is wrong with the trace is said once, by the replay.
    with warnings.catch_warnings(action="ignore", category=TracetruthWarning):
        found = analyze(trace, iteration_region=iteration_region) if len(files) < len(choices) else []
    numbers = {int(choice) for choice in choices if choice.isdecimal()}
    for number in numbers - set(range(1, len(found) + 1)):
        raise InputError(f"There is no finding {number}: `tracetruth analyze` reports {len(found)} in this trace.")
    everything = "all" in map(str.lower, choices)
    own = [finding for number, finding in enumerate(found, 1) if everything or number in numbers]
    return own + [finding for file in files for finding in read_findings(file)]


def _print_times(result: "Replay", removed: list["Finding"]) -> None:
    from tracetruth.data.finding_wording import headline
    from tracetruth.support.wording import duration

    for finding in removed:
        print(f"Removed: {headline(finding)}")
    saved_s, recorded_s = round(result.saved_s, 9), result.recorded_runtime_s
    change = (
        f", {duration(abs(saved_s))} ({abs(saved_s) / recorded_s:.1%}) {'less' if saved_s > 0 else 'more'}"
        if saved_s
        else ""
    )
    print(f"The recording took {duration(recorded_s)}. The replay takes {duration(result.runtime_s)}{change}.")
