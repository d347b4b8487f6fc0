"""The sorts of waiting in a call to MPI or to a device's runtime."""

from enum import IntEnum


class WaitState(IntEnum):
    """A call that waits for several things is in each state in this order, until that state's last cause comes."""

    LATE_SENDER = 0
    LATE_RECEIVER = 1
    WAIT_AT_BARRIER = 2
    WAIT_AT_NXN = 3
    LATE_BROADCAST = 4
    EARLY_REDUCE = 5
    EARLY_SCAN = 6
    LATE_RECEIVER_IN_EXCHANGE = 7
    """A late receiver in MPI_Sendrecv, or in a call that first had a late sender. Scalasca leaves these out."""
    WAIT_AT_FENCE = 8
    """In a one-sided call that all ranks of a window make: a fence, or the window's creation or end."""
    WAIT_AT_EPOCH = 9
    """For the partner's MPI_Win_post or MPI_Win_complete."""
    WAIT_AT_WINDOW_LOCK = 10
    WAIT_AT_COLLECTIVE_IO = 11
    WAIT_FOR_DEVICE = 12
    WAIT_AT_INIT_OR_FINALIZE = 13
    WAIT_IN_COLLECTIVE = 14
    """For a rank whose data the call does not need: a neighbour in the library's tree, or in MPI_Comm_split."""
    WAIT_FOR_PROGRESS = 15
    """Both sides have begun a message, but it moves only when the other rank comes back into MPI."""
    WAIT_FOR_UNRECORDED = 16
    """The trace names no partner, so the timing has to."""

    @property
    def metric(self) -> str:
        """Its name in a profile."""
        return self.name.lower()

    @property
    def label(self) -> str:
        """Its name in a sentence."""
        return self.metric.replace("_", " ").replace("nxn", "NxN").replace(" io", " I/O")


TEXTBOOK_STATES = tuple(state for state in WaitState if state <= WaitState.EARLY_REDUCE)
"""Every profile of a trace has these. It has the others only if they occur."""
