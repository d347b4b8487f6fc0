import numpy as np
import pytest

from tracetruth.data.causal_graph import CausalGraph, Edge
from tracetruth.formats.graphs import read_graph
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.scoring.graphs import score_graph, true_graph
from tracetruth.simulator.experiments.parallel import run_times
from tracetruth.support.errors import InputError


def quicksort(**settings):
    return simulate("quicksort", settings={f"experiment.{key}": value for key, value in settings.items()}).data.table


def test_quicksort_by_hand():
    row = quicksort(noise=0, set={"n": 1024, "order": "random", "type": "integer", "clock_hz": 2e9}).iloc[0]
    assert (row["operations"], row["seconds"]) == (17408, pytest.approx(17408 * 100 / 2e9))


@pytest.mark.parametrize(("mode", "noises"), [("process", 1), ("measurement", 3)])
def test_noise_in_measurements_is_not_passed_on(mode, noises):
    table = quicksort(noise_mode=mode)
    miss = np.log(table["seconds"] / table["operations"] / table["operation_s"])
    assert miss.std() == pytest.approx(0.03 * noises**0.5, rel=0.1)


def test_exact_counts():
    assert set(quicksort(noise_mode="exact-counts")["instructions"]) == {100, 140, 190, 260}


def test_an_intervention_changes_its_effects_alone():
    before, after = quicksort(), quicksort(set={"operations": 1000})
    assert [name for name in before if not before[name].equals(after[name])] == ["operations", "seconds"]
    with pytest.raises(InputError, match="Did you mean 'double'"):
        quicksort(set={"type": "dubble"})


def test_a_parallel_runs_times_add_up_and_follow_their_own_causes():
    mild, strong = (run_times(8, 1e6, 1e-5, 1e9, imbalance, 1e-3) for imbalance in (1.2, 1.8))
    assert (mild.idle_s, strong.idle_s) == pytest.approx((0.2e-3, 0.8e-3), rel=1e-4)
    assert strong.runtime_s == pytest.approx(1.8e-3 + strong.communication_s)
    assert mild.communication_s == pytest.approx(strong.communication_s, rel=0.01)


def test_the_order_of_a_random_graphs_columns_tells_nothing():
    graphs = [true_graph(simulate("any-graph", seed=seed, settings={"experiment.rows": 1}).truth) for seed in range(30)]
    forward = [g.variables.index(edge.cause) < g.variables.index(edge.effect) for g in graphs for edge in g.edges]
    assert 0.4 < np.mean(forward) < 0.6


def test_a_score_by_hand():
    truth = CausalGraph(tuple("abcd"), (Edge("a", "b"), Edge("b", "c"), Edge("c", "d"), Edge("a", "d")))
    found = CausalGraph(tuple("Abcd"), (Edge("A", "b"), Edge("c", "b"), Edge("c", "d", directed=False), Edge("A", "c")))
    score = score_graph(found, truth)
    assert (score.skeleton_f1, score.arrow_f1, score.structural_hamming_distance) == (6 / 8, 2 / 7, 4)


@pytest.mark.parametrize(
    "text",
    [
        "# mine\na, b -> c\n\nc -- d\n",
        "Graph Edges:\n1. a --> c\n2. c <- b\n3. c --- d\n",
        'digraph { a -> c; "b" -> c [label="x"]\n c -> d [dir=none] }',
        '{"edges": [{"from": "a", "to": "c"}, {"From": "b", "to": "c"}, {"from": "c", "to": "d", "directed": false}]}',
    ],
)
def test_graphs_as_people_write_them(tmp_path, text):
    (tmp_path / "g").write_text(text)
    assert list(map(str, read_graph(tmp_path / "g").edges)) == ["a -> c", "b -> c", "c -- d"]


def test_odd_names_survive_dot(tmp_path):
    graph = CausalGraph(('a "b"; c', "x->y, z\\"), (Edge('a "b"; c', "x->y, z\\"),))
    (tmp_path / "g.dot").write_text(graph.to_dot())
    assert read_graph(tmp_path / "g.dot") == graph
