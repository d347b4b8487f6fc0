import numpy as np
import pytest

from tracetruth.analyzers.dynamics.phases import phase_profile
from tracetruth.ground_truth.case import simulate
from tracetruth.support.errors import InputError


def run(table="cause", **values):
    """Four quiet ranks and nine iterations, in which `solve` takes 10 ms; its time in tens of ms, and the truth."""
    settings = {"program.ranks": 4, "program.iterations": 9, "noise.level": 0, "cause": [], table: [values]}
    case = simulate("halo-healthy", settings=settings)
    profile = phase_profile(case.data)
    return 100 * profile.values["time"][profile.regions.index("solve")], case.truth


@pytest.mark.parametrize(
    ("values", "factors"),
    [
        ({"iterations": [4, 8]}, [1, 1, 1, 1, 1, 1.5, 2, 2.5, 3]),
        ({"iterations": [2, 4]}, [1, 1, 1, 2, 3, 1, 1, 1, 1]),
        ({"iterations": [2, 4], "lasting": True}, [1, 1, 1, 2, 3, 3, 3, 3, 3]),
        ({"iterations": [4, 8], "shape": "accelerating"}, [1, 1, 1, 1, 1, 1.125, 1.5, 2.125, 3]),
        ({"iterations": [6, 8], "shape": "Step"}, [1, 1, 1, 1, 1, 1, 3, 3, 3]),
        ({"shape": "sawtooth", "period": 3}, [1, 2, 3] * 3),
    ],
)
def test_the_shapes_of_a_degradation_and_their_cost(values, factors):
    solve, truth = run(kind="degradation", region="solve", ranks=[1], factor=3, **values)
    assert solve[1] == pytest.approx(factors, rel=1e-3)
    assert solve[0] == pytest.approx(np.ones(9), rel=1e-3)
    assert truth.causes[0].impact_s == pytest.approx(0.01 * (sum(factors) - 9), rel=0.01)


@pytest.mark.parametrize("together", [True, False])
def test_a_burst_stays_within_its_factors_and_iterations(together):
    solve, _ = run(kind="variability", region="solve", iterations=[2, 6], factor=4, least_factor=2, together=together)
    assert ((solve[:, 2:7] > 2) & (solve[:, 2:7] < 4)).all()
    assert solve[:, [0, 1, 7, 8]] == pytest.approx(np.ones((4, 4)), rel=1e-3)
    assert np.ptp(solve[0, 2:7]) > 0.2
    assert np.allclose(solve[0], solve[1], rtol=1e-3) == together


def test_a_hot_spot_follows_its_path_and_adds_no_work():
    solve, truth = run(kind="imbalance", variant="hot_spot", region="solve", ranks=[3, 1, 0], factor=2)
    assert solve[:, [0, 4, 8]].argmax(axis=0).tolist() == [3, 1, 0]
    assert solve[1, 4] / solve[2, 4] == pytest.approx(2, rel=1e-3)
    assert solve.sum(axis=0) == pytest.approx(np.full(9, 4), rel=1e-3)
    assert (truth.causes[0].kind, truth.causes[0].ranks) == ("imbalance", (0, 1, 3))


@pytest.mark.parametrize(
    ("values", "factors"),
    [
        ({"kind": "warm_up", "factor": 3}, 1 + 2 * 0.5 ** np.arange(9)),
        ({"kind": "improvement", "region": "solve", "factor": 0.6}, np.linspace(1, 0.6, 9)),
    ],
)
def test_an_effect_changes_the_work_but_is_no_cause(values, factors):
    solve, truth = run("effect", **values)
    assert solve[2] == pytest.approx(factors, rel=1e-3)
    assert not truth.causes


def test_a_drift_of_one_cycle_is_back_where_it_began():
    solve, _ = run("effect", kind="drift", amplitude=0.1, cycles=1)
    assert (solve[0, 8], solve[0, 0] + solve[0, 4]) == pytest.approx((solve[0, 0], 2), rel=1e-3)
    assert 0.18 < np.ptp(solve[0]) <= 0.201


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"kind": "degradation", "shape": "sawtooth"}, "needs a `period`"),
        ({"kind": "degradation", "iterations": [3, 3]}, "two or more iterations"),
        ({"kind": "degradation", "region": "setup"}, "outside the main loop"),
        ({"kind": "variability", "least_factor": 5}, "must be below factor"),
        ({"kind": "imbalance", "variant": "hot_spot", "ranks": [1]}, "two or more ranks"),
    ],
)
def test_a_cause_that_cannot_be_is_refused(values, message):
    with pytest.raises(InputError, match=message):
        run(**{"region": "solve", "factor": 2, **values})
