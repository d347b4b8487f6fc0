"""A comparison in words, for the terminal, the page and a pull request."""

from collections.abc import Sequence

from tracetruth.analyzers.comparison.comparing import Comparison
from tracetruth.data.finding import Finding
from tracetruth.data.finding_wording import headline, place_text
from tracetruth.data.region_names import short_name
from tracetruth.harness.results.files import markdown_table, markdown_text
from tracetruth.harness.results.tables import TextTable
from tracetruth.support.wording import counted, duration, listed

_MOST_NAMED = 3


def lengths_text(comparison: Comparison) -> str:
    def side(median_s: float, runs_s: Sequence[float]) -> str:
        spread = f", {duration(min(runs_s))} to {duration(max(runs_s))}" if len(runs_s) > 1 else ""
        return f"{duration(median_s)} ({counted(len(runs_s), 'run')}{spread})"

    before, after = (
        side(comparison.before_s, comparison.before_runs_s),
        side(comparison.after_s, comparison.after_runs_s),
    )
    return f"Before: {before}. After: {after}."


def parts_text(comparison: Comparison) -> str:
    parts = comparison.after_s - comparison.before_s, comparison.code_s, comparison.machine_s, comparison.unexplained_s
    whole, code, machine, rest = (f"{'+' * (seconds > 0)}{duration(round(seconds, 7))}" for seconds in parts)
    return f"Of the difference of {whole}, {code} is the code, {machine} the machine and {rest} unexplained."


def noise_text(comparison: Comparison) -> str:
    return f"The noise of these runs could hide a slowdown of {comparison.resolution:.0%}."


def verdict_text(comparison: Comparison, fail_above: float) -> str:
    """It names the regions when the check fails, and says so when the runs are too noisy for the limit."""
    change = f"{abs(comparison.slowdown):.1%} {'slower' if comparison.slowdown > 0 else 'faster'}"
    state = f"the code is {change}" if comparison.slowdown else "no code got slower"
    if not comparison.fails(fail_above):
        doubt = f" {noise_text(comparison)} More runs would show more." * (comparison.resolution > fail_above)
        return f"The check passes: {state}, and the limit is {100 * fail_above:g}%.{doubt}"
    names = list(dict.fromkeys(short_name(each.region or "") for each in comparison.findings))
    return f"The check fails: {state}, and the limit is {100 * fail_above:g}%. See {listed(names, _MOST_NAMED)}."


def findings_table(title: str, findings: Sequence[Finding], cost: str) -> TextTable:
    rows = [(title_text(each), duration(each.impact_s or 0), each.explanation, place_text(each)) for each in findings]
    return TextTable(title, ("What", cost, "How", "Where"), rows)


def title_text(finding: Finding) -> str:
    """An improvement has no kind."""
    return headline(finding if finding.kind else finding.model_copy(update={"kind": "less time", "resource": None}))


def comparison_markdown(comparison: Comparison, *, fail_above: float | None = None) -> str:
    """A summary for a pull request or a CI job's page, with the gate's verdict if `fail_above` is given."""
    unjudged = f"The code is {comparison.slowdown:+.1%} in time" if comparison.code_s else "No code got slower"
    title = unjudged if fail_above is None else verdict_text(comparison, fail_above)
    lists = ("Slower", comparison.findings, "Costs"), ("Faster", comparison.improvements, "Saves")
    tables = "".join(markdown_table(findings_table(*each)) for each in lists if each[1])
    notes = "".join(f"\n> {markdown_text(note)}\n" for note in comparison.notes)
    return f"## {markdown_text(title)}\n\n{lengths_text(comparison)} {parts_text(comparison)}\n{tables}{notes}"
