"""A replay as a longest path is held to the same replay under SimPy."""

import numpy as np
import pytest

from tracetruth import read, simulate
from tracetruth.simulator.cause import parse_cause
from tracetruth.simulator.engine.running import simulated
from tracetruth.simulator.engine.simulation import Simulation
from tracetruth.simulator.replay.preparation import replay_setup
from tracetruth.simulator.replay.retiming import retimed_run

COUNTED = {"program.ranks": 4, "program.iterations": 8, "output.counters": True}


@pytest.mark.parametrize("name", ["mpi01", "mpi03", "counted"])
@pytest.mark.parametrize("cause", [{"kind": "imbalance", "factor": 1.7}, {"kind": "delay", "seconds": 0.02}])
def test_both_give_the_same_events_and_survey(recordings, name, cause):
    trace = simulate("halo-imbalance", settings=COUNTED).data if name == "counted" else read(recordings / name)
    setup = replay_setup(trace, {"speed": 1.5})
    survey = retimed_run(setup).survey
    place = {"region": max(survey.tallies, key=survey.share_of_runtime), "ranks": [1], "iterations": [3, 5]}
    setup = parse_cause(cause | place, "test").present(setup, survey)
    quick, reference = retimed_run(setup), simulated(Simulation(setup))
    assert quick.runtime_s == reference.runtime_s != survey.runtime_s
    assert np.array_equal(quick.trace.events.time_ns, reference.trace.events.time_ns)
    assert quick.trace.counters.value == pytest.approx(reference.trace.counters.value)
    assert _work(quick.survey) == _work(reference.survey)
    assert np.array_equal(quick.survey.iteration_starts_s, reference.survey.iteration_starts_s, equal_nan=True)


def _work(survey):
    return {(each.region, each.rank): each.by_iteration_ns for own in survey.tallies.values() for each in own}
