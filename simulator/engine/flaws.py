"""What real tracers get wrong, for testing tools against it: bad clocks, lost records and traces that stop early."""

from dataclasses import replace

import numpy as np
from pydantic import Field

from tracetruth.assembly.assemble import assemble, standardised
from tracetruth.assembly.editing import kept, retimed
from tracetruth.data.columns import Flags, Ints
from tracetruth.data.events import Kind
from tracetruth.data.trace import Trace
from tracetruth.support.randomness import Stream
from tracetruth.support.text import Settings


class Flaws(Settings):
    """A scenario's `[flaws]` table. Flaws change the recording, not the run, so the truth stays the same."""

    clock_skew_s: float = Field(default=0.0, ge=0, le=86_400)
    """Each rank's clock is ahead by a time drawn between 0 and this."""
    clock_drift_ppm: float = Field(default=0.0, ge=0, le=10_000)
    """Each rank's clock runs fast or slow by up to this many millionths."""
    lost_records: float = Field(default=0.0, ge=0, lt=1)
    """The chance that a record is missing."""
    truncate_at: float = Field(default=1.0, gt=0, le=1)
    """The share of the runtime after which nothing is recorded."""

    def apply(self, trace: Trace, seed: int) -> Trace:
        """The trace as a flawed tracer would have recorded it. Its tables are mended, but a file gets the flaws."""
        if self == Flaws() or not len(trace.events):
            return trace
        events = kept(retimed(trace.events, self._times(trace, seed)), self._survivors(trace, seed))
        definitions, events = standardised(trace.definitions, events)
        return replace(assemble(definitions, events, trace.skipped), unmended=events)

    def _times(self, trace: Trace, seed: int) -> Ints:
        rank, time_ns = trace.rank_of[trace.events.location], trace.events.time_ns
        skew_ns = Stream(seed, "clock skew").uniforms(trace.ranks, 0, self.clock_skew_s * 1e9)
        drift = Stream(seed, "clock drift").uniforms(trace.ranks, -1e-6, 1e-6) * self.clock_drift_ppm
        error_ns: Ints = np.rint(skew_ns[rank] + drift[rank] * (time_ns - time_ns.min())).astype(np.int64)
        return time_ns + error_ns

    def _survivors(self, trace: Trace, seed: int) -> Flags:
        events = trace.events
        elapsed_ns = events.time_ns - events.time_ns.min()
        survives: Flags = elapsed_ns <= self.truncate_at * elapsed_ns.max()
        if self.lost_records:
            survives &= Stream(seed, "lost records").uniforms(len(events)) >= self.lost_records
            # A task's dependences are part of the record of its creation.
            depends, creates = events.of_kind(Kind.TASK_DEPENDS), events.of_kind(Kind.TASK_CREATE)
            survives[depends] = survives[creates[np.searchsorted(creates, depends) - 1]]
        return survives
