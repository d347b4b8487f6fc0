"""From addresses in a program to regions with names, as far as its symbols and debug information allow."""

import re
import subprocess
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.region_kinds import classified

_CONSTRUCTS = {
    "omp parallel": Role.PARALLEL,
    "omp for": Role.LOOP,
    "omp barrier": Role.BARRIER,
    "omp implicit barrier": Role.IMPLICIT_BARRIER,
    "omp critical": Role.CRITICAL,
    "omp critical sblock": Role.CRITICAL_SBLOCK,
    "omp create task": Role.TASK_CREATE,
    "omp task": Role.TASK,
    "omp untied task": Role.TASK_UNTIED,
    "omp taskwait": Role.TASK_WAIT,
    "omp taskgroup wait": Role.TASK_WAIT,
}
_COMPILERS_SUFFIX = re.compile(r"(\.(_omp_fn|constprop|isra|part|cold|lto_priv)(\.\d+)?)+$")


class Site(NamedTuple):
    """A place in the code, the same in every run, and what happens there."""

    sort: str
    """`function`, an MPI function, an OpenMP construct, or a sort of work: `work` is that before a call."""
    offset: int
    module: str

    @property
    def instruction(self) -> int:
        """All but a function's own address are return addresses, which may belong to the next line already."""
        return self.offset - (self.sort != "function")


class _Source(NamedTuple):
    function: str = ""
    past_start: int = 0
    file: str = ""
    line: int = 0


def regions_of(sites: Iterable[Site]) -> dict[Site, Region]:
    by_module: dict[str, list[Site]] = defaultdict(list)
    for site in sorted(set(sites)):
        by_module[site.module].append(site)
    regions: dict[Site, Region] = {}
    for module, own in by_module.items():
        sources = _sources(module, tuple(site.instruction for site in own))
        regions.update(zip(own, map(_region, own, sources), strict=True))
    return regions


def _region(site: Site, source: _Source) -> Region:
    if site.sort.startswith("MPI_"):
        return classified(Region(site.sort, Paradigm.MPI, file="MPI"), {Paradigm.MPI})
    if site.sort.startswith("omp_"):
        return Region(site.sort, Paradigm.OPENMP, Role.WRAPPER, "OMP")
    if source.line:
        place = f"{Path(source.file).name}:{source.line}"
    elif source.function:
        place = source.function + (f"+{source.past_start:#x}" if source.past_start else "")
    else:
        place = f"{Path(site.module).name or 'unknown'}+{site.instruction:#x}"
    if site.sort in _CONSTRUCTS:
        return Region(f"!${site.sort} @{place}", Paradigm.OPENMP, _CONSTRUCTS[site.sort], source.file, source.line)
    if site.sort == "function":
        name = source.function or place
    else:
        name = f"{source.function}@{place}" if source.line else place
        name += "" if site.sort == "work" else f" ({site.sort})"
    return Region(name, file=source.file, line=source.line)


def _sources(module: str, addresses: Sequence[int]) -> list[_Source]:
    if not Path(module).is_file():
        return [_Source()] * len(addresses)
    lines = _output(("addr2line", "-f", "-e", module), "\n".join(map(hex, addresses))) or ["", ""] * len(addresses)
    symbols = _symbols(module, Path(module).stat().st_mtime_ns)
    found = []
    for address, function, place in zip(addresses, lines[::2], lines[1::2], strict=True):
        # Without a line, addr2line names the nearest exported function, even one that ends before the address.
        start, size, symbol = symbols[bisect_right(symbols, address, key=lambda each: each[0]) - 1]
        if known := re.match(r"(.+):([1-9]\d*)", place):
            found.append(_Source(_COMPILERS_SUFFIX.sub("", function), 0, known[1], int(known[2])))
        else:
            found.append(
                _Source(symbol.partition("@")[0], address - start) if 0 <= address - start < size else _Source()
            )
    names = [source.function for source in found]
    names = _output(("c++filt", "--no-params"), "".join(f"{name}\n" for name in names)) or names
    return [source._replace(function=name) for source, name in zip(found, names, strict=True)]


@lru_cache(maxsize=64)
def _symbols(module: str, _version: int) -> list[tuple[int, int, str]]:
    """The start, size and name of each function, in order. A stripped file has only those that it exports."""
    listing = ("nm", "--defined-only", "--print-size", module)
    rows = map(str.split, _output(listing) or _output((*listing, "--dynamic")))
    return [(0, 0, ""), *sorted((int(r[0], 16), int(r[1], 16), r[3]) for r in rows if len(r) == 4 and r[2] in "tTwW")]


def _output(command: Sequence[str], given: str = "") -> list[str]:
    """The lines that one of binutils prints. Without them, regions go by their addresses."""
    try:
        return subprocess.run(
            command, input=given, capture_output=True, text=True, errors="replace", check=True
        ).stdout.splitlines()
    except (OSError, subprocess.CalledProcessError):
        return []
