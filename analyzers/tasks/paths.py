"""The critical path of each phase, and what each phase would take with one loss after another removed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from tracetruth.analyzers.tasks.code import Codes, Setting
from tracetruth.analyzers.tasks.phases import Phases, barrier_cuts_ns, cut_into_phases, quiet_taskwaits_ns
from tracetruth.analyzers.tasks.scheduling import Successors, visited
from tracetruth.data.columns import NONE, Columns, Flags, Floats, Ints
from tracetruth.data.grouping import largest, pick, sums
from tracetruth.data.trace import Trace
from tracetruth.model.strands import StrandEdges, TaskGraph
from tracetruth.model.threads import Threads

NOISE = 0.25
"""Strands that are within this share of the median for their code are taken to be the same work."""
LONGEST_DISPATCH = 10
"""In medians. A longer pause before a ready task starts is a hiccup or an unrecorded dependence, not management."""


@dataclass(frozen=True, eq=False)
class Pieces(Columns):
    """The stretches that make up the strands, without those that take no time or wait for a lock."""

    event: Ints
    strand: Ints
    code: Ints
    length_ns: Ints


@dataclass(frozen=True, eq=False)
class Bounds(Columns):
    """How long each phase would take under a critical-path-first scheduler; each column removes one more loss."""

    rescheduled_ns: Ints
    unlocked_ns: Ints
    unmanaged_ns: Ints
    """With tasks that cost nothing to create and to start."""
    chain_ns: Ints
    """On any number of threads: the longest chain."""
    ideal_ns: Floats
    """Its execution time divided by its threads."""


class Paths:
    """Arrays are by strand, unless they say otherwise. The trace must have a team."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.threads = Threads(trace)
        self.graph = TaskGraph(self.threads)
        self.strands = self.graph.strands
        self.codes = Codes.of(trace)
        cuts_ns = np.concatenate([barrier_cuts_ns(self.graph), quiet_taskwaits_ns(self.graph)])
        self.phases: Phases
        self.phases, self.phase = cut_into_phases(self.graph, cuts_ns)

    @cached_property
    def edges(self) -> StrandEdges:
        edges = self.graph.edges
        return edges.take(self.phase[edges.before] == self.phase[edges.after])

    @cached_property
    def pieces(self) -> Pieces:
        trace = self.trace
        works = ~self.threads.blocked & (self.threads.member != NONE)
        works[self.threads.lock_waits] = False
        event = np.flatnonzero(works[:-1] & (trace.events.time_ns[1:] > trace.events.time_ns[:-1]))
        length_ns = trace.events.time_ns[event + 1] - trace.events.time_ns[event]
        strand = self.graph.strand_at(event).astype(np.int32)
        return Pieces(event.astype(np.int32), strand, self.codes.of_visit[trace.running[event]], length_ns)

    @cached_property
    def creates(self) -> Flags:
        """By piece: whether it is spent on creating a task."""
        return np.array([code.setting == Setting.CREATION for code in self.codes.all])[self.pieces.code]

    @cached_property
    def execution_ns(self) -> Ints:
        return sums(self.pieces.strand, self.pieces.length_ns * ~self.creates, len(self.strands))

    @cached_property
    def lock_wait_ns(self) -> Ints:
        waits, time_ns = self.threads.lock_waits, self.trace.events.time_ns
        strand = self.graph.strand_at(waits)
        waits, strand = waits[strand != NONE], strand[strand != NONE]
        return sums(strand, time_ns[waits + 1] - time_ns[waits], len(self.strands))

    @cached_property
    def management_ns(self) -> Ints:
        """Creating tasks, and the pause between a thread being free, with a task ready, and the task's start."""
        strands = self.strands
        first = np.flatnonzero(strands.owner < len(self.trace.tasks))
        pause_ns = np.clip(
            strands.start_ns[first] - np.maximum(self.ready_ns[first], strands.end_ns[first - 1]), 0, None
        )
        management_ns = sums(self.pieces.strand, self.pieces.length_ns * self.creates, len(strands))
        if len(first):
            management_ns[first] += np.minimum(pause_ns, int(LONGEST_DISPATCH * np.median(pause_ns)))
        return management_ns

    @cached_property
    def enabler(self) -> Ints:
        """The predecessor that ended last."""
        edge = largest(self.edges.after, self.strands.end_ns[self.edges.before], len(self.strands))
        return np.append(self.edges.before, NONE)[edge]

    @cached_property
    def ready_ns(self) -> Ints:
        return np.where(self.enabler == NONE, self.strands.start_ns, self.strands.end_ns[self.enabler])

    @cached_property
    def on_path(self) -> Flags:
        """The critical path: the chain with the longest wall-clock time, which ends where its phase does."""
        # A strand that merely leaves a barrier must not pass for the last one where times are equal.
        ends = self.strands.end_ns * 2 + (self.execution_ns > 0)
        return visited(largest(self.phase, ends, len(self.phases)), self.enabler)

    @cached_property
    def suspension_ns(self) -> Ints:
        """How long a strand of the critical path was ready before it ran."""
        suspension_ns: Ints = np.clip(self.strands.start_ns - self.ready_ns, 0, None) * self.on_path
        return suspension_ns

    @cached_property
    def on_chain(self) -> Flags:
        """The chain with the longest execution time, which is the critical path once nothing is suspended."""
        chain_ns, following = self._successors.longest_chains(self.execution_ns)
        return visited(largest(self.phase, chain_ns, len(self.phases)), following)

    @cached_property
    def bounds(self) -> Bounds:
        phases = self.phases
        priority = self._successors.longest_chains(self._expected_ns())[0]

        def scheduled(length_ns: Ints) -> Ints:
            return self._successors.critical_path_first(length_ns, priority, self.phase, phases.threads)

        managed_ns = self.execution_ns + self.management_ns
        chain_ns = sums(self.phase, self.execution_ns * self.on_chain, len(phases))
        unlocked_ns = scheduled(managed_ns)
        rescheduled_ns = scheduled(managed_ns + self.lock_wait_ns) if self.lock_wait_ns.any() else unlocked_ns
        unmanaged_ns = scheduled(self.execution_ns) if self.management_ns.any() else unlocked_ns
        ideal_ns = sums(self.phase, self.execution_ns, len(phases)) / phases.threads
        return Bounds(rescheduled_ns, unlocked_ns, unmanaged_ns, chain_ns, ideal_ns)

    def _expected_ns(self) -> Ints:
        """Execution times without their noise, which no scheduler could know in advance."""
        code = pick(self.pieces.code, largest(self.pieces.strand, self.pieces.length_ns, len(self.strands)))
        usual_ns = pd.Series(self.execution_ns).groupby(code).transform("median").to_numpy(dtype=np.int64)
        return np.where(np.abs(self.execution_ns - usual_ns) <= NOISE * usual_ns, usual_ns, self.execution_ns)

    @cached_property
    def _successors(self) -> Successors:
        return Successors.of(len(self.strands), self.edges.before, self.edges.after)
