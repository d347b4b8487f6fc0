"""What rules conclude, and the power estimate, as text."""

import pandas as pd

from tracetruth.analyzers.rules.conclusions import Inference
from tracetruth.analyzers.rules.language import RuleSet
from tracetruth.analyzers.rules.messages import shown
from tracetruth.cli.printing import print_table

_POWER_ROWS_SHOWN = 6


def print_inference(inference: Inference, rules: RuleSet) -> None:
    only_for_bench = {rule.name for rule in rules.rules if not (rule.message or rule.advice or rule.asserts)}
    spoken = [conclusion for conclusion in inference.conclusions if conclusion.message or conclusion.advice]
    used = {step for conclusion in inference.conclusions for step in conclusion.premises}
    # A rule that only asserts shows in the reasoning of those that use its fact.
    unused = [each for each in inference.conclusions if not (each in used or each.message or each.advice)]
    unused = [each for each in unused if each.rule not in only_for_bench or not each.premises]
    for conclusion in spoken + unused:
        outcome = ", ".join([*conclusion.facts, *map(" in ".join, conclusion.reports)])
        print(f"[{conclusion.rule}] {conclusion.message or outcome}")
        if conclusion.advice:
            print(f"  Advice: {conclusion.advice}")
        for number, line in enumerate(conclusion.reasoning()):
            print(f"  {'after' if number else 'by'} {line}")
        print()
    if silent := [name for name in inference.silent if name not in only_for_bench]:
        print(f"Did not fire: {', '.join(silent)}.")
    for entry in inference.not_applicable:
        print(f"Not applicable: {entry.rule} (needs {', '.join(entry.missing)}).")


def print_power(table: pd.DataFrame, description: str) -> None:
    print(f"\nEstimated power{f' ({description})' if description else ''}:")
    head = table[["power_w", "energy_j", "operations_per_j"]].head(_POWER_ROWS_SHOWN)
    rows = [(region, *map(shown, values)) for region, *values in head.itertuples()]
    print_table(["region", "watts per core", "joules", "operations per joule"], rows)
