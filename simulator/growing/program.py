"""The program of a grown recording: each rank plays its donor's part, with work that is drawn anew."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import zip_longest
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tracetruth.data.columns import NONE, Floats
from tracetruth.data.trace import Trace
from tracetruth.simulator.engine.actor import STALL_FACTOR
from tracetruth.simulator.engine.clock import Program
from tracetruth.simulator.engine.setup import Setup
from tracetruth.simulator.growing.parts import Compute, Enter, Exchange, Leave, Move, Parts
from tracetruth.simulator.growing.patterns import Pattern
from tracetruth.simulator.machine.description import load_machine, merged_tables
from tracetruth.simulator.mpi.rank import Rank
from tracetruth.simulator.replay.calls import Collective
from tracetruth.simulator.replay.fitting import fitted_table
from tracetruth.simulator.replay.preparation import script_of
from tracetruth.simulator.replay.script import Script
from tracetruth.support import limits
from tracetruth.support.errors import InputError
from tracetruth.support.randomness import Stream

# A rank's usual work is the median of this many iterations on either side, so that ramps and steps stay.
_NEARBY_ITERATIONS = 4


def grown_setup(replay: Setup, ranks: int, changes: Mapping[str, Any]) -> Setup:
    """A replay on more ranks. The machine is the fitted one with more nodes, as the table `changes` leaves it."""
    script = script_of(replay)
    trace = script.trace
    if ranks < trace.ranks:
        raise InputError(f"The recording has {trace.ranks:,} ranks. It can be grown, but not shrunk to {ranks:,}.")
    limits.RANKS.check(ranks, "The grown run")
    limits.EVENTS.check(len(trace.events) * ranks // trace.ranks, "By estimate, the grown run")
    program = _Grown(script, ranks)
    table = fitted_table(script.trace)
    nodes = table.pop("placement")
    table |= {"ranks_per_node": int(np.bincount(nodes).max())}
    # As in any replay, MPI_Init and MPI_Finalize keep their recorded cost.
    machine = load_machine(merged_tables(table, changes) | {"startup_s": program.parts.outside_s})
    return replace(
        replay, program=program, ranks=ranks, parameters={"script": script}, machine=machine, grown=str(program.layout)
    )


class _WorkDraws:
    """Splits each rank's work in a region and iteration into its usual amount and a scatter, and draws the scatter.

    The largest of many draws exceeds the largest of a few, which is how noise comes to cost more at scale. Work that
    is further from the usual than noise takes it, as in a stall, is left in its place.
    """

    def __init__(self, parts: Parts, iterations: int, regions: int) -> None:
        work_s = np.zeros((len(parts.actions), iterations + 1, regions))
        for rank, actions in enumerate(parts.actions):
            iteration = NONE
            for action in actions:
                if isinstance(action, Move):
                    iteration = action.iteration
                elif isinstance(action, Compute):
                    work_s[rank, iteration, action.region] += action.seconds
        work_s = work_s[:, :NONE]
        with np.errstate(divide="ignore", invalid="ignore"):
            course_s = np.median(work_s, axis=0)
            course_s[course_s == 0] = 1
            padded = np.pad(work_s / course_s, [(0, 0), (_NEARBY_ITERATIONS,) * 2, (0, 0)], "reflect")
            level = np.median(sliding_window_view(padded, 2 * _NEARBY_ITERATIONS + 1, axis=1), axis=-1)
            self._scatter = work_s / (course_s * level)
        self._is_noise = (self._scatter > 1 / STALL_FACTOR) & (self._scatter < STALL_FACTOR)
        self._counts = self._is_noise.sum(axis=(0, 1))
        self._pool = np.append(self._scatter.T[self._is_noise.T], 1.0)

    def factors(self, donor: int, stream: Stream) -> Floats:
        """On the donor's work, by iteration and region."""
        scatter = self._scatter[donor]
        choice = (stream.uniforms(scatter.size).reshape(scatter.shape) * self._counts).astype(np.int64)
        drawn = self._pool[self._counts.cumsum() - self._counts + choice]
        factors: Floats = np.divide(drawn, scatter, out=np.ones(scatter.shape), where=self._is_noise[donor])
        return factors


