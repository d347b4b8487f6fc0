"""TAU's names of timers and metrics, and ours."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from tracetruth.data.definitions import Paradigm, Region
from tracetruth.data.region_kinds import region_from_name
from tracetruth.formats.profiles.tau.timers import SAMPLE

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
    region = region_from_name(name)
    if region.paradigm is Paradigm.USER:
        stated = (paradigm for paradigm, group in GROUPS.items() if group in groups.get(timer, ()))
        region = replace(region, paradigm=next(stated, Paradigm.USER))
    source = _SOURCE.search(timer)
    return replace(region, file=source[1], line=int(source[2] or 0)) if source else region


def timer_name(region: Region) -> str:
    name = " ".join(region.name.replace("=>", "->").splitlines())
    if region.paradigm is Paradigm.MPI:
        return f"{name}()" if name.isidentifier() else name
    has_source = region.file and region.line and not _SOURCE.search(name)
    return f"{name} [{{{region.file}}} {{{region.line},1}}]" if has_source else name
