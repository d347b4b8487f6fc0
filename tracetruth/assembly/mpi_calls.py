"""Which visits are MPI calls, and of what function."""

import numpy as np

from tracetruth.data.columns import NONE, Flags, Ints
from tracetruth.data.definitions import Paradigm
from tracetruth.data.trace import Trace

INITS = ("mpi_init", "mpi_init_thread")


def is_mpi(trace: Trace, *functions: str) -> Flags:
    """For each region, whether it is one of these MPI functions, given in lower case; or any, if none is given."""
    return np.array(
        [
            region.paradigm is Paradigm.MPI and (not functions or region.name.lower().rstrip("_") in functions)
            for region in trace.definitions.regions
        ],
        dtype=bool,
    )


def mpi_calls(trace: Trace, *functions: str) -> Ints:
    """The visits to these MPI functions, or to any."""
    return np.flatnonzero(is_mpi(trace, *functions)[trace.visits.region])


def are_calls(trace: Trace, *columns: Ints) -> Flags:
    """For columns of visits, which may hold -1: the rows in which every one is an MPI call."""
    is_call = np.append(is_mpi(trace)[trace.visits.region], False)
    rows: Flags = np.logical_and.reduce([is_call[column] for column in columns])
    return rows


def previous_calls(trace: Trace, visits: Ints) -> Ints:
    """For each of these MPI calls, its location's MPI call before it, or -1. Local queries do not count."""
    is_query = is_mpi(trace, "mpi_get_count", "mpi_get_elements", "mpi_comm_rank", "mpi_comm_size", "mpi_wtime")
    calls = np.flatnonzero((is_mpi(trace) & ~is_query)[trace.visits.region])
    before = np.append(calls, NONE)[np.searchsorted(calls, visits) - 1]
    return np.where(trace.visits.location[before] == trace.visits.location[visits], before, NONE)


def inside_calls(trace: Trace) -> Flags:
    """For each event, whether it lies between the ENTER and the LEAVE of an MPI call."""
    calls = mpi_calls(trace)
    change = np.zeros(len(trace.events) + 1, dtype=np.int8)
    change[trace.visits.enter_event[calls] + 1] += 1
    change[trace.visits.leave_event[calls]] -= 1
    inside: Flags = np.cumsum(change[:-1], dtype=np.int8) != 0
    return inside
