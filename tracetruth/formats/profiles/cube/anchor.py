"""`anchor.xml`: the metrics, the call tree and the regions of a CUBE profile."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from tracetruth.data.columns import NONE
from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.region_kinds import classified
from tracetruth.formats.profiles.cube.system import Column, read_columns, text_of
from tracetruth.support.limits import NESTING

PARADIGMS = {
    "": Paradigm.USER,
    "unknown": Paradigm.USER,
    "user": Paradigm.USER,
    "compiler": Paradigm.USER,
    "sampling": Paradigm.USER,
    "mpi": Paradigm.MPI,
    "openmp": Paradigm.OPENMP,
    "omp": Paradigm.OPENMP,
}
PARADIGM_WORDS = {Paradigm.USER: "user", Paradigm.MPI: "mpi", Paradigm.OPENMP: "openmp", Paradigm.OTHER: "measurement"}

ROLE_WORDS = {role: role.value.replace("_", " ") for role in Role} | {
    Role.PROGRAM: "artificial",
    Role.COLL_ONE2ALL: "one2all",
    Role.COLL_ALL2ONE: "all2one",
    Role.COLL_ALL2ALL: "all2all",
    Role.COLL_OTHER: "other collective",
    Role.TASK_WAIT: "taskwait",
}
ROLES = {word: role for role, word in ROLE_WORDS.items() if role is not Role.PROGRAM} | {
    "workshare": Role.LOOP,
    "ordered sblock": Role.CRITICAL_SBLOCK,
}

SECONDS = "sec"
COUNTS = ("", "#", "occ")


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
    columns: list[Column]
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
    marked = {region.paradigm for region in regions.values()}
    parents: list[int] = []
    callpaths: list[tuple[str, ...]] = []
    used: dict[str, Region] = {}
    for element, parent in _walk(program, ("cnode",), source):
        region = regions[element.attrib["calleeId"]]
        if region.name not in used:
            used[region.name] = classified(_as_root(region) if parent == NONE else region, marked)
        parents.append(parent)
        callpaths.append((*(() if parent == NONE else callpaths[parent]), region.name))
    metrics = [_metric(element) for element in root.iter("metric")]
    attributes = {element.get("key", ""): element.get("value", "") for element in root.findall("attr")}
    columns = read_columns(_walk(system, ("systemtreenode", "machine", "node"), source))
    return Anchor(metrics, parents, callpaths, used, columns, attributes)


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


def _metric(element: Element) -> Metric:
    name, dtype, unit = (text_of(element, tag) for tag in ("uniq_name", "dtype", "uom"))
    return Metric(element.attrib["id"], name, dtype, unit, element.get("type") == "INCLUSIVE")


def _region(element: Element) -> Region:
    name, paradigm = text_of(element, "name"), PARADIGMS.get(text_of(element, "paradigm").lower(), Paradigm.OTHER)
    role = ROLES.get(text_of(element, "role"), Role.WRAPPER if paradigm is Paradigm.OTHER else Role.FUNCTION)
    return Region(name, paradigm, role, element.get("mod", ""), max(int(element.get("begin") or 0), 0))


def _as_root(region: Region) -> Region:
    """Score-P's artificial root is the executable, whose own time is the application's, or else a name in capitals."""
    is_program = region.role is Role.ARTIFICIAL and not region.name.isupper()
    return replace(region, paradigm=Paradigm.USER, role=Role.PROGRAM) if is_program else region


def children_of(parents: Sequence[int]) -> dict[int, list[int]]:
    """Each node's children, with the roots under NONE."""
    children: dict[int, list[int]] = {node: [] for node in (NONE, *range(len(parents)))}
    for node, parent in enumerate(parents):
        children[parent].append(node)
    return children


def depth_first(parents: Sequence[int]) -> list[int]:
    """The order of an exclusive metric."""
    children = children_of(parents)
    order, pending = [], children[NONE][::-1]
    while pending:
        order.append(pending.pop())
        pending += children[order[-1]][::-1]
    return order


def siblings_together(parents: Sequence[int]) -> list[int]:
    """The order of an inclusive metric: tree by tree, each node's children together, parents visited depth first."""
    children = children_of(parents)
    order = []
    for node in depth_first(parents):
        order += [node, *children[node]] if parents[node] == NONE else children[node]
    return order
