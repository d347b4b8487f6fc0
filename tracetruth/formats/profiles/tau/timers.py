"""What TAU's text and packed formats both hold: one record for each timer on each thread."""

from dataclasses import dataclass, field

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
