"""`tracetruth compare`"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Force, IterationRegion, Json
from tracetruth.cli.pages import Html, check_page
from tracetruth.support.errors import InputError

if TYPE_CHECKING:
    from tracetruth.analyzers.comparison.comparing import Comparison


@app.command()
def compare(
    before: Annotated[Path, typer.Argument(metavar="BEFORE", help="A trace or profile, or a folder of repetitions.")],
    after: Annotated[Path, typer.Argument(metavar="AFTER", help="The same for the later version.")],
    json: Json = False,
    fail_above: Annotated[
        str | None, typer.Option(metavar="5%", help="Exit with 1 if the code is slower by more than this share.")
    ] = None,
    same_machine: Annotated[
        bool,
        typer.Option("--same-machine", help="The versions ran in turns, so blame the code if all regions are slower."),
    ] = False,
    step_summary: Annotated[
        Path | None, typer.Option(metavar="FILE", envvar="GITHUB_STEP_SUMMARY", help="Append a Markdown summary here.")
    ] = None,
    html: Html = None,
    iteration_region: IterationRegion = None,
    force: Force = False,
) -> None:
    """Say what got slower between two versions, and what it costs."""
    from tracetruth.analyzers.comparison import comparing
    from tracetruth.cli.printing import print_json
    from tracetruth.report.comparison_text import comparison_markdown, verdict_text

    limit = None if fail_above is None else _share(fail_above)
    check_page(html, None, force=force)
    comparison = comparing.compare(before, after, same_machine=same_machine, iteration_region=iteration_region)
    fails = limit is not None and comparison.fails(limit)
    # Files come first, so that a reader who closes the pipe early cannot lose them.
    if step_summary:
        step_summary.parent.mkdir(parents=True, exist_ok=True)
        with step_summary.open("a", encoding="utf-8") as file:
            file.write(comparison_markdown(comparison, fail_above=limit) + "\n")
    if html:
        from tracetruth.report.pages.comparison import write_comparison_page
        from tracetruth.report.writing import title_of

        write_comparison_page(comparison, html, f"From {title_of(before)} to {title_of(after)}", force=force)
        typer.echo(f"Wrote {html}.", err=True)
    if json:
        print_json(comparison.to_json() | ({} if limit is None else {"fail_above": limit, "passed": not fails}))
    else:
        _print_comparison(comparison, is_gate=limit is not None)
    if limit is not None:
        typer.echo(("" if json else "\n") + verdict_text(comparison, limit), err=json)
    if fails:
        raise typer.Exit(1)


def _share(text: str) -> float:
    """`5%`. A bare number could mean either a share or a percentage, unless it is 0 or at least 1."""
    try:
        number = float(text.strip().removesuffix("%").replace(",", "."))
    except ValueError:
        number = math.nan
    if not 0 <= number < math.inf:
        raise InputError(f"--fail-above needs a percentage, such as 5%, and not {text!r}.")
    if "%" not in text and 0 < number < 1:
        raise InputError(f"--fail-above {text} could mean {number:g}% or {100 * number:g}%. Write it with the sign.")
    return number / 100


def _print_comparison(comparison: "Comparison", *, is_gate: bool) -> None:
    from tracetruth.cli.findings_printing import print_findings
    from tracetruth.report.comparison_text import lengths_text, noise_text, parts_text, title_text
    from tracetruth.support.wording import duration

    print(lengths_text(comparison), parts_text(comparison), "", sep="\n")
    if comparison.findings:
        print_findings(comparison.findings, comparison.before_s * comparison.machine_slowdown)
    else:
        print("No code got measurably slower." + f" {noise_text(comparison)}" * (not is_gate))
    for each in comparison.improvements:
        print(f"\nFaster: {title_text(each)}: saves {duration(each.impact_s or 0)}\n   {each.explanation}")
    for note in comparison.notes:
        print(f"\nNote: {note}")
