"""A Profile as a `.cubex` file."""

import io
import struct
import tarfile
from collections.abc import Iterator
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import numpy as np

from tracetruth.data.columns import Floats
from tracetruth.data.definitions import Location, Region
from tracetruth.data.profile import Profile
from tracetruth.data.wait_states import WaitState
from tracetruth.formats.profiles.cube.anchor import PARADIGM_WORDS, ROLE_WORDS, SECONDS, depth_first
from tracetruth.formats.profiles.cube.reading import DATA_MARK, INDEX_MARK
from tracetruth.formats.profiles.profile_parts import xml_safe

# CUBE stores a metric with its children included, and shows it less its children when they are unfolded.
PARTS_OF_TIME = tuple(state.metric for state in WaitState)

_SPARSE_INDEX = 1
_LARGEST_EXACT_COUNT = 2**53


def write_cubex(profile: Profile, path: Path) -> None:
    """Every metric is stored exclusive, so that reading gives back the very same numbers."""
    names = _metric_order(profile)
    nodes = depth_first(profile.parents)
    index = INDEX_MARK + struct.pack("<ihbi", 1, 0, _SPARSE_INDEX, len(nodes))
    index += np.arange(len(nodes), dtype="<i4").tobytes()
    with tarfile.open(path, "w", format=tarfile.GNU_FORMAT) as archive:
        _add(archive, "anchor.xml", xml_safe("\n".join(_anchor(profile, names, nodes))).encode())
        for number, name in enumerate(names):
            dtype = "<u8" if _is_count(profile, name) else "<f8"
            _add(archive, f"{number}.index", index)
            _add(archive, f"{number}.data", DATA_MARK + profile.values[name][nodes].astype(dtype).tobytes())


def _add(archive: tarfile.TarFile, name: str, content: bytes) -> None:
    member = tarfile.TarInfo(name)
    member.size = len(content)
    archive.addfile(member, io.BytesIO(content))


def _parts_of(profile: Profile, name: str) -> list[str]:
    return [part for part in PARTS_OF_TIME if part in profile.values] if name == "time" else []


def _metric_order(profile: Profile) -> list[str]:
    nested = {part for name in profile.values for part in _parts_of(profile, name)}
    return [each for name in profile.values if name not in nested for each in (name, *_parts_of(profile, name))]


def _is_count(profile: Profile, name: str) -> bool:
    values: Floats = profile.values[name]
    is_time = name == "time" or name in PARTS_OF_TIME or profile.units.get(name) == "s"
    return not is_time and bool(((values >= 0) & (values < _LARGEST_EXACT_COUNT) & (values == np.floor(values))).all())


def _anchor(profile: Profile, metrics: list[str], nodes: list[int]) -> Iterator[str]:
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<cube version="4.4">'
    for key, value in {"CUBE_CT_AGGR": "SUM", **profile.metadata}.items():
        yield f"<attr key={quoteattr(key)} value={quoteattr(value)}/>"
    yield "<doc>\n<mirrors>\n</mirrors>\n</doc>\n<metrics>"
    nested = {part for name in metrics for part in _parts_of(profile, name)}
    for name in metrics:
        if name not in nested:
            yield from _metric(profile, name, metrics)
    yield "</metrics>\n<program>"
    for number, name in enumerate(profile.region_names):
        yield _region(number, profile.region(name))
    yield from _call_tree(profile, nodes)
    yield "</program>\n<system>"
    yield from _system_tree(profile.locations)
    yield "<topologies>\n</topologies>\n</system>\n</cube>\n"


def _fields(**texts: object) -> str:
    return "\n".join(f"<{tag}>{escape(str(text))}</{tag}>" for tag, text in texts.items())


def _metric(profile: Profile, name: str, metrics: list[str]) -> Iterator[str]:
    unit = profile.units.get(name, "occ")
    yield f'<metric id="{metrics.index(name)}" type="EXCLUSIVE">'
    yield _fields(
        disp_name=name.replace("_", " ").capitalize() if name.islower() else name,
        uniq_name=name,
        dtype="UINT64" if _is_count(profile, name) else "DOUBLE",
        uom=SECONDS if unit == "s" else unit,
        url="",
        descr="",
    )
    for part in _parts_of(profile, name):
        yield from _metric(profile, part, metrics)
    yield "</metric>"


def _region(number: int, region: Region) -> str:
    line = region.line or -1
    words = {"paradigm": PARADIGM_WORDS[region.paradigm], "role": ROLE_WORDS[region.role]}
    fields = _fields(name=region.name, mangled_name=region.name, **words, url="", descr="")
    return f'<region id="{number}" mod={quoteattr(region.file)} begin="{line}" end="{line}">\n{fields}\n</region>'


def _call_tree(profile: Profile, nodes: list[int]) -> Iterator[str]:
    regions = {name: number for number, name in enumerate(profile.region_names)}
    depth = 0
    for number, path in enumerate(profile.callpaths[node] for node in nodes):
        yield from ["</cnode>"] * (depth - len(path) + 1)
        yield f'<cnode id="{number}" calleeId="{regions[path[-1]]}">'
        depth = len(path)
    yield from ["</cnode>"] * depth


def _system_tree(locations: tuple[Location, ...]) -> Iterator[str]:
    ranks: dict[int, list[int]] = {}
    for column, location in enumerate(locations):
        ranks.setdefault(location.rank, []).append(column)
    # Scalasca names a node by its class and its name in the trace, and `cube_diff` matches nodes by name.
    yield f'<systemtreenode Id="0">\n{_fields(**{"name": "machine machine", "class": "machine"})}'
    opened: tuple[str, ...] = ()
    count = 0
    # In the order of the ranks, even if a node then appears twice: some readers take that for the columns' order.
    for group, (rank, columns) in enumerate(ranks.items()):
        place = locations[columns[0]].place or ("node",)
        while opened != place[: len(opened)]:
            opened = opened[:-1]
            yield "</systemtreenode>"
        for name in place[len(opened) :]:
            opened, count = (*opened, name), count + 1
            kind = "node" if opened == place else "group"
            yield f'<systemtreenode Id="{count}">\n{_fields(**{"name": f"{kind} {name}", "class": kind})}'
        yield f'<locationgroup Id="{group}">\n{_fields(name=f"MPI Rank {rank}", rank=rank, type="process")}'
        for column in columns:
            at = locations[column]
            fields = _fields(name=at.name, rank=at.thread, type="accelerator" if at.is_stream else "thread")
            yield f'<location Id="{column}">\n{fields}\n</location>'
        yield "</locationgroup>"
    yield from ["</systemtreenode>"] * (len(opened) + 1)
