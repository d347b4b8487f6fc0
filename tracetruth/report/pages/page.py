"""The parts of a page, and the page as one file that loads nothing."""

import base64
import hashlib
import io
import re
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from matplotlib import rc_context
from matplotlib.figure import Figure

from tracetruth.data.columns import Floats
from tracetruth.harness.results.tables import TextTable
from tracetruth.report.figures.style import fit_to_phone
from tracetruth.support.wording import duration

_SCRIPTS = {
    "timeline": ("timeline-data.js", "timeline-paint.js", "timeline.js"),
    "tree": ("call-tree.js",),
    "scaling": ("scaling.js",),
}
_PIXELS_PER_INCH = 100


@dataclass(frozen=True)
class Image:
    url: str
    width: int
    height: int
    caption: str
    for_phone: "Image | None" = None
    """The same in a narrow layout. Without one, a phone scrolls the picture sideways rather than shrink its text."""


@dataclass(frozen=True)
class Widget:
    """A picture that a script draws from the page's data of the same name."""

    kind: str
    caption: str
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Miss:
    case: str
    faults: Sequence[str]
    command: str


Block = Image | Widget | TextTable | Miss | str


@dataclass(frozen=True)
class Section:
    anchor: str
    title: str
    blocks: Sequence[Block]
    is_proof: bool = False
    """Whether it belongs to one finding, which links to it."""


@dataclass(frozen=True)
class Card:
    """A finding in words."""

    headline: str
    cost: str
    explanation: str
    place: str
    advice: str
    evidence: Mapping[str, str]
    verdict: str
    """Against the truth, if there is one."""
    is_right: bool
    anchor: str
    """Of its pictures, if it has any."""


@dataclass(frozen=True)
class Part:
    """One line of the account of lost time."""

    label: str
    meaning: str
    seconds: float
    share: float
    colour: str
    finding: int | None = None
    """The number of its card."""


@dataclass
class Page:
    title: str
    facts: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    account: list[Part] = field(default_factory=list)
    cards: list[Card] | None = None
    """None on a page that is not about findings."""
    sections: list[Section] = field(default_factory=list)
    data: dict[str, Any] = field(default_factory=dict)


def image(figure: Figure, caption: str) -> Image:
    """As SVG in an `img` element, where nothing in it can run. The browser draws the text, so any script shows."""
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "tracetruth"}), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        wide = _svg(figure, caption)
        return replace(wide, for_phone=_svg(figure, caption)) if fit_to_phone(figure) else wide


def _svg(figure: Figure, caption: str) -> Image:
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    svg = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", buffer.getvalue())
    width, height = (round(inches * _PIXELS_PER_INCH) for inches in figure.get_size_inches())
    return Image(f"data:image/svg+xml;base64,{base64_text(svg.encode(errors='replace'))}", width, height, caption)


def numbers(values: Floats) -> list[float]:
    """For a widget's data: finite, and with no more digits than a page shows."""
    return [float(f"{value:.6g}") for value in np.clip(np.nan_to_num(values), -1e300, 1e300).tolist()]


def base64_text(content: bytes) -> str:
    return base64.b64encode(content).decode("ascii")


def page_bytes(page: Page) -> bytes:
    """Its content security policy allows our one script, by its hash, and no request at all."""
    folder = files("tracetruth.report") / "templates"
    names = ["common.js", *(name for kind in page.data for name in _SCRIPTS[kind])]
    script = "\n".join((folder / name).read_text(encoding="utf-8") for name in names)
    environment = Environment(
        loader=PackageLoader("tracetruth.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters |= {"sort_of": lambda block: type(block).__name__, "duration": duration}
    text = environment.get_template("page.html").render(
        page=page,
        style=(folder / "style.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64_text(hashlib.sha256(script.encode()).digest()),
        version=version("tracetruth"),
    )
    return text.encode(errors="replace")
