"""Everything that a user can name, each with a line about it."""

from collections.abc import Callable, Mapping

from tracetruth.formats.findings import read_truth
from tracetruth.formats.registry import FORMATS, Format
from tracetruth.harness.detectors.detector import list_detectors, summary_line
from tracetruth.scenarios.scenario import load_scenario, shipped_recordings, shipped_scenarios
from tracetruth.scenarios.suite import load_suite, shipped_suites
from tracetruth.simulator.cause import CAUSES, EFFECTS
from tracetruth.simulator.machine.description import machine_presets
from tracetruth.simulator.program import PROGRAMS
from tracetruth.support.errors import unknown_name
from tracetruth.support.text import read_toml


def _summaries(entries: Mapping[str, object]) -> dict[str, str]:
    return {name: summary_line(entry) for name, entry in entries.items()}


def _format(entry: Format) -> str:
    ways = " and ".join(way for way, can in (("read", entry.read), ("written", entry.write)) if can)
    return f"{entry.description} ({ways})"


def _recording(name: str) -> str:
    truth = read_truth(shipped_recordings()[name])
    size = f"{truth.ranks} ranks" if truth.ranks else f"{truth.threads} threads"
    about = truth.model_extra or {}
    without = about.get("natural") or ("a control" if truth.complete else "unmodified")
    causes = " and ".join(f"{cause.kind} in {cause.region}" for cause in truth.causes) or without
    return f"{about['application']} on {size}; {causes}" if "application" in about else f"{size}; {causes}"


_TOPICS: dict[str, Callable[[], dict[str, str]]] = {
    "scenarios": lambda: {name: load_scenario(name).description for name in shipped_scenarios()},
    "suites": lambda: {name: load_suite(name).description for name in shipped_suites()},
    "programs": lambda: _summaries(PROGRAMS),
    "causes": lambda: _summaries(CAUSES),
    "effects": lambda: _summaries(EFFECTS),
    "machines": lambda: {name: read_toml(path)["description"] for name, path in machine_presets().items()},
    "recordings": lambda: {name: _recording(name) for name in shipped_recordings()},
    "formats": lambda: {name: _format(entry) for name, entry in FORMATS.items()},
    "detectors": list_detectors,
}


def catalogue(*, topic: str | None = None) -> dict[str, dict[str, str]]:
    """Everything that a user can name: by topic, each name with a line about it.

    Args:
        topic: Only this one: scenarios, suites, programs, causes, effects, machines, recordings, formats or detectors.

    >>> catalogue(topic="formats")["formats"]["talpas"]
    'Talpas measurements (read)'
    """
    chosen = [name for name in _TOPICS if topic is None or topic.strip().lower() in (name, name.removesuffix("s"))]
    if not chosen:
        raise unknown_name("topic", str(topic), _TOPICS)
    return {name: _TOPICS[name]() for name in chosen}
