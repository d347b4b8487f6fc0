"""`anchor.xml`: the metrics, call tree and system tree of a CUBE profile."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tracetruth.data.columns import NONE
from tracetruth.data.definitions import Location, Paradigm, Region, Role
from tracetruth.data.region_kinds import region_from_name
from tracetruth.formats.profiles.cube.names import PARADIGMS, ROLES
from tracetruth.support.limits import NESTING, RANKS


@dataclass(frozen=True)
class Metric:
    id: str
    name: str
    dtype: str
    unit: str
    inclusive: bool


@dataclass(frozen=True)
class Anchor:
    metrics: list[Metric]
    parents: list[int]
    callpaths: list[tuple[str, ...]]
    regions: dict[str, Region]
    locations: list[Location]
    """In the order of the data's columns."""
    attributes: dict[str, str]


def parse_anchor(xml: bytes, source: str) -> Anchor:
    """Raises ValueError, KeyError or ParseError where the XML is not what CUBE writes."""
    if b"<!ENTITY" in xml:
        raise ValueError("its anchor.xml defines entities")
    root = ElementTree.fromstring(xml)
    program, system = root.find("program"), root.find("system")
    if program is None or system is None:
        raise ValueError("its anchor.xml has no call tree or no system tree")
    regions = {element.attrib["id"]: _region(element) for element in program.iter("region")}
    parents: list[int] = []
    callpaths: list[tuple[str, ...]] = []
    used: dict[str, Region] = {}
    for element, parent in _walk(program, ("cnode",), source):
        region = regions[element.attrib["calleeId"]]
        used.setdefault(region.name, _as_root(region) if parent == NONE else region)
        parents.append(parent)
        callpaths.append((*(() if parent == NONE else callpaths[parent]), region.name))
    metrics = [_metric(element) for element in root.iter("metric")]
    attributes = {element.get("key", ""): element.get("value", "") for element in root.findall("attr")}
    return Anchor(metrics, parents, callpaths, used, _locations(system, source), attributes)


def _walk(top: Element, tags: tuple[str, ...], source: str) -> Iterator[tuple[Element, int]]:
    """The nested elements with these tags, depth first, each with the position of its parent."""
    pending = [(child, NONE, 1) for child in reversed(top) if child.tag in tags]
    position = deepest = 0
    while pending:
        element, parent, depth = pending.pop()
        if depth > deepest:
            NESTING.check(deepest := depth, source)
        yield element, parent
        pending += [(child, position, depth + 1) for child in reversed(element) if child.tag in tags]
        position += 1


def _text(element: Element, tag: str) -> str:
    return element.findtext(tag, "").strip()


def _metric(element: Element) -> Metric:
    name, dtype, unit = (_text(element, tag) for tag in ("uniq_name", "dtype", "uom"))
    return Metric(element.attrib["id"], name, dtype, unit, element.get("type") == "INCLUSIVE")


def _region(element: Element) -> Region:
    name, word = _text(element, "name"), _text(element, "paradigm").lower()
    if word in ("", "unknown"):
        guess = region_from_name(name)
        paradigm, role = guess.paradigm, guess.role
    else:
        paradigm, role = PARADIGMS.get(word, Paradigm.OTHER), ROLES.get(_text(element, "role"), Role.FUNCTION)
    return Region(name, paradigm, role, element.get("mod", ""), max(int(element.get("begin") or 0), 0))


def _as_root(region: Region) -> Region:
    """Score-P's artificial root is the executable, whose own time is the application's, or else a name in capitals."""
    is_program = region.role is Role.ARTIFICIAL and not region.name.isupper()
    return replace(region, paradigm=Paradigm.USER, role=Role.PROGRAM) if is_program else region


def _locations(system: Element, source: str) -> list[Location]:
    # The second name of each pair is CUBE 4.0's.
    groups, threads = ("locationgroup", "process"), ("location", "thread")
    places: list[tuple[str, ...]] = []
    by_id: dict[int, Location] = {}
    taken: dict[int, set[int]] = {}
    for element, parent in _walk(system, ("systemtreenode", "machine", "node"), source):
        name = _text(element, "name").removeprefix(_text(element, "class") + " ")
        places.append(() if parent == NONE else (*places[parent], name))
        for group in (child for child in element if child.tag in groups):
            rank = max(int(_text(group, "rank")), 0)
            numbers = taken.setdefault(rank, set())
            for thread in (child for child in group if child.tag in threads):
                number = max(int(_text(thread, "rank")), 0)
                # An accelerator's streams count from 0 again.
                number = max(numbers) + 1 if number in numbers else number
                numbers.add(number)
                by_id[int(thread.get("Id") or thread.attrib["id"])] = Location(rank, number, places[-1])
    RANKS.check(len(by_id), source)
    return [by_id[key] for key in sorted(by_id)]
