"""The colours of all pictures: Okabe and Ito's set for colour-blind readers, with greys for the runtimes."""

from collections.abc import Iterable

REGIONS = ("#56b4e9", "#009e73", "#f0e442", "#cc79a7", "#0072b2", "#b5e2d2")
SERIES = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#222222")
BLUE, WAITING, INK, MUTED, BLANK = "#0072b2", "#d55e00", "#1c2530", "#7d8791", "#ffffff"
SWITCH = "#e69f00"
HEAT = "viridis"

MPI, RUNTIME, OTHER = "MPI calls", "OpenMP and other runtimes", "other regions"
GROUPS = {OTHER: "#d9d2ee", MPI: "#c3c7cc", RUNTIME: "#8b929a"}
"""What has no colour of its own."""


def region_colours(largest_first: Iterable[str]) -> dict[str, str]:
    """A colour each for as many regions as can be told apart."""
    return dict(zip(dict.fromkeys(largest_first), REGIONS, strict=False))
