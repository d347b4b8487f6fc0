"""Named plug-ins: programs, causes, analyzers, formats and detectors."""

import filecmp
import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterator, Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Generic, TypeVar

from tracetruth.support.errors import InputError, known_name, unknown_name

T = TypeVar("T")
Entry = TypeVar("Entry")


class Registry(Mapping[str, T], Generic[T]):
    """Things of one sort, by name.

    The built-in ones are the modules of `packages`, which add themselves when imported. Other distributions add
    theirs under the entry point group `group`. Both are loaded on the first look-up.
    """

    def __init__(self, what: str, *packages: str, group: str | None = None) -> None:
        self._what = what
        self._packages = packages
        self._group = group
        self._entries: dict[str, Any] = {}
        self._loaded = False

    def add(self, name: str, entry: T) -> None:
        self._entries[name] = entry

    def register(self, name: str) -> Callable[[Entry], Entry]:
        """A decorator that adds a function or class under `name`."""

        def decorate(entry: Entry) -> Entry:
            self._entries[name] = entry
            return entry

        return decorate

    def find(self, name: str) -> T:
        """The entry that a user named, in any letter case, or an error that lists the choices."""
        return self[known_name(self._what, name, self)]

    def __getitem__(self, name: str) -> T:
        return self._load()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._load()))

    def __len__(self) -> int:
        return len(self._load())

    def _load(self) -> dict[str, T]:
        if not self._loaded:
            for package in self._packages:
                import_modules(package)
            for point in entry_points(group=self._group) if self._group else ():
                self._entries[point.name] = point.load()
            self._loaded = True
        return self._entries


def import_modules(package: str) -> None:
    """Import each module directly inside `package`."""
    for module in pkgutil.iter_modules(importlib.import_module(package).__path__, f"{package}."):
        importlib.import_module(module.name)


def import_object(reference: str, folder: Path | None = None) -> Any:
    """What `module:name` refers to. This runs the module's code. `folder` and the working folder are searched too."""
    module_name, _, name = (part.strip() for part in reference.rpartition(":"))
    if not module_name or module_name.startswith("."):
        raise InputError(f"{reference!r} does not name a function. Write it as module:function, without a path.")
    module_name = module_name.removesuffix(".py")
    places = [place.resolve() for place in (folder, Path.cwd()) if place is not None]
    sys.path.extend(place for place in dict.fromkeys(map(str, places)) if place not in list(sys.path))
    importlib.invalidate_caches()
    try:
        module = importlib.import_module(module_name)
    except Exception as error:
        raise InputError(f"Cannot import {module_name!r} for {reference!r}: {type(error).__name__}: {error}") from error
    meant, found = places[0] / f"{module_name}.py", getattr(module, "__file__", None)
    if meant.is_file() and not (found and Path(found).is_file() and filecmp.cmp(meant, found, shallow=False)):
        raise InputError(f"{meant} is hidden by another module of that name, {found or 'built in'}. Rename it.")
    if not hasattr(module, name):
        functions = (known for known, value in vars(module).items() if callable(value) and not known.startswith("_"))
        raise unknown_name(f"function in {module_name} named", name, functions)
    return getattr(module, name)
