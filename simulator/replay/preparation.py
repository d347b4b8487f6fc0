"""The setup that replays a trace, as recorded or on another machine."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from tracetruth.data.trace import Trace
from tracetruth.model.run import Run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.machine.description import load_machine, merged_tables
from tracetruth.simulator.machine.placement import Placement
from tracetruth.simulator.replay.fitting import fitted_table
from tracetruth.simulator.replay.player import replayed
from tracetruth.simulator.replay.script import Script

_PLACEMENT_KEYS = frozenset({"placement", "ranks_per_node", "cores_per_socket", "sockets_per_node"})


def replay_setup(trace: Trace, changes: Mapping[str, Any], iteration_region: str | None = None) -> Setup:
    """`changes` is a machine's table. What it leaves out stays as the trace shows it.

    If it changes no more than the cores' speed, every MPI call keeps its recorded cost.
    """
    script = Script(Run(trace, iteration_region))
    definitions = script.trace.definitions
    threads = max((location.thread for location in definitions.locations), default=0) + 1
    new_network = bool(changes.keys() - {"speed"})
    fitted = fitted_table(script.trace) if new_network else {}
    if changes.keys() & _PLACEMENT_KEYS:
        recorded_nodes = fitted.pop("placement")
        if not changes.keys() & (_PLACEMENT_KEYS - {"placement"}):
            fitted["ranks_per_node"] = max(map(recorded_nodes.count, set(recorded_nodes)))
    machine = load_machine(merged_tables(fitted, changes))
    if new_network:
        placement = Placement(machine, trace.ranks, threads)
        locations = tuple(replace(each, place=placement.place(each.rank)) for each in definitions.locations)
        definitions = replace(definitions, locations=locations)
    parameters = {"script": script, "new_network": new_network}
    return Setup(replayed, trace.ranks, threads, parameters, machine, recorded=definitions)


def script_of(setup: Setup) -> Script:
    """Of a setup that `replay_setup` made."""
    script: Script = setup.parameters["script"]
    return script
