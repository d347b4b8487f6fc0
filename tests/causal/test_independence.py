import numpy as np
from causal_helpers import CHAIN, chain_table

from tracetruth.analyzers.causal.fitting.information import entropy, independence_test, mutual_information
from tracetruth.analyzers.causal.models.checks import check_graph
from tracetruth.data.causal_graph import CausalGraph, Edge


def test_information_in_bits():
    a, b, either = [0, 0, 1, 1], [0, 1, 0, 1], ["no", "yes", "yes", "no"]
    assert (entropy(a), entropy(a, b), entropy(np.arange(800.0))) == (1, 2, 3)
    assert (mutual_information(a, either), mutual_information(a, either, given=[b])) == (0, 1)


def test_a_cause_screens_its_own_causes_off():
    chain = chain_table()
    assert independence_test(chain, "n", "seconds").p_value < 1e-20
    assert independence_test(chain, "n", "seconds", given=["work", "kind"]).p_value > 0.01


def test_a_users_graph_is_checked():
    chain = chain_table()

    def graph(*arrows):
        return CausalGraph(tuple(chain.columns), tuple(Edge(*arrow.split(" -> ")) for arrow in arrows))

    assert check_graph(chain, graph(*CHAIN)).failed == ()
    wrong = check_graph(chain, graph("n -> work", "work -> seconds", "label -> work"))
    assert [str(test) for test in wrong.failed] == ["seconds is independent of kind given work"]
    assert wrong.unsupported == (Edge("label", "work"),)
