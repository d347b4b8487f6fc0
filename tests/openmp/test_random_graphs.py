"""Properties of any task graph, with networkx as the referee."""

import networkx as nx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from openmp_helpers import MS, traced, visits_ms

from tracetruth.analyzers.tasks.graph import task_graph
from tracetruth.analyzers.tasks.paths import Paths
from tracetruth.whatif.replaying import replay

SCHEDULERS = st.sampled_from(["fifo", "lifo", "work-stealing", "critical-path-first"])
THREADS = st.integers(2, 5)
NAMES = st.lists(st.integers(0, 5), max_size=2)
TASKS = st.lists(st.tuples(st.integers(1, 9), NAMES, NAMES, st.integers(0, 2)), min_size=1, max_size=16)
"""Milliseconds, what it reads, what it writes, and its priority."""
TREES = st.recursive(
    st.integers(1, 9),
    lambda trees: st.tuples(
        st.integers(0, 5),
        st.lists(trees, min_size=1, max_size=3),
        st.sampled_from(["none", "taskwait", "taskgroup"]),
        st.integers(1, 5),
    ),
    max_leaves=12,
)
"""A leaf's milliseconds; or those before the children, the children, how it waits for them, and those after."""


def with_depends(tasks):
    def body(omp):
        with omp.single():
            for number, (ms, reads, writes, priority) in enumerate(tasks):
                with omp.task(reads=reads, writes=writes, priority=priority):
                    omp.compute(f"task {number}.", ms * MS)

    return body


def conflicts(tasks):
    """OpenMP's rule, pair by pair: two siblings are ordered if one writes what the other names."""
    graph = nx.DiGraph()
    for later, (ms, reads, writes, _) in enumerate(tasks):
        graph.add_edge(later, "end", weight=ms)
        for earlier, (earlier_ms, its_reads, its_writes, _) in enumerate(tasks[:later]):
            if set(its_writes) & {*reads, *writes} or set(its_reads) & set(writes):
                graph.add_edge(earlier, later, weight=earlier_ms)
    return graph


def nested(tree, untied):
    def descend(omp, node):
        with omp.task(untied=untied):
            if isinstance(node, int):
                return omp.compute("leaf", node * MS)
            before, children, wait, after = node
            omp.compute("before", before * MS)
            with omp.taskgroup() if wait == "taskgroup" else omp.region("spawn"):
                for child in children:
                    descend(omp, child)
            if wait == "taskwait":
                omp.taskwait()
            return omp.compute("after", after * MS)

    def body(omp):
        with omp.single():
            descend(omp, tree)

    return body


def work_and_spans(tree):
    """A tree's work, the time until its root ends, and the time until all of it has, on enough threads."""
    if isinstance(tree, int):
        return tree, tree, tree
    before, children, wait, after = tree
    work, roots, wholes = zip(*(work_and_spans(child) for child in children), strict=True)
    root = before + {"none": 0, "taskwait": max(roots), "taskgroup": max(wholes)}[wait] + after
    return before + sum(work) + after, root, max(root, before + max(wholes))


def assert_within_grahams_bounds(trace, work, span, threads):
    assert max(span, work / threads) - 1e-6 <= trace.runtime_s / MS <= span + (work - span) / threads + 1e-6


@settings(max_examples=60)
@given(TASKS, THREADS, SCHEDULERS)
def test_dependences_hold_and_the_runtime_is_within_grahams_bounds(tasks, threads, scheduler):
    trace, graph = traced(with_depends(tasks), threads, scheduler=scheduler), conflicts(tasks)
    ran = {number: visits_ms(trace, f"task {number}.") for number in range(len(tasks))}
    assert all(len(visits) == 1 for visits in ran.values())
    for earlier, later in graph.subgraph(ran).edges:
        assert ran[earlier][0][2] <= ran[later][0][1]
    assert_within_grahams_bounds(trace, sum(task[0] for task in tasks), nx.dag_longest_path_length(graph), threads)


@settings(max_examples=40)
@given(TASKS, THREADS, SCHEDULERS, st.sampled_from([0, 1]))
def test_the_longest_chain_equals_networkxs(tasks, threads, scheduler, overhead):
    trace = traced(with_depends(tasks), threads, scheduler=scheduler, overhead=overhead)
    expected_ms = nx.dag_longest_path_length(conflicts(tasks))
    assert Paths(trace).bounds.chain_ns.sum() / 1e6 == pytest.approx(expected_ms)
    assert nx.dag_longest_path_length(task_graph(trace)) / MS == pytest.approx(expected_ms)


@settings(max_examples=60)
@given(TREES, THREADS, SCHEDULERS, st.booleans())
def test_nested_tasks_have_the_chain_that_their_waits_imply(tree, threads, scheduler, untied):
    work, _, span = work_and_spans(tree)
    if untied:  # A thread that waits in a tied task is not greedy.
        assert_within_grahams_bounds(traced(nested(tree, untied), threads, scheduler=scheduler), work, span, threads)
    trace = traced(nested(tree, untied), threads, scheduler=scheduler, overhead=1)
    bounds = Paths(trace).bounds
    assert not trace.skipped
    assert bounds.chain_ns.sum() / 1e6 == pytest.approx(span)
    assert bounds.ideal_ns.sum() / 1e6 == pytest.approx(work / threads)


@settings(max_examples=20)
@given(TREES, THREADS, SCHEDULERS, st.booleans())
def test_a_rebuilt_tree_keeps_its_work_and_its_chain(tree, threads, scheduler, untied):
    work, _, span = work_and_spans(tree)
    trace = traced(nested(tree, untied), threads, overhead=1)
    bounds = Paths(replay(trace, settings={"runtime.scheduler": scheduler}).data).bounds
    assert (bounds.chain_ns.sum() / 1e6, bounds.ideal_ns.sum() * threads / 1e6) == pytest.approx((span, work))
