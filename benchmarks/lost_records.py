"""How well messages and collective calls are matched in traces that have lost records.

    python benchmarks/lost_records.py [--seeds 5] [--first-seed 10000] [TRACE ...]

Records are removed at random from simulated runs, or from the given traces, whose ranks' clocks are skewed too.
Found: of the messages that keep both records, those matched as in the whole trace. Wrong: the matches that it lacks.
For collectives, the same of pairs of neighbouring members in an operation.
"""

import argparse

import numpy as np

import tracetruth
from tracetruth.assembly.assemble import assemble
from tracetruth.assembly.editing import kept
from tracetruth.data.events import Kind
from tracetruth.simulator.engine.flaws import Flaws
from tracetruth.simulator.engine.running import run
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.machine.noise import Noise
from tracetruth.support.randomness import Stream

NAMES = "halo", "cg", "wavefront", "transpose", "master-worker"
SHARES = 0.001, 0.01, 0.05


def simulated(name, seed):
    return run(Setup(tracetruth.PROGRAMS[name], 16, noise=Noise(), seed=seed)).trace


def named(trace, events):
    """Events by location, time and envelope, which stay the same when others are lost."""
    details = trace.events.details[np.searchsorted(trace.events.with_details, events)]
    return list(zip(trace.events.location[events], trace.events.time_ns[events], *details.T[:2], strict=True))


def pairs(trace):
    calls, messages = trace.collectives, trace.messages
    together = np.flatnonzero(np.diff(calls.instance) == 0)
    sides = (messages.send_event, messages.receive_event), (calls.end_event[together], calls.end_event[together + 1])
    return [set(zip(named(trace, one), named(trace, other), strict=True)) for one, other in sides]


def tally(whole, share, seed):
    """For messages and collectives: the pairs that could be found, those found, and the wrong ones."""
    whole = Flaws(clock_skew_s=0.05).apply(whole, seed)
    events = kept(whole.events, Stream(seed, "lost").uniforms(len(whole.events)) >= share)
    damaged = assemble(whole.definitions, events)
    originals = np.isin(damaged.events.kind, (Kind.SEND, Kind.ISEND, Kind.RECV, Kind.IRECV, Kind.COLLECTIVE_END))
    left = set(named(damaged, np.flatnonzero(originals)))
    # A restored record has its call's last time, which need not be the lost one's, so it cannot be judged.
    recorded = set(named(whole, whole.events.with_details))
    counts = []
    for true, matched in zip(pairs(whole), pairs(damaged), strict=True):
        possible = {pair for pair in true if left.issuperset(pair)}
        counts.append((len(possible), len(possible & matched), sum(map(recorded.issuperset, matched - true))))
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("traces", nargs="*")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first-seed", type=int, default=10_000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    if options.traces:
        runs = {"recorded": [(trace, seed) for trace in map(tracetruth.read, options.traces) for seed in seeds]}
    else:
        runs = {name: [(simulated(name, seed), seed) for seed in seeds] for name in NAMES}
    print("| Run | Lost | Messages: found, wrong | Collectives: found, wrong |\n|---|---|---|---|")
    for name, cases in runs.items():
        for share in SHARES:
            totals = np.sum([tally(trace, share, seed) for trace, seed in cases], axis=0)
            cells = (f"{found / count:.1%}, {wrong / count:.1%}" if count else "" for count, found, wrong in totals)
            print(f"| {name} | {share:.1%} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
