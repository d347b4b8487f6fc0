"""What a scenario, with its values drawn, takes from the user's own files."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from tracetruth.scenarios.scenario import Scenario
from tracetruth.support.text import plain_keys, read_toml

_MACHINE_KEYS = ("file", "preset")


def named_paths(scenario: Scenario) -> dict[str, Path]:
    """The trace and machine files that it names, by dotted key. Shipped recordings and presets are not among them."""
    names = {"program.trace": _table(scenario.tables, "program").get("trace")}
    names |= {f"machine.{key}": _table(scenario.tables, "machine").get(key) for key in _MACHINE_KEYS}
    paths = {key: scenario.folder / name.strip() for key, name in names.items() if isinstance(name, str)}
    return {key: path for key, path in paths.items() if path.is_file() or (key == "program.trace" and path.is_dir())}


def own_package(scenario: Scenario) -> str | None:
    """The top-level module or package of a program that is named as `module:function`."""
    name = _table(scenario.tables, "program").get("name")
    return name.strip().replace(":", ".").partition(".")[0] if isinstance(name, str) and ":" in name else None


def data_files(scenario: Scenario) -> Iterator[Path]:
    """The named paths, and those that reading them may lead to."""
    for key, path in named_paths(scenario).items():
        if key != "program.trace":
            yield from _machine_files(path, ())
        elif path.is_dir():
            yield path
        else:
            # An OTF2 anchor file has its definitions and a folder of events beside it.
            yield from (path, path.with_suffix(".def"), path.with_suffix(""))


def _machine_files(path: Path, seen: tuple[Path, ...]) -> Iterator[Path]:
    """A machine file may start from another."""
    if path.is_file() and path.resolve() not in seen:
        yield path
        document = plain_keys(read_toml(path))
        table = _table(document, "machine") or document
        for key in table.keys() & _MACHINE_KEYS:
            yield from _machine_files(path.parent / str(table[key]), (*seen, path.resolve()))


def _table(tables: Mapping[str, Any], name: str) -> dict[str, Any]:
    return plain_keys(tables[name]) if isinstance(tables.get(name), Mapping) else {}
