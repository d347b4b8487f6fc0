"""`tracetruth rules`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Json, Where
from tracetruth.cli.printing import print_json, print_table
from tracetruth.support.errors import InputError, known_name

if TYPE_CHECKING:
    import pandas as pd

    from tracetruth.analyzers.rules.chaining import Inference
    from tracetruth.analyzers.rules.language import RuleSet
    from tracetruth.data.profile import Profile


@app.command()
def rules(
    path: Annotated[
        Path | None, typer.Argument(metavar="PATH", help="A profile, a trace, or a folder of profiles.")
    ] = None,
    files: Annotated[
        list[str] | None,
        typer.Option("--rules", metavar="FILE", help="A rule file, load-imbalance or memory. May be repeated."),
    ] = None,
    power: Annotated[
        Path | None, typer.Option("--power", metavar="FILE", help="A power model, in place of the Itanium 2's.")
    ] = None,
    where: Where = None,
    show: Annotated[
        str | None,
        typer.Option("--show", metavar="NAME", help="Print load-imbalance, memory or power, to edit a copy."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Apply expert rules to a profile, and show how each conclusion was reached. By default, PerfExplorer's."""
    from tracetruth.analyzers.rules.chaining import CONCLUSIONS_FORMAT, apply_rules
    from tracetruth.analyzers.rules.language import load_rules
    from tracetruth.analyzers.rules.power import load_power_model, power_table

    if show is not None:
        return _show(show)
    if path is None:
        raise InputError("Name the profile to apply the rules to, as in: tracetruth rules profile.cubex")
    rule_set, model = load_rules(*files or ()), load_power_model(power)
    documents = []
    for name, profile in _profiles(path, where).items():
        inference = apply_rules(profile, rules=rule_set)
        energy = power_table(profile, model) if power or not (files or model.missing(profile)) else None
        if as_json:
            documents.append({**({"trial": name} if name else {}), **inference.document(), "power": _records(energy)})
            continue
        print(f"== {name}\n" if name else "", end="")
        print_inference(inference, rule_set)
        if energy is not None:
            print_power(energy, model.description)
    if as_json:
        print_json({"format": CONCLUSIONS_FORMAT, "trials": documents} if "trial" in documents[0] else documents[0])
    return None


def _show(name: str) -> None:
    from tracetruth.analyzers.rules.language import shipped_rules
    from tracetruth.analyzers.rules.power import PAPER_MODEL

    files = {**shipped_rules(), "power": PAPER_MODEL}
    print(files[known_name("shipped file", name, files)].read_text(encoding="utf-8"), end="")


def _profiles(path: Path, where: list[str] | None) -> dict[str, "Profile"]:
    """The trials of a folder by name, or one run's profile under an empty name."""
    from tracetruth.analyzers.profiling import profile
    from tracetruth.formats.profiles.trials import holds_trials, read_trials

    if not where and not holds_trials(path):
        return {"": profile(path)}
    trials = read_trials(path, where=where or ())
    if not trials:
        raise InputError(f"No profile in {path} has {' and '.join(where or ())}. See `tracetruth trials {path}`.")
    return {trial.metadata["trial"]: trial for trial in trials}


def _records(table: "pd.DataFrame | None") -> Any:
    return None if table is None else table.astype(object).where(table.notna(), None).reset_index().to_dict("records")


_POWER_ROWS_SHOWN = 6


def print_inference(inference: "Inference", rules: "RuleSet") -> None:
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


def print_power(table: "pd.DataFrame", description: str) -> None:
    from tracetruth.analyzers.rules.terms import shown

    print(f"\nEstimated power{f' ({description})' if description else ''}:")
    head = table[["power_w", "energy_j", "operations_per_j"]].head(_POWER_ROWS_SHOWN)
    rows = [(region, *map(shown, values)) for region, *values in head.itertuples()]
    print_table(["region", "watts per core", "joules", "operations per joule"], rows)
