"""A possible cause, before its cost is known."""

from dataclasses import dataclass

from tracetruth.data.columns import Floats
from tracetruth.data.finding import Finding

LEAST_IMPACT = 0.015
"""As a share of the loop's time. Causes of 2% must be found, and the estimate may be a fifth too low."""


@dataclass(frozen=True, eq=False)
class Suspect:
    """A pattern in one region's work that stands out from the noise. It is reported only if it costs wall time."""

    finding: Finding
    """All but `impact_s`."""
    excess_s: Floats
    """The region's time that fixing it would remove, by location and iteration; negative where work would move to."""
