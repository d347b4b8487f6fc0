"""Recorded counter readings, kept true to work that a cause has changed."""

import struct


class Readings:
    """One location's counters. What each gains between two readings grows with the work done between them."""

    def __init__(self) -> None:
        self.recorded_work_s = 0.0
        self.replayed_work_s = 0.0
        self._last: dict[int, tuple[float, float, float, float]] = {}

    def adjusted(self, counter: int, bits: int) -> int:
        """A recorded reading of an accumulated counter as it would be now; both are the bits of a float."""
        (recorded,) = struct.unpack("d", struct.pack("q", bits))
        last_recorded, offset, recorded_work_s, replayed_work_s = self._last.get(counter, (recorded, 0.0, 0.0, 0.0))
        if self.recorded_work_s > recorded_work_s:
            growth = (self.replayed_work_s - replayed_work_s) / (self.recorded_work_s - recorded_work_s)
            offset += round((recorded - last_recorded) * (growth - 1))
        self._last[counter] = recorded, offset, self.recorded_work_s, self.replayed_work_s
        return int(struct.unpack("q", struct.pack("d", recorded + offset))[0])
