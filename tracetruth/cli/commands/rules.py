"""`tracetruth rules`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Json, Where
from tracetruth.cli.printing import print_json
from tracetruth.support.errors import InputError, known_name

if TYPE_CHECKING:
    import pandas as pd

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
    from tracetruth.analyzers.rules.chaining import apply_rules
    from tracetruth.analyzers.rules.conclusions import CONCLUSIONS_FORMAT
    from tracetruth.analyzers.rules.language import load_rules
    from tracetruth.analyzers.rules.power import load_power_model, power_table
    from tracetruth.cli.rules_printing import print_inference, print_power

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
