"""`tracetruth list`"""

from typing import Annotated

import typer

from tracetruth.cli.app import app
from tracetruth.cli.options import Json

_FORMAT = 1
_TOPICS = "scenarios, suites, programs, causes, effects, machines, recordings, formats or detectors"
# One for each sort of data, and a control.
_FIRST_SCENARIOS = (
    "halo-imbalance",
    "wavefront-delay",
    "degradation-step",
    "chain-late-start",
    "scalability-bug",
    "quicksort",
    "halo-healthy",
)


@app.command("list")
def list_names(
    topic: Annotated[str | None, typer.Argument(metavar="[TOPIC]", help=f"One of {_TOPICS}.")] = None,
    everything: Annotated[bool, typer.Option("--all", help="List every topic in full, as --json does.")] = False,
    json: Json = False,
) -> None:
    """List scenarios to start with, or all that a topic has."""
    from tracetruth.cli.printing import print_json, print_table
    from tracetruth.harness.catalogue import catalogue

    if json:
        print_json({"format": _FORMAT, **catalogue(topic=topic)})
    elif topic or everything:
        for name, entries in catalogue(topic=topic).items():
            print_table((name.capitalize(), ""), entries.items())
            print()
    else:
        from tracetruth.scenarios.scenario import load_scenario, shipped_scenarios

        print_table(("Start with", ""), [(name, load_scenario(name).description) for name in _FIRST_SCENARIOS])
        print(f"\nTry one: tracetruth simulate {_FIRST_SCENARIOS[0]} --out run && tracetruth analyze run")
        print(f"All {len(shipped_scenarios())} scenarios: tracetruth list scenarios")
        print("To test a detector, start with the suites realistic and applications: tracetruth list suites")
        print(f"The topics are {_TOPICS.replace(' or ', ' and ')}.")
