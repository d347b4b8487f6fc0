"""What all of TAU's formats hold: a record for each timer on each thread. Also TAU's names, and ours."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from tracetruth.data.definitions import Paradigm, Region, Role
from tracetruth.data.region_kinds import classified
from tracetruth.support.errors import InputError

Thread = tuple[int, int, int]
"""Node, context and thread."""

CALLS = " => "
SAMPLE = "[SAMPLE]"
MICROSECONDS = "us"
UNIT_KEY = "Metric Unit"


@dataclass
class Timers:
    """Exclusive values by metric, thread and timer name, as TAU names them. Times are microseconds."""

    values: dict[str, dict[Thread, dict[str, float]]] = field(default_factory=dict)
    calls: dict[Thread, dict[str, float]] = field(default_factory=dict)
    groups: dict[str, set[str]] = field(default_factory=dict)
    metadata: dict[str, str] = field(default_factory=dict)
    """What all threads agree on."""
    units: dict[str, str] = field(default_factory=dict)
    """Of the metrics whose files say so. TAU's own files do not."""
    hosts: dict[Thread, str] = field(default_factory=dict)
    user_events: set[str] = field(default_factory=set)

    def add_metadata(self, thread: Thread, metadata: Mapping[str, str]) -> None:
        agreed = {key: value for key, value in self.metadata.items() if metadata.get(key, value) == value}
        self.metadata = agreed if self.hosts else dict(metadata)
        self.hosts[thread] = metadata.get("Hostname", "")

    def check_metrics(self, source: str) -> None:
        for metric, by_thread in self.values.items():
            if missing := self.calls.keys() - by_thread.keys():
                name = "profile." + ".".join(map(str, min(missing)))
                raise InputError(f"{source} has no {name} for the metric {metric}. Copy the whole folder again.")


WALL_CLOCKS = ("TIME", "P_WALL_CLOCK_TIME", "GET_TIME_OF_DAY", "LINUX_TIMERS", "BGQ_TIMERS", "CRAY_TIMERS", "MPI_WTIME")
GROUPS = {Paradigm.USER: "TAU_USER", Paradigm.MPI: "MPI", Paradigm.OPENMP: "OpenMP", Paradigm.OTHER: "TAU_UTILITY"}

_SOURCE = re.compile(r"\[\{([^{}]*)\}(?: \{(\d{1,9})[^\[\]]*)?\]")
_C_FUNCTION = re.compile(r"[^()]*?\b(\w+)\(.*\) C")
_MPI_FUNCTION = re.compile(r"(MPI_\w+)\(\)( C)?")


def is_time(metric: str) -> bool:
    """Whether TAU gives this metric in microseconds."""
    return metric.upper() in WALL_CLOCKS or metric.upper().endswith(("_TIME", "_TIMERS"))


def regions_of(timers: Iterable[str], groups: Mapping[str, set[str]]) -> dict[str, Region]:
    """A region for each timer, under the shortest name that no other timer shares."""
    choices = {timer: _names(timer) for timer in timers}
    uses = Counter(name for names in choices.values() for name in set(names))
    regions = {}
    for timer, names in choices.items():
        if timer.startswith(SAMPLE):
            # The samples of one function differ only in their line, and belong together.
            name = f"{names[0].removeprefix(SAMPLE).strip()} (sampled)"
        else:
            name = next((name for name in names if uses[name] == 1), timer)
        regions[timer] = _region(timer, name, groups)
    return regions


def _names(timer: str) -> list[str]:
    bare = _SOURCE.sub("", timer).strip() or timer
    function = _MPI_FUNCTION.fullmatch(bare) or (_C_FUNCTION.fullmatch(bare) if bare.endswith(") C") else None)
    return [function[1], bare] if function else [bare]


def _region(timer: str, name: str, groups: Mapping[str, set[str]]) -> Region:
    stated = next((paradigm for paradigm, group in GROUPS.items() if group in groups.get(timer, ())), Paradigm.USER)
    region = classified(Region(name, stated, Role.WRAPPER if stated is Paradigm.OTHER else Role.FUNCTION))
    source = _SOURCE.search(timer)
    return replace(region, file=source[1], line=int(source[2] or 0)) if source else region


def timer_name(region: Region) -> str:
    name = " ".join(region.name.replace("=>", "->").splitlines())
    if region.paradigm is Paradigm.MPI:
        return f"{name}()" if name.isidentifier() else name
    has_source = region.file and region.line and not _SOURCE.search(name)
    return f"{name} [{{{region.file}}} {{{region.line},1}}]" if has_source else name
