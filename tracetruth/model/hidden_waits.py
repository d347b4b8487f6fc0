"""Blocking that MPI allows but does not demand, inferred from when calls return.

A call depends on a possible partner if calls of its function and size hardly ever return before that partner enters,
and some were plainly held up until it did. Failing that, a single call does if it took far longer than is usual and
the partner entered meanwhile. What is left of the call is its cost, so an unchanged run stays exact.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from tracetruth.data.columns import Flags, Ints
from tracetruth.data.grouping import combined, least, numbered, quantile_by
from tracetruth.data.trace import Trace
from tracetruth.data.wait_states import WaitState
from tracetruth.model.edges import Edges

CLOCK_ERROR_NS = 150_000
"""How far two ranks' clocks may disagree. In Score-P traces, receives precede their sends by tens of microseconds."""
_LEAST_HOLD_UP_NS = 20_000
"""Shorter overlaps happen by chance, or come from the clocks."""
_MOST_ESCAPES = 0.05
"""The share of calls that may return early, as clock errors make it seem, in a function that always blocks."""
_FAR_ABOVE_USUAL = 3
_USUAL_QUANTILE = 0.1
"""Low, because under a steady imbalance most calls are held up."""

Part = tuple[WaitState, Edges]


@dataclass(frozen=True, eq=False)
class Partners:
    """Edges that may or may not exist. The other columns have a row for each target."""

    state: WaitState
    edges: Edges
    call: Ints
    nbytes: Ints
    expected: Flags | None = None
    """Where blocking is assumed unless the trace contradicts it."""
    is_guess: bool = False
    """Whether the partners were picked for entering in time, so that never being early proves nothing."""

    def as_guess(self) -> Self:
        return replace(self, is_guess=True)


def clock_slack_ns(length_ns: Ints) -> Ints:
    """How long after a call of this length its partner may seem to enter, and still be what it waited for."""
    slack_ns: Ints = np.clip(length_ns // 4, 0, CLOCK_ERROR_NS)
    return slack_ns


def hidden_edges(trace: Trace, certain: Edges, candidates: Iterable[Partners]) -> list[Part]:
    """Those of the candidates that the timing bears out. Guesses must come last: they get what is still unexplained."""
    time_ns, ready_ns = trace.events.time_ns, trace.visits.enter_ns.copy()
    np.maximum.at(ready_ns, trace.running[certain.target_event - 1], certain.release_ns(time_ns))
    parts, explained_ns = [], ready_ns.copy()
    for partners in (each for each in candidates if len(each.call)):
        real = _are_real(trace, partners, (explained_ns if partners.is_guess else ready_ns)[partners.call])
        edges = partners.edges.with_targets(real)
        parts.append((partners.state, edges))
        # A partner that seems to come after the call's end may yet be dropped, so it keeps no guess out.
        release_ns = edges.release_ns(time_ns)
        np.maximum.at(explained_ns, partners.call[real], release_ns * (release_ns <= time_ns[edges.target_event]))
    return _without_cycles(trace, certain, parts)


def _without_cycles(trace: Trace, certain: Edges, parts: list[Part]) -> list[Part]:
    """Drop the edges that go back in time, as clock errors allow, where the source itself depends on the target."""
    time_ns = trace.events.time_ns
    edges = Edges.joined([*(each for _, each in parts), certain])
    goes_back = edges.release_ns(time_ns) > time_ns[edges.target_event]
    if not goes_back[: len(goes_back) - len(certain.target_event)].any():
        return parts
    keep, kept = ~(goes_back & _in_cycles(trace, edges, goes_back)), []
    for state, part in parts:
        own, keep = np.split(keep, [len(part.target_event)])
        kept.append((state, part.with_targets(own)))
    return kept


def _in_cycles(trace: Trace, edges: Edges, goes_back: Flags) -> Flags:
    """For each target, whether it lies on a cycle with its group."""
    from scipy.sparse import coo_array, csgraph

    # A cycle must go back over every moment that it spans, so only the events at those moments matter.
    time_ns = trace.events.time_ns
    begins, ends = np.sort(time_ns[edges.target_event[goes_back]]), np.sort(edges.release_ns(time_ns)[goes_back])
    sources, targets = (
        np.flatnonzero(begins.searchsorted(time_ns[events], "right") > ends.searchsorted(time_ns[events]))
        for events in (edges.source_event, edges.target_event)
    )
    events, node = np.unique(np.append(edges.source_event[sources], edges.target_event[targets]), return_inverse=True)
    source_node, target_node = np.split(node, [len(sources)])
    group_node = len(events) + edges.target_group[targets]
    goes_on = np.flatnonzero(np.diff(trace.events.location[events]) == 0)
    tails = np.concatenate([goes_on, source_node, group_node])
    heads = np.concatenate([goes_on + 1, len(events) + edges.source_group[sources], target_node])
    graph = coo_array((np.ones(len(tails)), (tails, heads)), shape=(len(events) + edges.groups,) * 2)
    component = csgraph.connected_components(graph, connection="strong")[1]
    in_cycle = np.zeros(len(edges.target_event), dtype=bool)
    in_cycle[targets] = component[group_node] == component[target_node]
    return in_cycle


def _are_real(trace: Trace, partners: Partners, ready_ns: Ints) -> Flags:
    leave_ns = trace.visits.leave_ns[partners.call]
    partner_ns = np.maximum(partners.edges.release_ns(trace.events.time_ns), ready_ns)
    escaped = partner_ns > np.maximum(leave_ns + clock_slack_ns(leave_ns - ready_ns), ready_ns)
    held_ns = np.where(escaped, 0, partner_ns - ready_ns)
    size = np.frexp(partners.nbytes)[1]
    sort = numbered(combined(trace.visits.region[partners.call], size))

    leftover_ns = leave_ns - ready_ns
    usual_ns = quantile_by(sort, leftover_ns, _USUAL_QUANTILE)
    if partners.state is WaitState.WAIT_FOR_UNRECORDED:
        # Among many ranks, the one that all wait for makes fewer calls than that quantile.
        own = numbered(combined(sort, trace.visits.location[partners.call]))
        usual_ns = np.minimum(usual_ns, least(sort, quantile_by(own, leftover_ns, 0.5), sort.max() + 1)[sort])
    is_long = leftover_ns > _FAR_ABOVE_USUAL * usual_ns
    real: Flags = is_long & (held_ns > _LEAST_HOLD_UP_NS)
    if partners.is_guess:
        # A slow transfer also spans other ranks' calls, but does not end soon after one.
        real |= (held_ns > _LEAST_HOLD_UP_NS) & (partners.expected is not None and partners.expected)
        return real & (2 * held_ns > leftover_ns)

    plainly_held = held_ns > np.maximum(_LEAST_HOLD_UP_NS, quantile_by(sort, leftover_ns - held_ns, 0.5))
    evidence = plainly_held if partners.expected is None else plainly_held | partners.expected
    plainly_escaped = escaped & (partner_ns > leave_ns + CLOCK_ERROR_NS)
    escapes, tests = np.bincount(sort, plainly_escaped), np.bincount(sort, plainly_escaped | (held_ns > 0))
    always_blocks = (np.bincount(sort, evidence) > 0) & (escapes <= _MOST_ESCAPES * tests)
    real |= always_blocks[sort] & ~escaped
    return real
