"""Traces whose timing can be worked out by hand. Times are in milliseconds."""

import numpy as np
import pytest
from trace_helpers import Sketch

from tracetruth.model.pricing import Change


def lockstep(phases, ranks=4, iterations=16):
    """Each iteration runs `phases(rank, iteration)`, which maps regions to their lengths, then a free allreduce."""
    run, now = Sketch(ranks), 0.0
    for iteration in range(iterations):
        ends = []
        for rank in range(ranks):
            clock = now
            for region, length in phases(rank, iteration).items():
                run[rank].region(region, clock, clock + length)
                clock += length
            ends.append(clock)
        now = max(ends)
        run.collective("MPI_Allreduce", ends, now)
    return run.trace()


def calls(*ranks):
    """A trace from each rank's calls, such as `"setup a b a b"`. Each takes 1 ms, and `name( ... )` nests."""
    run = Sketch(len(ranks))
    for rank, text in enumerate(ranks):
        now, open_regions = 0, []
        for word in text.split():
            if word.endswith("("):
                open_regions.append(word[:-1])
                run[rank].enter(word[:-1], now)
            elif word == ")":
                run[rank].leave(open_regions.pop(), now)
            else:
                run[rank].region(word, now, now + 1)
                now += 1
    return run.trace()


def visits_to(trace, region, location):
    names = np.array([each.name for each in trace.definitions.regions])[trace.visits.region]
    return np.flatnonzero((names == region) & (trace.visits.location == location))


def shortened(trace, region, location, ms, which=slice(None)):
    """The change that takes `ms` off each of a location's visits to a region."""
    stretches = trace.visits.enter_event[visits_to(trace, region, location)[which]]
    return Change(stretches, np.full(len(stretches), ms * 1e6))


def nonzero_ms(profile, metric):
    rows = profile.to_frame().query("metric == @metric")
    return pytest.approx({(row.callpath, row.rank): row.value * 1e3 for row in rows.itertuples()})
