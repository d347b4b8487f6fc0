"""Running the body of a parallel region without noise or costs, so that its times can be worked out by hand."""

from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.openmp.parallel import repeated

MS = 1e-3


def traced(body, threads=2, *, iterations=1, ranks=1, **runtime):
    def program(mpi):
        yield from repeated(mpi, iterations, body)

    return run(Setup(program, ranks, threads, runtime={"overhead": 0, **runtime})).trace


def visits_ms(trace, region):
    """Thread, start and end of each visit to the regions whose name starts so, in the order of time."""
    visits = trace.visits
    rows = zip(visits.region, visits.location, visits.enter_ns / 1e6, visits.leave_ns / 1e6, strict=True)
    found = [
        (int(at), start, end) for ref, at, start, end in rows if trace.definitions.regions[ref].name.startswith(region)
    ]
    return sorted(found, key=lambda visit: (visit[1], visit[0]))


def by_region_ms(profile, metric):
    """A metric summed over threads, by the last name of the call path without its source line."""
    totals = {}
    for path, values in zip(profile.callpaths, profile.values[metric], strict=True):
        name = path[-1].split(" @")[0]
        totals[name] = totals.get(name, 0) + values.sum() * 1e3
    return {name: round(total, 6) for name, total in totals.items() if round(total, 6)}
