import pytest

from tracetruth.data.causal_graph import CausalGraph, Edge
from tracetruth.formats.graphs import read_graph
from tracetruth.ground_truth.scoring.graphs import score_graph
from tracetruth.report.figures.causal import draw_graph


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


def test_names_stay_text_in_the_picture():
    figure = draw_graph(CausalGraph(("$\\bad$", "b"), (Edge("$\\bad$", "b"),)))
    figure.canvas.draw()
    assert [text.get_text() for text in figure.axes[0].texts] == ["$\\bad$", "b"]
