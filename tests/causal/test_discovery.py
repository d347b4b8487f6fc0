import numpy as np
import pandas as pd
import pytest
from causal_helpers import CHAIN, KNOBS, MEASURED, ROWS, chain_table, noise, normal

from tracetruth.analyzers.causal.graph.discovery import discover
from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.scoring.graphs import score_graph, true_graph
from tracetruth.support.errors import InputError, TracetruthWarning
from tracetruth.support.randomness import Stream


@pytest.fixture
def chain():
    return chain_table()


def edges(graph):
    return {str(edge) for edge in graph.edges}


def test_real_quicksort_timings():
    found = edges(discover(MEASURED, knobs=["n", "type", "order", "label"]))
    assert {"type -> seconds", "n -> compares"} <= found
    assert not {"type -> compares", "type -> swaps"} & found
    assert not any("label" in edge for edge in found)


def test_a_chain_with_a_category(chain):
    graph = discover(chain, knobs=KNOBS)
    assert edges(graph) == CHAIN
    assert min(edge.confidence for edge in graph.edges) >= 0.9


def test_pc_finds_the_chain_if_no_variable_is_nearly_a_copy_of_its_cause(chain):
    chain["seconds"] *= np.exp(0.4 * normal("more"))
    assert edges(discover(chain, knobs=KNOBS, method="pc", resamples=1)) == CHAIN


@pytest.mark.parametrize("mode", ["process", "measurement", "exact-counts"])
def test_the_papers_quicksort_under_each_noise(mode):
    case = simulate("quicksort", settings={"experiment.noise_mode": mode})
    assert score_graph(discover(case.data), true_graph(case.truth)).structural_hamming_distance == 0


def test_a_control_has_no_edges():
    assert discover(simulate("any-graph-control").data).edges == ()


def test_the_order_of_columns_changes_nothing(chain):
    assert set(discover(chain[chain.columns[::-1]], knobs=KNOBS).edges) == set(discover(chain, knobs=KNOBS).edges)


@pytest.mark.parametrize("method", ["search", "pc"])
def test_linear_gaussian_edges_have_a_direction_only_at_a_collider(method):
    a, b = normal("a"), normal("b")
    pair = discover(pd.DataFrame({"a": a, "b": a + b}), method=method, resamples=50 if method == "search" else 1)
    assert [edge.directed for edge in pair.edges] == [False]
    collider = pd.DataFrame({"a": a, "b": b, "c": a + b + normal("c")})
    assert edges(discover(collider, method=method, resamples=4)) == {"a -> c", "b -> c"}


def test_a_small_effect_of_a_knob_is_found(chain):
    chain["work"] = chain["n"] * np.where(chain["label"] > 2, 1.03, 1) * noise("small")
    assert edges(discover(chain[["n", "label", "work"]], knobs=["n", "label"])) == {"n -> work", "label -> work"}


def test_knowledge_is_obeyed(chain):
    found = edges(discover(chain, knobs=KNOBS, forbid=[("Kind", "seconds")], require=[("label", "work")]))
    assert "label -> work" in found
    assert "kind -> seconds" not in found


@pytest.mark.parametrize(
    ("knowledge", "message"),
    [
        ({"require": [("work", "n")]}, "n is a knob"),
        ({"require": [("work", "seconds"), ("seconds", "work")]}, "cycle"),
        ({"require": [("n", "work")], "forbid": [("n", "work")]}, "also forbidden"),
        ({"forbid": [("n", "wrok")]}, "Did you mean 'work'"),
        ({"derived": ["seconds"]}, "not an exact product"),
    ],
)
def test_wrong_knowledge_is_refused(chain, knowledge, message):
    with pytest.raises(InputError, match=message):
        discover(chain, knobs=KNOBS, **knowledge)


def test_efficiency_is_a_definition_and_no_effect():
    p = 2 ** Stream("p").integers(ROWS, 0, 5)
    speedup = p / (0.9 + 0.1 * p) * noise("S")
    table = pd.DataFrame({"E": (speedup / p).round(3), "p": p, "S": speedup.round(3)})
    graph = discover(table, knobs=["p"])
    assert ([str(entry) for entry in graph.definitions], edges(graph)) == (["E = S / p"], {"p -> S"})
    assert [entry.variable for entry in discover(table, knobs=["p"], derived=["S"]).definitions] == ["S"]


def test_knobs_are_guessed_aloud(chain):
    with pytest.warns(TracetruthWarning, match="Taking n, kind, label as set"):
        assert edges(discover(chain)) == CHAIN


def test_what_cannot_be_used_is_left_out_aloud(chain):
    chain = chain.assign(host="node1", run=[f"job{row}" for row in range(ROWS)])
    chain.loc[3, "seconds"] = np.nan
    chain.loc[4, "kind"] = chain.loc[4, "kind"].upper()
    with pytest.warns(TracetruthWarning) as caught:
        assert edges(discover(chain, knobs=KNOBS)) == CHAIN
    said = " ".join(str(warning.message) for warning in caught)
    assert all(part in said for part in ("host: the value never", "run: text", "1 of 400 rows", "is read as"))


@pytest.mark.filterwarnings("ignore:Left out host")
def test_an_edge_of_a_column_that_is_left_out_can_be_forbidden_but_not_required(chain):
    chain["host"] = "node1"
    assert edges(discover(chain, knobs=KNOBS, forbid=[("host", "work")])) == CHAIN
    with pytest.raises(InputError, match="needs host"):
        discover(chain, knobs=KNOBS, require=[("host", "work")])


def test_too_few_rows_are_refused(chain):
    with pytest.raises(InputError, match="has 3 rows"):
        discover(chain.head(3))


@pytest.mark.parametrize(
    "formulas", [("8 * n", "3 * n"), ("8 * n + 64", "3 * n + 5"), ("n ** 1.5", "2 * n ** 1.5"), ("n * log(n)", "n * n")]
)
def test_exact_functions_of_a_knob_are_all_its_effects(formulas):
    table = pd.DataFrame({"n": Stream("n").uniforms(100, 10, 1000)})
    graph = discover(table.assign(a=table.eval(formulas[0]), b=table.eval(formulas[1])), knobs=["n"], resamples=5)
    assert (edges(graph), graph.definitions) == ({"n -> a", "n -> b"}, ())


@pytest.mark.parametrize(("method", "limit"), [("search", "10,000"), ("pc", "1,000")])
def test_too_many_resamples_are_refused(chain, method, limit):
    with pytest.raises(InputError, match=f"the limit is {limit}\\."):
        discover(chain, method=method, resamples=10**9)


@pytest.mark.parametrize("seed", range(4))
def test_two_noisy_effects_of_a_knob_are_no_chain(seed):
    n, (a, b) = Stream("n", seed).uniforms(300, 500, 5000), (Stream(name, seed).normals(300) for name in "ab")
    table = pd.DataFrame({"n": n, "a": n * np.log(n) * (1 + 0.03 * a), "b": (n + 500) * (1 + 0.02 * b)})
    assert edges(discover(table, knobs=["n"], resamples=5)) == {"n -> a", "n -> b"}
