"""Generated cases, kept on disk for later runs."""

import pickle
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.metadata import version
from pathlib import Path
from typing import TypeVar

from tracetruth.scenarios.draws import drawn
from tracetruth.scenarios.own_files import named_paths, own_package
from tracetruth.scenarios.scenario import Scenario
from tracetruth.support.hashing import content_hash, file_hash
from tracetruth.support.output import new_file

Made = TypeVar("Made")

_GENERATING_PACKAGES = (
    *("data", "formats", "ground_truth", "harness.cases"),
    *("scenarios", "simulator", "assembly", "model", "support"),
)


def cached(generate: Callable[[Scenario], Made], scenario: Scenario, folder: Path) -> Made:
    """What `generate` gives, from the folder if it is there."""
    resolved = drawn(scenario)
    # A user's program, trace or machine file could change behind the cache's back.
    if own_package(resolved) or named_paths(resolved):
        return generate(scenario)
    path = folder / f"{content_hash([scenario.tables, _generator_hash()])}.pickle"
    try:
        case: Made = pickle.loads(path.read_bytes())
    except (OSError, pickle.UnpicklingError, EOFError):
        case = generate(scenario)
        with new_file(path, force=True) as draft:
            draft.write_bytes(pickle.dumps(case, pickle.HIGHEST_PROTOCOL))
    return case


@cache
def _generator_hash() -> str:
    """Changes with the code and presets that make cases, and with the libraries whose objects a cached case holds."""
    folders = [Path(import_module(f"tracetruth.{name}").__path__[0]) for name in _GENERATING_PACKAGES]
    files = [path for folder in folders for pattern in ("*.py", "*.toml") for path in sorted(folder.rglob(pattern))]
    return content_hash([*map(file_hash, files), *map(version, ("tracetruth", "numpy", "pandas", "pydantic"))])
