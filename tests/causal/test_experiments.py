import numpy as np
import pytest

from tracetruth.ground_truth.case import simulate
from tracetruth.ground_truth.scoring.graphs import true_graph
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
