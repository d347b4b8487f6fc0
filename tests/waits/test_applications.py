"""Score-P traces of real applications, against Scalasca and the stalls that were planted in them."""

import json

import numpy as np
import pytest

from tracetruth import read
from tracetruth.data.wait_states import WaitState
from tracetruth.model.dependences import find_dependences
from tracetruth.model.waits import find_waits


@pytest.mark.parametrize("name", ["bt-mz-05", "comd-4-05", "lulesh-8-02", "miniamr-05", "npb-mg-04"])
def test_wait_states_agree_with_scalasca(shared_data, name):
    folder = shared_data / "applications" / name
    waits = find_waits(read(folder))
    for metric, theirs_s in json.loads((folder / "scalasca.json").read_text())["wait_states_s"].items():
        ours_s = waits.duration_ns[waits.state == WaitState[metric.upper()]].sum() / 1e9
        assert ours_s == pytest.approx(theirs_s, rel=0.02, abs=1e-3), metric


@pytest.mark.parametrize("name", ["bt-mz-05", "comd-05", "lulesh-8-05", "miniamr-05", "npb-mg-05"])
def test_a_planted_stall_is_on_the_critical_path(shared_data, name):
    folder = shared_data / "applications" / name
    trace, (cause,) = read(folder), json.loads((folder / "truth.json").read_text())["causes"]
    graph, visits = find_dependences(trace), trace.frame("visits")
    planted = visits[(visits.region == cause["region"]) & (visits["rank"] == cause["ranks"][0])]
    stalled = np.flatnonzero(np.isin(trace.running, planted.index) & (graph.cost_ns > 20e6))
    cost_ns = graph.cost_ns.copy()
    cost_ns[stalled] -= int(cause["planted_s"] * 1e9 / len(stalled))
    saved_s = (graph.end_ns(graph.time_ns) - graph.end_ns(graph.retimed(cost_ns))) / 1e9
    assert saved_s == pytest.approx(cause["planted_s"], rel=0.1)
