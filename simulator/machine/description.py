"""The hardware that a program runs on, as a `[machine]` table or a machine file describes it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from tracetruth.data.finding import Word
from tracetruth.simulator.engine.work import Work
from tracetruth.support.errors import InputError, known_name
from tracetruth.support.text import Settings, check_format, plain_keys, read_toml, validate

MACHINE_FORMAT = 1
PRESETS = Path(__file__).parent / "presets"

Rate = Annotated[float, Field(gt=0, allow_inf_nan=True)]
"""Bytes per second; `inf` for no limit."""
UNLIMITED = float("inf")
Source = str | Path | Mapping[str, Any]


class LogGP(Settings):
    """The cost of a message that has the network to itself."""

    latency_s: NonNegativeFloat = 0.0
    overhead_s: NonNegativeFloat = 0.0
    """Processor time, on the sender and again on the receiver."""
    gap_s: NonNegativeFloat = 0.0
    """The least time between two eager messages of one rank."""
    bandwidth: Rate = UNLIMITED
    handshake_s: NonNegativeFloat = 0.0
    """What a rendezvous costs beyond its two further flights, such as registering memory."""


class Machine(Settings):
    """Nodes of sockets of cores, under a two-level switch tree. By default nothing costs time and nothing is shared."""

    cores_per_socket: PositiveInt = 8
    sockets_per_node: PositiveInt = 2
    ranks_per_node: PositiveInt | None = None
    """By default, as many as the cores hold."""
    placement: Literal["block", "cyclic"] | tuple[NonNegativeInt, ...] = "block"
    """A list gives the node of each rank."""

    speed: PositiveFloat = 1.0
    """2 halves the time of all work but memory traffic."""
    clock_hz: PositiveFloat = 2.5e9
    instructions_per_cycle: PositiveFloat = 2.0
    core_bandwidth: Rate = 10e9
    socket_bandwidth: Rate = UNLIMITED
    """Shared by the cores of a socket."""
    remote_slowdown: Annotated[float, Field(ge=1)] = 2.0
    """How many times as long a byte takes from another socket's memory."""

    within_node: LogGP = LogGP()
    between_nodes: LogGP = LogGP()
    eager_limit_bytes: NonNegativeInt = 4096
    """From this size up, a send waits for its receive."""
    link_bandwidth: Rate = UNLIMITED
    """Each node's link, in each direction, shared by its ranks."""
    nodes_per_switch: PositiveInt | None = None
    switch_latency_s: NonNegativeFloat = 0.0
    """Added between nodes under different switches."""
    oversubscription: PositiveFloat | None = None
    """A switch's uplink carries its nodes' links divided by this. By default it is never the limit."""
    collectives: dict[Word, Word] = Field(default_factory=dict)
    """An algorithm for an operation, in place of the choice by size and rank count."""

    startup_s: NonNegativeFloat = 0.0
    """The time in MPI_Init."""

    @property
    def uplink_bandwidth(self) -> float:
        if self.nodes_per_switch is None or self.oversubscription is None:
            return UNLIMITED
        return min(self.link_bandwidth, self.between_nodes.bandwidth) * self.nodes_per_switch / self.oversubscription

    def seconds_for(self, work: Work) -> float:
        """The time of a piece of work that has the socket to itself: the slower of the core and its memory."""
        return max(self.executing_and_streaming_s(work))

    def executing_and_streaming_s(self, work: Work) -> tuple[float, float]:
        """It also takes a `Work` whose fields are columns."""
        executing = (work.seconds + work.instructions / (self.clock_hz * self.instructions_per_cycle)) / self.speed
        streaming = work.nbytes * (1 + work.remote * (self.remote_slowdown - 1)) / self.core_bandwidth
        return executing, streaming


def machine_presets() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in PRESETS.glob("*.toml")))


def load_machine(source: Source | Machine, folder: Path = Path(), *, default: str | None = None) -> Machine:
    """A preset's name, a machine file, or a table that may start from a `preset` or a `file` and change it."""
    if isinstance(source, Machine):
        return source
    name = "[machine]" if isinstance(source, Mapping) else str(source)
    return validate(Machine, machine_table(source, folder, default), name)


def machine_table(source: Source, folder: Path = Path(), default: str | None = None, depth: int = 0) -> dict[str, Any]:
    """All that `source` sets, with what it starts from filled in. If it names no preset, that is `default`."""
    if not isinstance(source, Mapping):
        path = _locate(str(source), folder)
        document = plain_keys(read_toml(path))
        check_format(document, MACHINE_FORMAT, str(path))
        source, folder = document.get("machine", document), path.parent
        default = None if folder == PRESETS else default
        if depth > len(machine_presets()) + 10 or not isinstance(source, Mapping):
            raise InputError(f"{path} does not describe a machine: it must hold a table, and not start from itself.")
    table = {key: value for key, value in plain_keys(source).items() if key not in ("format", "description")}
    file, preset = table.pop("file", None), table.pop("preset", default)
    start = file or preset
    base = machine_table(str(start), folder, preset if file else default, depth + 1) if start else {}
    return merged_tables(base, table)


def merged_tables(start: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(start)
    for key, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(merged.get(key), Mapping)
        merged[key] = {**merged[key], **plain_keys(value)} if both_tables else value
    return merged


def _locate(name: str, folder: Path) -> Path:
    path, presets = folder / name, machine_presets()
    if path.is_file() or path.suffix:
        return path
    return presets[known_name("machine preset", name, presets)]
