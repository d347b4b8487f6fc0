"""The colours of all pictures: mostly Okabe and Ito's, and far apart for readers who are blind to red or green too."""

from collections.abc import Iterable, Sequence

REGIONS = ("#56b4e9", "#f0e442", "#009e73", "#0072b2", "#332288", "#f3e3b5")
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
MANY = (*SERIES, "#f0e442", "#332288", "#bbbbbb")
"""For areas, where pale colours show too."""
BLUE, WAITING, INK, MUTED, BLANK = "#0072b2", "#d55e00", "#1c2530", "#7d8791", "#ffffff"
SWITCH = "#e69f00"
HEAT = "viridis"

MPI, RUNTIME, OTHER = "MPI calls", "OpenMP and other runtimes", "other regions"
GROUPS = {OTHER: "#c9e0fb", MPI: "#bbbbbb", RUNTIME: "#4d4d4d"}
"""What has no colour of its own."""
FINDINGS = ("#b34700", "#7a2e00")
"""In the account of lost time, in turns. Their numbers tell them apart."""
ACCOUNT = {
    "useful": "#b9dcf2",
    "slowdown": "#cc79a7",
    "growth": "#009e73",
    "transfer": GROUPS[MPI],
    "threads": GROUPS[RUNTIME],
    "device": "#332288",
    "start_and_end": BLUE,
    "unexplained": "#f3d27a",
}
DARK = (*REGIONS[2:5], GROUPS[RUNTIME], WAITING)
"""The fills that need white text."""


def region_colours(largest_first: Sequence[str], wanted: Iterable[str] = ()) -> dict[str, str]:
    """A colour each for as many regions as can be told apart. The `wanted` ones get one however small they are."""
    chosen = list(dict.fromkeys([*(name for name in wanted if name in largest_first), *largest_first]))[: len(REGIONS)]
    return dict(zip(sorted(chosen, key=largest_first.index), REGIONS, strict=False))
