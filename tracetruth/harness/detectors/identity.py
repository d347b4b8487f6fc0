"""What tells one version of a detector from another, so that stored results are never another's.

It is a hash of the detector's code. Code is followed through imports, and through the names of scripts
and settings files that appear in it. What else a detector reads cannot be known, so a gate never relies on this.
"""

import ast
import os
import pickle
import re
import shutil
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache, partial
from hashlib import sha256
from importlib.metadata import packages_distributions, version
from importlib.util import find_spec
from pathlib import Path

import cloudpickle

from tracetruth.harness.detectors.detector import Detector
from tracetruth.harness.detectors.program import Program
from tracetruth.support.hashing import content_hash, file_hash

# By name, because a cluster's modules put many such folders on the path.
_INSTALLED = {"site-packages", "dist-packages"}
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
# Not logs or other output, which a detector may name too and which change as it runs.
_CODE_AND_SETTINGS = {
    *(".py", ".so", ".sh", ".awk", ".pl", ".r", ".jl", ".jar", ".rules"),
    *(".toml", ".json", ".yaml", ".yml", ".ini", ".cfg", ".conf"),
}
_LONGEST_SCRIPT_BYTES = 1 << 20
# Bounds the time that parsing takes. Further files of a package are still hashed.
_MOST_FILES_FOLLOWED = 300


class Sources:
    """The files and library versions that some code depends on."""

    def __init__(self) -> None:
        self.files: dict[Path, str] = {}
        self.libraries: dict[str, str] = {}
        self.values = ""
        self._followed = 0
        self._packages: set[str] = set()

    def hash(self) -> str:
        """The same wherever the files lie."""
        return content_hash([sorted(self.files.values()), self.libraries, self.values])

    def add_package(self, name: str, beside: Path | None = None, *, own: bool = False) -> None:
        """An installed library counts by its version, unless it is the detector's `own`. Other code is read."""
        if name in self._packages:
            return
        self._packages.add(name)
        for place in _places_of(name, beside):
            is_installed = not _INSTALLED.isdisjoint(place.parts)
            if is_installed and not own:
                self.libraries |= {library: version(library) for library in _distributions().get(name, ())}
            elif is_installed or not str(place).startswith(_STANDARD_LIBRARY):
                for file in _code_in(place):
                    # Our own imports are the libraries that every run records.
                    self.add_file(file, follow=name != "tracetruth" and file.suffix == ".py")

    def add_file(self, path: Path, *, follow: bool = True) -> None:
        if (path := path.resolve()) in self.files or not os.access(path, os.R_OK):
            return
        self.files[path] = file_hash(path)
        self._followed += follow
        if not follow or self._followed > _MOST_FILES_FOLLOWED:
            return
        if path.stat().st_size > _LONGEST_SCRIPT_BYTES or b"\0" in (content := path.read_bytes()):
            return
        for name in _imports(content):
            self.add_package(name, path.parent)
        self.add_named_in(os.fsdecode(content), path.parent)

    def add_named_in(self, text: str, folder: Path) -> None:
        """The scripts, programs and settings files that `text` names, from `folder` or the working folder."""
        for word in sorted(set(re.findall(r"[\w./+-]{1,255}", text))):
            # `$(dirname "$0")/tool` leaves the word `/tool`.
            for path in (folder / word, folder / word.lstrip("/"), Path(word)):
                with suppress(OSError):
                    if path.is_file() and (path.suffix.lower() in _CODE_AND_SETTINGS or os.access(path, os.X_OK)):
                        self.add_file(path)


def sources_of(detector: Detector) -> Sources:
    sources, function = Sources(), detector.function
    if isinstance(function, Program):
        program = function.filled(detector.parameters)
        words = program.arguments(Path("{data}"))
        for path in (shutil.which(words[0]), *(word.rpartition("=")[2] for word in words)):
            if path and os.path.isfile(path):  # noqa: PTH113 (pathlib raises on the long text of `sh -c`)
                sources.add_file(Path(path))
        sources.add_named_in(" ".join(program.words), program.folder)
        if "-m" in words[:-1]:
            sources.add_package(words[words.index("-m") + 1].partition(".")[0], program.folder, own=True)
        return sources
    module = getattr(function.func if isinstance(function, partial) else function, "__module__", None) or ""
    # A decorator or a wrapper may come from another module than the one that the user named.
    for name in (detector.module, module):
        if file := getattr(sys.modules.get(name), "__file__", None):
            sources.add_package(name.partition(".")[0], own=True)
            sources.add_file(Path(file))
    if detector.is_object or isinstance(function, partial):
        # A closure, a notebook's function and a rule file's text show only in the pickle.
        with suppress(pickle.PicklingError, TypeError, ValueError, AttributeError):
            sources.values = sha256(cloudpickle.dumps(function)).hexdigest()
    return sources


def _places_of(name: str, beside: Path | None) -> list[Path]:
    if beside and (near := [path for path in (beside / f"{name}.py", beside / name) if _is_module(path)]):
        return near
    try:
        spec = find_spec(name)
    except (ImportError, ValueError):
        return []
    places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
    return [Path(place) for place in places if place and Path(place).exists()]


def _is_module(path: Path) -> bool:
    return path.is_file() if path.suffix else any(path.glob("*.py"))


def _code_in(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
    for folder, below, names in os.walk(place, followlinks=True):
        below.sort()
        yield from (Path(folder, name) for name in sorted(names) if Path(name).suffix.lower() in _CODE_AND_SETTINGS)


def _imports(source: bytes) -> Iterable[str]:
    """The top-level packages that Python source imports, also inside functions. Other text imports none."""
    try:
        nodes = list(ast.walk(ast.parse(source)))
    except (SyntaxError, ValueError, RecursionError):
        return []
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level]
    return sorted({name.partition(".")[0] for name in names})


@cache
def _distributions() -> dict[str, list[str]]:
    return dict(packages_distributions())
