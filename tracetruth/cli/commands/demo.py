"""`tracetruth demo`"""

from textwrap import fill, indent

from tracetruth.cli.app import app

_WIDTH = 96


@app.command()
def demo() -> None:
    """Show the whole loop, on simulated and real traces."""
    from tracetruth.cli.cases import CAUSE_HEADINGS, cause_cells
    from tracetruth.cli.printing import print_table
    from tracetruth.harness import demo as loop

    for number, case in enumerate(loop.demo(), 1):
        score = case.score
        print(f"{number}. {case.title}\n")
        truth = [("truth", *cause_cells(outcome.cause)) for outcome in score.causes]
        print_table(("", *CAUSE_HEADINGS), [*truth, *(("found", *cause_cells(each)) for each in score.findings)])
        print("", *(indent(fill(finding.explanation, _WIDTH), "   ") for finding in score.findings), sep="\n")
        levels = ", ".join(str(outcome.level) for outcome in score.causes)
        measure = f"F1 {score.f1:.2f}" if score.complete else f"recall {score.recall:.2f}"
        print(f"   Score: {measure} ({levels})\n", flush=True)
    print("Next: `tracetruth list`, `tracetruth analyze YOUR_TRACE`, or `tracetruth bench smoke --out results`.")