class _Grown:
    def __init__(self, script: Script, ranks: int) -> None:
        self.parts = parts = Parts(script)
        self._pattern = pattern = Pattern(script, parts)
        self.layout = pattern.laid_out(ranks)
        self._draws = _WorkDraws(parts, script.iterations.count, len(script.work_regions))
        self._tag, self._nbytes = parts.messages.tag.tolist(), parts.messages.nbytes.tolist()
        self._blocking = {
            id(each) for own in parts.actions for each in own if isinstance(each, Exchange) and each.is_blocking
        }
        by_rank = [
            [each for each in own if isinstance(each, Collective) and len(each.members) > 1] for own in parts.actions
        ]
        # Ranks of different recorded rows may meet in a new one, so all get the mean size.
        self._collectives = [
            (*pattern.signature(same[0]), sum(each.nbytes for each in same) // len(same))
            for same in zip(*by_rank, strict=True)
        ]
        self._spans = [span for span in dict.fromkeys(each[1] for each in self._collectives) if not all(span)]
        messages = self._messages_by_donor(script.trace)
        limits.EVENTS.check(2 * int(messages[self.layout.donor].sum()), "At the least, the grown run")

    def _messages_by_donor(self, trace: Trace) -> Floats:
        """How many a rank sends that plays each recorded one."""
        counts = [len(self.layout.partners(len(self.layout.donor) - 1, way, True)) for way in self._pattern.ways]
        sender = trace.rank_of[self.parts.messages.sender]
        weights = np.array(counts)[self._pattern.way_of] if counts else None
        return np.bincount(sender, weights, trace.ranks).astype(float)

    def __call__(self, mpi: Rank, *, script: Script) -> Program:
        comms, place = {}, np.unravel_index(mpi.rank, self.layout.grid.shape)
        for span in self._spans:
            comms[span] = yield from mpi.split(
                tuple(int(at) for at, covered in zip(place, span, strict=True) if not covered)
            )
        donor, ways, regions = int(self.layout.donor[mpi.rank]), self._pattern.ways, script.work_regions
        partners = cache(lambda way, sends: self.layout.partners(mpi.rank, ways[way], sends))
        drawn, as_recorded = self._draws.factors(donor, mpi.random("work", mpi.rank)), [1.0] * len(regions)
        factors, loop, collectives = as_recorded, mpi.iterations(len(drawn)), iter(self._collectives)
        requests: dict[tuple[int, bool], list[Any]] = {}
        for action in self.parts.actions[donor]:
            if isinstance(action, Compute):
                yield from mpi.work_for(regions[action.region], action.seconds * factors[action.region])
            elif isinstance(action, Enter):
                mpi.region(action.region).__enter__()
            elif isinstance(action, Leave):
                mpi.region(action.region).__exit__()
            elif isinstance(action, Exchange):
                play = self._block if id(action) in self._blocking else partial(self._overlap, requests)
                yield from play(mpi, action, partners)
            elif isinstance(action, Move):
                # Running through the rest of the loop is what leaves it.
                reached = next((iteration for iteration in loop if iteration == action.iteration), None)
                factors = as_recorded if reached is None else drawn[reached].tolist()
            elif len(action.members) > 1:
                operation, span, root, nbytes = next(collectives)
                arguments = {"nbytes": nbytes} if operation != "barrier" else {}
                arguments |= {"root": root} if root != NONE else {}
                yield from getattr(mpi, operation)(comm=comms.get(span), **arguments)
        for _ in loop if factors is not as_recorded else ():
            pass

    def _block(self, mpi: Rank, call: Exchange, partners: Any) -> Program:
        targets, nbytes, tag, sources, recv_tag = [], 0, 0, [], 0
        for message in call.sends:
            targets, nbytes, tag = (
                partners(self._pattern.way_of[message], True),
                self._nbytes[message],
                self._tag[message],
            )
        for message in call.posts:
            sources, recv_tag = partners(self._pattern.way_of[message], False), self._tag[message]
        for target, source in zip_longest(targets, sources):
            if source is None:
                yield from mpi.send(target, nbytes, tag=tag)
            elif target is None:
                yield from mpi.recv(source, tag=recv_tag)
            else:
                yield from mpi.sendrecv(target, source, nbytes, tag=tag, recv_tag=recv_tag)

    def _overlap(
        self, requests: dict[tuple[int, bool], list[Any]], mpi: Rank, call: Exchange, partners: Any
    ) -> Program:
        way_of, tag, nbytes = self._pattern.way_of, self._tag, self._nbytes
        for each in call.posts:
            requests[each, False] = [mpi.irecv(peer, tag=tag[each]) for peer in partners(way_of[each], False)]
        for each in call.sends:
            requests[each, True] = [
                mpi.isend(peer, nbytes[each], tag=tag[each]) for peer in partners(way_of[each], True)
            ]
        if done := [request for side in call.completes for request in requests.pop(side, ())]:
            yield from mpi.waitall(done) if len(done) > 1 else mpi.wait(done[0])
